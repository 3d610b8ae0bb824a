"""A study's sections, and the figures in them."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from petpatterns.core.errors import InputError, offer
from petpatterns.drawing.parts import Drawing, Figure, Folded, Section, Table, figures_in
from petpatterns.io.stored import tsv_text
from petpatterns.methods import METHODS, fittings
from petpatterns.methods.contract import Stored
from petpatterns.report.example import example_figures
from petpatterns.results.stored import Results

if TYPE_CHECKING:
    import matplotlib.figure


def sections(results: Results) -> list[Section]:
    if not results.tables:
        return []
    typed = [fittings()[one.summary["kind"]].result.from_stored(one) for one in results.analyses.values()]
    maps = {name: one.summary.get("files", {}).get("maps", {}) for name, one in results.analyses.items()}
    folders, settings = results.index["analyses"], results.index["settings"]
    stored = Stored(typed, results.tables, results.template, folders, maps, settings)
    return [section for method in METHODS if (section := method.section(stored))]


def drawings(results: Results, parts: list[Section]) -> dict[str, Drawing]:
    """Every figure, by its path in the results folder."""
    figures = (figure for name in (None, *results.analyses) for figure in _figures(results, parts, name))
    return {figure.path: figure.drawing for figure in figures}


def rounded_tables(parts: list[Section]) -> dict[str, str]:
    """The tables that span the study as the page shows them, by their paths."""
    items = (item.item if isinstance(item, Folded) else item for section in parts for item in section.items)
    return {
        item.rounded_file: tsv_text(item.plain()) for item in items if isinstance(item, Table) and item.rows
    }


def plot(results: Results, name: str | None = None) -> dict[str, "matplotlib.figure.Figure"]:
    """Draw the report's figures.

    Parameters
    ----------
    results : Results
        From `run` or `load`.
    name : str, optional
        An analysis. By default, the figures that span the study are drawn.

    Returns
    -------
    dict of matplotlib.figure.Figure
        By the stem of each figure's file.

    Examples
    --------
    >>> list(plot(load("results"), "dmd-DTBZ-putamen-both"))
    ['course', 'people']
    """
    if name is not None and name not in results.analyses:
        raise InputError(f"There is no analysis '{name}'. {offer(name, list(results.analyses))}.")
    figures = _figures(results, sections(results), name)
    return {PurePosixPath(figure.path).stem: figure.drawing.figure() for figure in figures}


def _figures(results: Results, parts: list[Section], name: str | None) -> Iterator[Figure]:
    if name is None:
        yield from example_figures(results)
        yield from figures_in([item for section in parts for item in section.items])
    for entry in (entry for section in parts for entry in section.entries if entry.finding.analysis == name):
        yield from figures_in(entry.items)
