"""Names and numbers as the figures and the page both write them."""

import base64
from collections.abc import Iterable, Mapping
from math import floor, isfinite, log10
from typing import Any

from petpatterns.core import tracer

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


def people(counts: Mapping[str, int]) -> str:
    """Such as '41 patients, 10 controls and 3 others'."""
    others = sum(count for group, count in counts.items() if group not in ("patient", "control"))
    named = {"patient": counts.get("patient"), "control": counts.get("control"), "other": others}
    if others == sum(counts.values()):
        return counted(others, "subject")
    return listed(counted(count, noun) for noun, count in named.items() if count)


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def variable(key: str, unit: bool = False) -> str:
    name = _OUTCOMES.get(key, key.replace("_", " "))
    return f"{name} ({_UNITS[key]})" if unit and key in _UNITS else name


def unit(key: str) -> str:
    return "points" if key.startswith(("lms_", "np3")) else _UNITS.get(key, "")


def bracket(spread: str, paper: bool = False) -> str:
    return "" if not spread else f" ({spread} SD)" if paper else f" (95% interval {spread})"


def as_text(name: str) -> str:
    """On one line, and behind an apostrophe if a spreadsheet would run it."""
    return "'" * name.startswith(("=", "+", "-", "@")) + " ".join(name.split())


def webp_url(content: bytes) -> str:
    return f"data:image/webp;base64,{base64.b64encode(content).decode()}"
