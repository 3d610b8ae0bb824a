"""Names and numbers as the figures and the page both write them."""

from collections.abc import Iterable
from math import floor, isfinite, log10
from typing import Any

from petpatterns.core import tracer

Summary = dict[str, Any]

PAPER_MARK = "Published procedure: optimistic"
MEASURES = {name: measure.title for name, measure in tracer.MEASURES.items()}
_OUTCOMES = {
    "adjusted_duration": "adjusted duration",
    "lms_better": "better-side motor score",
    "lms_worse": "worse-side motor score",
    "lms_left": "left-side motor score",
    "lms_right": "right-side motor score",
}
_UNITS = {"duration": "years", "adjusted_duration": "years", "age": "years"}
_SUBGROUPS = {"onset": "controls and onset", "early": "early disease", "moderate": "moderate disease"}
_DECOMPOSITIONS = {"pca": "PC", "sparse_pca": "sparse PC", "nmf": "NMF", "ssm": "SSM"}
_PENALTIES = {"lasso": "LASSO", "elastic_net": "elastic net", "ridge": "ridge"}


def known(value: Any) -> bool:
    return value is not None and isfinite(value)


def number(value: Any, digits: int = 3) -> str:
    """To so many significant digits, with a dash for what is unknown."""
    if not known(value):
        return "–"
    decimals = max(digits - 1 - floor(log10(abs(value))), 0) if value else 0
    text = f"{value:.{decimals}f}" if decimals <= 6 else f"{value:.{digits - 1}e}"
    return text.replace("-", "−")


def span(low: Any, high: Any, digits: int = 3) -> str:
    """An interval, of which an unknown end has no limit. Empty if both are unknown."""
    if known(low) and known(high):
        return f"{number(low, digits)} to {number(high, digits)}"
    if known(low):
        return f"{number(low, digits)} or more"
    return f"{number(high, digits)} or less" if known(high) else ""


def spread(low: Any, high: Any, sd: Any, paper: bool, digits: int = 3) -> str:
    """The published procedure gives an SD where the recommended one gives an interval."""
    if paper:
        return f"± {number(sd, 2)}" if known(sd) else ""
    return span(low, high, digits)


def p_value(value: Any) -> str:
    if not known(value):
        return "–"
    return "< 0.001" if value < 0.0005 else f"{value:.3f}" if value < 0.1 else f"{value:.2f}"


def p_clause(value: Any) -> str:
    text = p_value(value)
    return f"p {text}" if text.startswith("<") else f"p = {text}"


def listed(names: Iterable[str]) -> str:
    *most, last = list(dict.fromkeys(names)) or [""]
    return f"{', '.join(most)} and {last}" if most else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def is_paper(summary: Summary) -> bool:
    return bool(summary["caveat"])


def measure(summary: Summary) -> str:
    return listed(f"{tracer} {MEASURES[name]}" for tracer, name in summary["measures"].items())


def parts(summary: Summary, key: str) -> list[str]:
    """The tracers, regions or sides that an analysis joins."""
    return list(dict.fromkeys(block[key] for block in summary["blocks"]))


def place(summary: Summary) -> str:
    sides, regions = parts(summary, "side"), listed(parts(summary, "region"))
    return f"{regions}, {listed(sides)} {'sides joined' if len(sides) > 1 else 'side'}"


def subgroup(summary: Summary) -> str:
    chosen = summary["settings"]["subgroup"]
    if isinstance(chosen, dict):
        return f"chosen by {listed(chosen)}"
    if chosen == "patients" and summary.get("outcome") == "group":
        return "patients and controls"
    return _SUBGROUPS.get(chosen, chosen)


def source(summary: Summary) -> str:
    """Whose voxels an analysis reads, with their measure."""
    who = "" if summary["settings"]["subgroup"] == "patients" else f" ({subgroup(summary)})"
    return f"{measure(summary)} in the {place(summary)}{who}"


def sample(summary: Summary) -> str:
    people, scans = summary["n_subjects"], summary["n_scans"]
    return counted(people, "subject") + (f", {counted(scans, 'scan')}" if scans != people else "")


def block_names(summary: Summary) -> list[str]:
    """Each block by what sets it apart from the others."""
    keys = [key for key in ("tracer", "region", "side") if len(parts(summary, key)) > 1] or ["side"]
    return [
        " ".join(block[key] for key in keys) + " side" * (keys == ["side"]) for block in summary["blocks"]
    ]


def variable(key: str, unit: bool = False) -> str:
    name = _OUTCOMES.get(key, key.replace("_", " "))
    return f"{name} ({_UNITS[key]})" if unit and key in _UNITS else name


def outcome(summary: Summary, unit: bool = False) -> str:
    name, later = variable(summary["outcome"], unit), summary["follow_up"]
    if summary["classes"]:
        name += f" ({summary['classes'][1]} or {summary['classes'][0]})"
    if later == "yearly_change":
        return f"yearly change in {name}"
    return f"{name} at {'the last visit' if later == 'last' else later}" if later else name


def model_names(summary: Summary) -> dict[str, str]:
    """In the order shown: the baselines, then the patterns."""
    names = {
        "constant": "covariates alone" if summary["covariates"] and not is_paper(summary) else "constant",
        "mean": "regional mean",
        "features": "own features",
        "pc_lasso": f"{_DECOMPOSITIONS[summary['decomposition']]}-{_PENALTIES[summary['penalty']]}",
    }
    return {key: name for key, name in names.items() if key in summary["mse_test"]}


def error_name(summary: Summary) -> str:
    return "Brier score" if summary["classes"] else "mean squared error"


def title(summary: Summary) -> str:
    if summary["kind"] == "pc_lasso":
        return f"{capital(outcome(summary))} from {source(summary)}"
    return f"{'Course' if summary['kind'] == 'dmd' else 'Patterns'} of {source(summary)}"


def heading_measure(row: dict[str, Any]) -> str:
    """The measure of a row of one of the study's tables, where joined names are written with a plus."""
    return f"{row['tracer']} {listed(MEASURES[name] for name in row['measure'].split('+'))}"
