"""A `[[dmd]]` analysis, and its use on new scans."""

import warnings
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from petpatterns.core.errors import InputError
from petpatterns.core.image import Array
from petpatterns.core.matrix import Block, VoxelMatrix, numbered
from petpatterns.core.protocol import Protocol
from petpatterns.methods.course.exact_dmd import whole_years
from petpatterns.methods.course.lag import lag_between
from petpatterns.methods.course.modes import Course
from petpatterns.methods.course.refits import Checks, Refits, cohort_checks, exact_checks
from petpatterns.methods.course.result import DMDMaps, DMDModel, DMDResult, DMDTables
from petpatterns.methods.course.settings import DMDSettings
from petpatterns.methods.course.staging import Placement, placement
from petpatterns.methods.covariates import coding_of, encoded
from petpatterns.methods.result import described
from petpatterns.numerics import arguments
from petpatterns.numerics.exponentials import fit_exponentials
from petpatterns.numerics.novelty import UsualScans, usual_scans
from petpatterns.numerics.rate_fit import decay
from petpatterns.numerics.resampling import interval
from petpatterns.numerics.svd import inverse_root, principal_components

CURVE_POINTS = 65
MOST_COURSE_IMAGES = 40


def fit(settings: DMDSettings, matrix: VoxelMatrix, protocol: Protocol) -> DMDResult:
    from petpatterns.methods.course.estimator import ProgressionDMD  # scikit-learn is slow to import

    voxels, years, paper, seed = (
        matrix.values,
        matrix.rows["duration"].to_numpy(float),
        protocol.paper,
        protocol.seed,
    )
    coding = coding_of(matrix.rows, settings.covariates)
    named = encoded(matrix.rows, coding)
    covariates, units = named.to_numpy(), np.ones(voxels.shape[1])
    if paper and len(settings.tracer) > 1:
        raise InputError("The published DMD takes one tracer. Use the default protocol to join several.")
    for own in matrix.tracer_slices:
        units[own] = np.sqrt(np.mean(voxels[:, own] ** 2)) or 1
    rank = settings.rank or (1 if settings.region == ["caudate"] else 2)
    dmd = ProgressionDMD(rank, "exact" if paper else "cohort", settings.n_bootstrap, seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the result holds them as notes
        dmd.fit(voxels, years, matrix.subjects, covariates, units)
    course, identified = dmd.course_, dmd.identified_
    checks = (
        exact_checks(course, matrix, years, seed)
        if paper
        else cohort_checks(dmd, matrix, years, covariates, seed)
    )
    effects, shown = voxels[:0] if paper else dmd.covariate_effects_, np.where(identified, 1, np.nan)

    # The course is not drawn back to onset unless the scans come close to it and determine every mode.
    reaches_onset = years.min() <= 1 and (identified | np.isnan(course.rates)).all()
    first = course.origin if paper or reaches_onset else years.min()
    stride = np.ceil(np.ptp(years) / MOST_COURSE_IMAGES)
    course_years = np.unique([first, *np.arange(np.ceil(first), years.max() + 0.5, stride)])

    loadings, scores, _ = principal_components(voxels, matrix.tracer_slices, dmd.rank_)
    expression = _z_scores(decay(course.rates, years - course.origin) * course.amplitudes)
    scans = matrix.identities("duration").assign(
        **numbered("mode_z", expression), **numbered("pc_z", _z_scores(scores))
    )
    fitted = {}
    if course.images[identified].any():
        # A mode that is not identified may be little more than the earliest scan, so it is not published.
        known = replace(course, images=course.images * identified[:, None])
        places = placement(known, voxels, years, covariates, effects, matrix.subjects)
        fitted = {f"place_{name}": array for name, array in places._asdict().items()}
        fitted |= usual_scans(voxels, matrix.slices, matrix.subjects, np.random.default_rng(seed)).arrays()
        scans["place"], scans["place_low"], scans["place_high"] = places.place(voxels, covariates).T

    modes, draws = _modes(course, shown, checks.draws, dmd.rate_intervals_, paper), checks.draws
    tables = {"modes": modes, "scans": scans, "robustness": _robustness(checks, identified)}
    tables |= _by_block(course, shown, draws, matrix, np.linspace(first, years.max(), CURVE_POINTS), paper)
    optional: dict[str, Any] = {}
    if len(draws.rates):
        tables["slow_mode_draws"] = pd.DataFrame(
            {"rate": draws.rates[:, 0], **numbered("mean", draws.means[:, 0])}
        )
    if paper:
        real, imaginary = dmd.eigenvalues_.real, dmd.eigenvalues_.imag
        tables["eigenvalues"] = pd.DataFrame(
            {"real": real, "imaginary": imaginary, "kept": (imaginary == 0) & (real > 0)}
        )
        optional = {f"{key}_sds": modes[f"{key}_sd"] for key in ("rate", "amplitude")}
        optional["snapshot_years"] = np.unique(whole_years(years))
    elif (errors := dmd.solution_.rank_errors) is not None:
        tables["ranks"] = pd.DataFrame(
            {"rank": np.arange(len(errors)) + 1, "held_out_error": errors.mean(axis=1)}
        )
    if protocol.sides == "clinical" and sorted(sides := [block.side for block in matrix.blocks]) == [
        "better",
        "worse",
    ]:
        order = [sides.index("better"), sides.index("worse")]
        slow = np.append(matrix.block_means(course.images[0])[order], course.rates[0])
        optional["lag"] = lag_between(
            slow, np.column_stack([draws.means[:, 0, order], draws.rates[:, 0]]), paper
        )
    return DMDResult(
        **described(settings, matrix, protocol),
        **optional,
        method=dmd.method,
        rank=dmd.rank_,
        covariates=coding,
        rates=course.rates * shown,
        rate_intervals=dmd.rate_intervals_,
        identified=identified.tolist(),
        notes=dmd.notes_,
        amplitudes=course.amplitudes * shown,
        amplitude_year=course.origin,
        mode_means=course.images.mean(axis=1) * shown,
        variance_explained=checks.explained,
        covariate_effects=dict(zip(named, effects.mean(axis=1), strict=True)),
        course_years=course_years,
        modes=course.modes,
        tables=DMDTables(**tables),
        maps=DMDMaps(
            modes=course.modes,
            course=course.at(course_years),
            pca_loadings=loadings,
            covariate_effects=effects if effects.size else None,
        ),
        fitted=fitted,
    )


def score(model: DMDModel, matrix: VoxelMatrix) -> pd.DataFrame:
    """Each row's place on the course, in years."""
    voxels, covariates = arguments.numbers(matrix.values, "voxels"), encoded(matrix.rows, model.covariates)
    places = Placement(*(model.fitted[f"place_{name}"] for name in Placement._fields))
    table = pd.DataFrame(places.place(voxels, covariates.to_numpy()), columns=["value", "low", "high"])
    return table.assign(unusual=UsualScans.from_arrays(model.fitted).unusual(voxels))


def _spread(prefix: str, value: Array, draws: Array, paper: bool) -> dict[str, Array]:
    """The bootstrap's 95% interval, or under the paper protocol ± 1 SD over the left-out snapshots."""
    sd = pd.DataFrame(draws).std().to_numpy(float)
    low, high = (value - sd, value + sd) if paper or not len(draws) else interval(draws).T
    blank = np.where(np.isnan(value), np.nan, 1)
    return {
        prefix: value,
        f"{prefix}_low": low * blank,
        f"{prefix}_high": high * blank,
        f"{prefix}_sd": sd * blank,
    }


def _present(refits: Refits, values: Array) -> Array:
    """NaN where a refit lost the mode."""
    return np.where(np.isnan(refits.rates), np.nan, values)


def _modes(course: Course, shown: Array, draws: Refits, intervals: Array | None, paper: bool) -> pd.DataFrame:
    """`shown` is 1 for a mode that is identified, and NaN for any other."""
    columns = _spread("rate", course.rates * shown, draws.rates, paper)
    if intervals is not None:
        columns["rate_low"], columns["rate_high"] = np.where(np.isinf(intervals), np.nan, intervals).T
    columns |= _spread("amplitude", course.amplitudes * shown, _present(draws, draws.amplitudes), paper)
    return pd.DataFrame({"mode": np.arange(len(shown)) + 1, "identified": shown == 1, **columns})


def _robustness(checks: Checks, identified: Array) -> pd.DataFrame:
    parts = []
    for change, refits, cases in (
        ("missing_year", checks.missing, checks.missing_years),
        ("shifted_durations", checks.shifted, np.arange(len(checks.shifted.rates)) + 1),
    ):
        for k in np.flatnonzero(identified):
            amplitudes = _present(refits, refits.amplitudes)[:, k]
            columns = {"case": cases, "mode": k + 1, "rate": refits.rates[:, k], "amplitude": amplitudes}
            parts.append(pd.DataFrame({"change": change, **columns}))
    empty = pd.DataFrame(columns=["change", "case", "mode", "rate", "amplitude"])
    return pd.concat(parts or [empty], ignore_index=True)


def _by_block(
    course: Course, shown: Array, draws: Refits, matrix: VoxelMatrix, grid: Array, paper: bool
) -> dict[str, pd.DataFrame]:
    """The tables that set the modes beside each block's regional mean."""
    years = matrix.rows["duration"].to_numpy(float)
    falling, drawn = decay(course.rates, grid - course.origin), decay(draws.rates, grid - course.origin)
    at_scans = decay(course.rates, years - course.origin)
    series = {f"mode{k + 1}": [k] for k in np.flatnonzero(~np.isnan(course.rates))}
    series["sum"] = list(np.arange(len(shown)))
    tables = defaultdict(list)

    def add(name: str, block: Block, **columns: Any) -> None:
        tables[name].append(pd.DataFrame(block.origin | columns))

    for index, (block, part) in enumerate(zip(matrix.blocks, matrix.slices, strict=True)):
        observed, means = matrix.values[:, part].mean(axis=1), course.images[:, part].mean(axis=1)
        norms, drawn_means = np.linalg.norm(course.images[:, part], axis=1), draws.means[:, :, index]
        add("regional_means", block, **matrix.identities("duration"), mean=observed)
        spread = _spread("mean", means * shown, _present(draws, drawn_means), paper)
        add("mode_means", block, mode=np.arange(len(shown)) + 1, amplitude=norms * shown, **spread)
        for name, ks in series.items():
            band = (drawn[:, :, ks] * drawn_means[:, None, ks]).sum(axis=2)
            spread = _spread("mean", falling[:, ks] @ means[ks], band, paper)
            add("curves", block, series=name, years=grid, expression=falling[:, ks] @ norms[ks], **spread)
            pair = _z_scores(np.column_stack([at_scans[:, ks] @ norms[ks], observed]))
            add("correlations", block, series=[name], r=pair.prod(axis=1).mean())
        for count, name in enumerate(("one_exponential", "two_exponentials"), 1):
            if len(np.unique(years)) >= 2 * count:
                simple = fit_exponentials(years, observed, count)
                terms = numbered("rate", simple.rates[None]) | numbered("amplitude", simple.amplitudes[None])
                add("exponential_fits", block, series=name, aic=simple.aic, **terms)
                add("curves", block, series=name, years=grid, mean=simple.at(grid))
    return {name: pd.concat(parts, ignore_index=True) for name, parts in tables.items()}


def _z_scores(columns: Array) -> Array:
    return (columns - columns.mean(axis=0)) * inverse_root(columns.var(axis=0), 0)
