"""New scans through the same pipeline, scored by a stored model."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from petpatterns.core.analysis import Analysis
from petpatterns.core.errors import InputError, Problems
from petpatterns.core.matrix import Cohort
from petpatterns.io.images import SUFFIXES
from petpatterns.io.stored import tsv_text
from petpatterns.methods import fittings
from petpatterns.methods.subgroups import label
from petpatterns.pipeline.cohort import gather, region_table
from petpatterns.pipeline.derivatives import Layout
from petpatterns.pipeline.images import ImageHalf
from petpatterns.pipeline.ownership import claim_for_batch
from petpatterns.pipeline.publication import regional_measures
from petpatterns.pipeline.run import refuse_if_none_can_start, tell_of
from petpatterns.pipeline.runner import running, say
from petpatterns.results.folder import ResultsFolder
from petpatterns.results.model import Model, read_model
from petpatterns.study.reading import read_new_scans
from petpatterns.study.settings import Settings, read_settings
from petpatterns.study.study import Study

_COLUMNS = ["subject", "session", "analysis", "value", "low", "high", "unusual"]
_ABOUT_THE_INPUT = {
    "scans",
    "bids",
    "freesurfer",
    "bids_filter",
    "clinical",
    "columns",
    "groups",
    "meant",
    "aligned",
    "orientation",
    "qc",
}


def predict(
    model: str | PathLike[str],
    scans: str | PathLike[str],
    clinical: str | PathLike[str] | None = None,
    out: str | PathLike[str] = "predictions",
    *,
    jobs: int | None = None,
) -> pd.DataFrame:
    """Score new scans with a study's model.

    Parameters
    ----------
    model : path
        A study's model.npz, or its results folder.
    scans : path
        A scans table, a BIDS folder or a study file.
    clinical : path, optional
        The new subjects' sides and covariates.
    out : path
        The folder for the predictions.
    jobs : int, optional
        Worker processes.

    Returns
    -------
    pandas.DataFrame
        As predictions.tsv. If an analysis can score no scan, the rest is written and `InputError` is raised.

    Examples
    --------
    >>> list(predict("results/model.npz", "new.csv", "clinical.csv", jobs=1))
    ['subject', 'session', 'analysis', 'value', 'low', 'high', 'unusual']
    """
    stored = read_model(Path(model))
    study = _new_study(stored, Path(scans).absolute(), Path(clinical).absolute() if clinical else None)
    refuse_if_none_can_start(study)
    folder = ResultsFolder(Path(out).absolute(), ("predictions.tsv", "regions.tsv", "z_scores.tsv", "qc.tsv"))
    claim_for_batch(folder, study, Path(model) / "model.npz" if Path(model).is_dir() else Path(model))
    with running(folder, jobs) as runner:
        images = ImageHalf(study, runner, stored.atlas)
        images.process(images.everyone, stored.template)
    items = images.everyone
    cohort, swapped = gather(study, items)
    whole = stored.template.whole().masks
    cohort = cohort.within({name: mask[whole[name]] for name, mask in stored.template.masks.items()})
    tell_of(items)
    if swapped:
        raise InputError(swapped)

    problems, rows = Problems(), []
    for analysis in stored.analyses:
        if all(block["tracer"] in cohort.voxels for block in analysis.summary["blocks"]):
            with problems:
                rows.append(_scored(analysis, cohort))
    if not rows and not problems:
        tracers = sorted({" with ".join(analysis.summary["measures"]) for analysis in stored.analyses})
        problems.append(
            f"No scan can be scored: the model's analyses need a usable scan of {' or '.join(tracers)}."
        )
    regions, layout = region_table(study, items, cohort), Layout(study)
    predictions = (
        pd.concat(rows)[_COLUMNS].sort_values(_COLUMNS[:2], kind="stable", ignore_index=True)
        if rows
        else None
    )
    files = {
        "qc.tsv": layout.qc_text(items),
        "regions.tsv": tsv_text(regions),
        "z_scores.tsv": tsv_text(_z_scores(regions, stored)),
    }
    folder.publish(layout.files(items) | files | ({"predictions.tsv": tsv_text(predictions)} if rows else {}))
    folder.remove_the_rest()
    runner.cache.tidy(items)
    problems.refuse()
    return predictions


def _new_study(model: Model, source: Path, clinical: Path | None) -> Study:
    """The model decides how scans are processed. The source says only where they are."""
    if (source / "study.toml").is_file():
        source /= "study.toml"
    if source.name.endswith(SUFFIXES):
        raise InputError.at(
            source,
            "it is an image",
            "Give a table with the columns subject, tracer, image, t1 and segmentation",
        )
    if source.suffix == ".toml":
        own = read_settings(source)
        inputs = own.model_dump(include=_ABOUT_THE_INPUT & own.model_fields_set)
    elif source.is_dir():
        freesurfer = source / "derivatives/freesurfer"
        inputs = {"bids": str(source), "freesurfer": str(freesurfer) if freesurfer.is_dir() else None}
    else:
        inputs = {"scans": str(source)}
    settings = Settings.model_validate(
        model.settings | inputs | ({"clinical": str(clinical)} if clinical else {})
    )
    covariates = [name for analysis in model.analyses for name in analysis.summary["covariates"]]
    study = read_new_scans(source, settings, covariates)
    return replace(study, regions=replace(study.regions, targets=list(model.template.masks)))


def _scored(analysis: Analysis, cohort: Cohort) -> pd.DataFrame:
    fitting = fittings()[analysis.summary["kind"]]
    assert fitting.model and fitting.score
    model = fitting.model.from_stored(analysis)
    tracers, regions, sides = map(model.parts, ("tracer", "region", "side"))
    matrix = (cohort.blinded() if model.blind else cohort).matrix(
        tracers, regions, sides, cohort.has_scan(tracers)
    )
    matrix = matrix.keeping(np.isfinite(matrix.values).all(axis=1), "voxels outside the field of view")
    matrix = replace(matrix, rows=matrix.rows.assign(**model.assumed))
    for name, levels in model.covariates.items():
        values = matrix.rows.reindex(columns=[name])[name]
        matrix = matrix.keeping(values.notna(), f"no value of the covariate '{name}'")
        if levels and len(matrix.rows):
            known = (
                matrix.rows[name]
                .map(lambda value: label(value).casefold())
                .map({level.casefold(): level for level in levels})
            )
            reason = f"a {name} other than {' or '.join(levels)}"
            matrix = replace(matrix, rows=matrix.rows.assign(**{name: known})).keeping(known.notna(), reason)
    if not len(matrix.rows):
        reasons = " or ".join(dict.fromkeys(row.reason for row in matrix.left_out))
        fix = "Give what is missing in a table, with --clinical; a side is the column worse_body_side"
        raise InputError(f"Some of the model's analyses are refused, since every scan has {reasons}. {fix}.")
    for row in matrix.left_out:
        say(
            f"No prediction from '{model.name}' for {row.subject} {row.session}".rstrip() + f": {row.reason}."
        )
    return fitting.score(model, matrix).assign(**matrix.identities(), analysis=model.name)


def _z_scores(regions: pd.DataFrame, model: Model) -> pd.DataFrame:
    keys = ["tracer", "region", "quantity"]
    controls = pd.DataFrame(model.controls, columns=[*keys, "n", "mean", "sd"]).set_index(keys).astype(float)
    table = regional_measures(regions).join(controls.add_prefix("control_"), on=keys)
    return table.assign(z=(table["value"] - table["control_mean"]) / table["control_sd"])
