"""What a course shows, in words."""

from math import log
from typing import Any

from petpatterns.core.template import Template
from petpatterns.drawing import wording
from petpatterns.drawing.parts import Finding
from petpatterns.drawing.wording import bracket, capital, known, number
from petpatterns.methods import describe
from petpatterns.methods.course.result import DMDResult


def title(result: DMDResult) -> str:
    return f"Course of {describe.source(result)}"


def finding(result: DMDResult, template: Template) -> Finding:
    paces, sentences, paper = [], [], result.paper
    for row, mode in zip(result.tables.modes.to_dict("records"), result.maps.modes, strict=True):
        name, rate, low, high = f"mode {row['mode']}", row["rate"], row["rate_low"], row["rate_high"]
        if not row["identified"]:
            paces.append(f"{name} has no rate that these scans determine")
            continue
        if result.rate_intervals and not ((known(high) and high < 0) or (known(low) and low > 0)):
            paces.append(f"{name} shows no clear change")
        elif (years := log(2) / max(abs(rate), 1e-9)) > 100:
            paces.append(f"{name} hardly changes")
        else:
            paces.append(f"{name} {'halves' if rate < 0 else 'doubles'} in about {number(years, 2)} years")
        spread = bracket(wording.spread(low, high, row["rate_sd"], paper, 2), paper) or " (no interval)"
        gradient = describe.gradient(result, template, mode)
        sentences.append(f"{capital(name)} ({gradient}) has a rate of {number(rate, 2)} a year{spread}.")
    return describe.finding(result, title(result), "; ".join(paces), [*sentences, *result.notes])


def lag(row: dict[str, Any]) -> Finding:
    paper, years, sentences = row["protocol"] == "paper", row["years"], []
    subject = f"{lag_measure(row)} in the {row['region']}"
    if not known(years):
        return Finding(subject, "The lag between the sides cannot be determined.", [], paper)
    uncertainty = bracket(wording.spread(row["low"], row["high"], row["sd"], paper, 2), paper)
    if not paper and uncertainty and not (row["low"] > 0 or row["high"] < 0):
        sentences.append("The interval includes no lag at all.")
    if not paper and uncertainty and not known(row["high"]):
        sentences.append("The slow mode may not decay, so the lag has no upper limit.")
    headline = f"The better side is {number(years, 2)} years behind the worse{uncertainty}."
    return Finding(subject, headline, sentences, paper)


def lag_measure(row: dict[str, Any]) -> str:
    return f"{row['tracer']} {wording.MEASURES[row['measure']]}"
