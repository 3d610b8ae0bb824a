"""What a study says of itself: its settings without paths, the versions that ran it, and its model."""

from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import pandas as pd

from petpatterns import __version__
from petpatterns.core.analysis import Analysis
from petpatterns.core.image import Array
from petpatterns.core.template import Template
from petpatterns.results.formats import FORMAT_VERSION
from petpatterns.results.model import Model
from petpatterns.study.notes import notes
from petpatterns.study.study import Study
from petpatterns.study.tracers import PRESETS, tracer_key

_CITED = ("numpy", "scipy", "scikit-learn", "SimpleITK", "nibabel")
_FEWEST_CONTROLS = 3  # the mean and SD of two would give both away


def portable_settings(study: Study) -> dict[str, Any]:
    """A study file's keys with every default and preset filled in, so that later releases do the same."""
    shared = {"protocol", "sides", "aligned", "seed", "duration_rate", "columns", "groups", "labels"}
    settings = study.settings.model_dump(mode="json", include=shared)
    from_atlas = study.regions.atlas
    own = study.settings.labels.regions | study.settings.atlas.regions
    regions = {name: from_atlas[name]._asdict() for name in own if name in from_atlas}
    kinds = dict.fromkeys(study.protocol.presynaptic, True) | dict.fromkeys(
        study.protocol.postsynaptic, False
    )
    tracers = {
        name: asdict(tracer) | {"measure": tracer.measure.name, "presynaptic": kinds.get(name)}
        for name, tracer in study.tracers.items()
    }
    return settings | {
        "atlas": {"scheme": study.settings.atlas.scheme, "regions": regions},
        "tracers": tracers,
    }


def provenance(study: Study) -> dict[str, Any]:
    presets = {name: PRESETS.get(tracer_key(name)) for name in study.tracers}
    return {
        "format_version": FORMAT_VERSION,
        "versions": {"petpatterns": __version__} | {name: version(name) for name in _CITED},
        "settings": portable_settings(study),
        "preset_sources": {
            name: preset.source
            for name, preset in presets.items()
            if preset
            and preset.source
            and (preset.window_min, preset.reference)
            == (study.tracers[name].window_min, study.tracers[name].reference)
        },
        "template_given": bool(study.settings.template),
        "default_analyses": not study.analyses,
        "notes": notes(study, stored=True),
    }


def regional_measures(regions: pd.DataFrame) -> pd.DataFrame:
    """For each scan and region: the left and right means, and their asymmetry, 2 (R - L) / (R + L)."""
    keys = ["subject", "session", "tracer", "region"]
    means = regions.pivot(index=keys, columns="hemisphere", values="mean").reindex(columns=["left", "right"])
    means["asymmetry"] = 2 * (means["right"] - means["left"]) / (means["right"] + means["left"])
    return means.reset_index().melt(keys, var_name="quantity").sort_values(keys, kind="stable")


def build_model(
    study: Study, template: Template, analyses: list[Analysis], regions: pd.DataFrame, atlas: dict[str, Array]
) -> Model:
    controls = study.visits.loc[study.visits["group"] == "control", "subject"]
    keys = ["tracer", "region", "quantity"]
    each = regional_measures(regions[regions["subject"].isin(controls)]).drop_duplicates(["subject", *keys])
    norms = each.groupby(keys)["value"].agg(n="count", mean="mean", sd="std").reset_index()
    return Model(
        template,
        portable_settings(study),
        analyses,
        norms[norms["n"] >= _FEWEST_CONTROLS].dropna().to_dict("records"),
        atlas,
    )
