"""An analysis in the words and shapes that every method's section uses."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from petpatterns.core.image import Array
from petpatterns.core.matrix import NO_SIDE
from petpatterns.core.names import file_labels
from petpatterns.core.template import Template
from petpatterns.drawing import wording
from petpatterns.drawing.parts import Drawing, Finding
from petpatterns.drawing.shape import Part, Shape
from petpatterns.drawing.wording import counted, listed
from petpatterns.methods.contract import R
from petpatterns.methods.result import Description, Result

_SUBGROUPS = {"onset": "controls and onset", "early": "early disease", "moderate": "moderate disease"}


def measure(result: Result) -> str:
    return listed(f"{tracer} {wording.MEASURES[name]}" for tracer, name in result.measures.items())


def place(result: Description) -> str:
    if not (sides := [side for side in result.parts("side") if side != NO_SIDE]):
        return listed(result.parts("region"))
    return f"{listed(result.parts('region'))}, {listed(sides)} {'sides joined' if len(sides) > 1 else 'side'}"


def subgroup(result: Result) -> str:
    chosen = result.settings.subgroup
    if isinstance(chosen, dict):
        return f"chosen by {listed(chosen)}"
    if chosen == "patients" and result.settings.predicted == "group":
        return "patients and controls"
    return _SUBGROUPS.get(chosen, chosen)


def source(result: Result) -> str:
    """Whose voxels an analysis reads, with their measure."""
    who = "" if result.settings.subgroup == "patients" else f" ({subgroup(result)})"
    return f"{measure(result)} in the {place(result)}{who}"


def sample(result: Result) -> str:
    scans = f", {counted(result.n_scans, 'scan')}" if result.n_scans != result.n_subjects else ""
    return counted(result.n_subjects, "subject") + scans


def block_names(result: Result) -> list[str]:
    """Each block by what sets it apart from the others."""
    keys = [key for key in ("tracer", "region", "side") if len(result.parts(key)) > 1]
    keys = keys or ["region" if result.blocks[0].side == NO_SIDE else "side"]
    suffix = " side" if keys == ["side"] else ""
    return [" ".join(getattr(block, key) for key in keys) + suffix for block in result.blocks]


def parts_of(result: Result, template: Template) -> list[Part]:
    named = zip(block_names(result), result.blocks, strict=True)
    return [
        Part(name, own.region, Shape.of(template, own.region), own.start, own.stop) for name, own in named
    ]


def gradient(result: Result, template: Template, row: Array, more: str = "higher") -> str:
    ends = {part.name: part.shape.gradient(part.of(row)) for part in parts_of(result, template)}
    said = {name: f"{more} {end}" if end else "without a single gradient" for name, end in ends.items()}
    if len(set(said.values())) == 1:
        return next(iter(said.values()))
    return ", ".join(f"{text} for the {name}" for name, text in said.items())


def finding(result: Result, title: str, headline: str, sentences: list[str]) -> Finding:
    subject = f"{title} · {sample(result)}"
    return Finding(subject, f"{wording.capital(headline)}.", sentences, result.paper, result.name)


def drawing(result: Result, title: str, draw: Callable[..., None], template: Template) -> Drawing:
    adjusted = (
        f", adjusted for {listed(map(wording.variable, result.covariates))}" if result.covariates else ""
    )
    return Drawing(draw, (result, template), title, sample(result) + adjusted, result.paper)


def either(values: Iterable[Any]) -> str:
    """The values of one setting over several analyses."""
    return " or ".join(map(str, sorted(set(values))))


def by_region(results: Sequence[R]) -> dict[str, list[R]]:
    """The analyses of one block, under a file label for their tracer and region."""
    groups = defaultdict(list)
    for result in results:
        if len(result.blocks) == 1:
            groups[f"{result.blocks[0].tracer}-{result.blocks[0].region}"].append(result)
    return {label: groups[name] for name, label in file_labels(groups, also="-_").items()}
