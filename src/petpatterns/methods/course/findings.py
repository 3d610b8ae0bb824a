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
            turns = f"has no verdict: it turns on {wording.listed(result.rests_on)}"
            paces.append(f"{name} {turns if result.rests_on else 'has no rate that these scans determine'}")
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
    headline = "; ".join(paces)
    if losses := [row for row in result.yearly_loss if row["low"] > 0]:
        what = "specific binding" if result.floored else "signal"
        shares = [
            f"{row['share']:.0%} in year {row['year'] + 1:.0f} ({row['low']:.0%} to {row['high']:.0%})"
            for row in losses
        ]
        sentences.insert(0, f"{capital(headline)}.")
        headline = f"the typical patient loses, of the {what} then left, {wording.listed(shares)}"
    return describe.finding(result, title(result), headline, [*sentences, *result.notes])


def comparison(result: DMDResult) -> Finding:
    assert result.pace_ratio and result.pace_ratio_interval
    (low, high), (second, first) = result.pace_ratio_interval, result.arms
    verdict = (
        "more slowly than" if high < 1 else "faster than" if low > 1 else "at a pace not shown to differ from"
    )
    headline = f"'{first}' declines {verdict} '{second}'"
    ratio = f"{result.pace_ratio:.2f}{bracket(wording.spread(low, high, None, False, 2))}"
    sentence = f"Between visits, the ratio of their paces is {ratio}."
    return describe.finding(result, f"{title(result)}, by {result.settings.compare}", headline, [sentence])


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
