"""What a section of the report is made of, as plain data."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

if TYPE_CHECKING:
    from petpatterns.drawing.sheet import Sheet


_DRAWING = Lock()  # Matplotlib's settings are global, and a Dask worker may have several threads


@dataclass(frozen=True)
class Drawing:
    """A figure that is yet to be drawn, so that it can key the cache. Only drawing it loads Matplotlib."""

    draw: Callable[..., None]  # takes a `Sheet`, and then the data
    data: tuple[Any, ...]
    title: str  # for its caption: journals want none in the file
    paper: bool = False

    def figure(self) -> "Sheet":
        from matplotlib import rc_context

        from petpatterns.drawing.sheet import STYLE, Sheet

        with rc_context(STYLE):
            sheet = Sheet(self.title)
            self.draw(sheet, *self.data)
            sheet.finish()
        return sheet

    def save(self, path: Path) -> None:
        """The figure, and beside it what it plots, if it has any axes."""
        sheet, svg = self.figure(), io.BytesIO()
        if len(numbers := sheet.plotted()):
            numbers.to_csv(path.with_suffix(".tsv"), sep="\t", index=False, na_rep="n/a", float_format="%.6g")
        sheet.savefig(svg, format="svg", metadata={"Date": None, "Creator": None, "Title": self.title})
        # Matplotlib asks for blocky pixels in any picture that it embeds as it is. Ours are smooth fields.
        path.write_bytes(svg.getvalue().replace(b"image-rendering:", b"--unused:"))


def figure(folder: Path, drawing: Drawing) -> None:
    """The cached step. It lies here so that its key holds no other code than the drawing's own."""
    with _DRAWING:
        drawing.save(folder / "figure.svg")


@dataclass(frozen=True)
class Figure:
    path: str  # within the results folder. Its stem is the figure's key in `plot`
    drawing: Drawing
    caption: str
    maps: dict[str, str] = field(default_factory=dict)  # the paths of the images that it shows, by name
    shown_in: str = ""  # the path of a larger figure that shows this one, which the page then does not


def numbers_file(figure_path: str) -> str:
    return figure_path.removesuffix(".svg") + "-plotted.tsv"


@dataclass(frozen=True)
class Link:
    text: str
    analysis: str


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    rows: list[list[Any]]  # of text, a `Link`, or a value and its note
    file: str  # where its numbers lie
    note: str = ""
    paper: bool = False

    @property
    def rounded_file(self) -> str:
        return f"tables/rounded/{'-'.join(re.findall('[a-z0-9]+', self.title.lower()))}.tsv"

    def plain(self) -> pd.DataFrame:
        """As text to paste into a manuscript."""

        def text(cell: Any) -> str:
            if isinstance(cell, tuple):
                return f"{text(cell[0])} ({cell[1]})" if cell[1] else text(cell[0])
            return cell.text if isinstance(cell, Link) else str(cell)

        return pd.DataFrame([[text(cell) or " " for cell in row] for row in self.rows], columns=self.columns)


@dataclass(frozen=True)
class Widget:
    template: str  # within the `methods` folder
    data: Callable[[], Any]  # called only if the page is written


@dataclass(frozen=True)
class Folded:
    title: str
    item: Figure | Table
    open: bool = False


Item: TypeAlias = Figure | Table | Widget | Folded


@dataclass(frozen=True)
class Finding:
    subject: str
    headline: str
    sentences: list[str]
    paper: bool
    analysis: str = ""  # the name of the one to link to


@dataclass(frozen=True)
class Question:
    """Findings at the top of the page. Those past the first `shown` are folded away."""

    heading: str
    findings: list[Finding]
    lead: str = ""
    shown: int = 8


@dataclass(frozen=True)
class Entry:
    """One analysis in full."""

    title: str
    finding: Finding
    items: Sequence[Item] = ()
    remarks: Sequence[str] = ()


@dataclass(frozen=True)
class Section:
    id: str
    title: str
    introduction: str = ""
    items: Sequence[Item] = ()
    questions: Sequence[Question] = ()
    entries: Sequence[Entry] = ()
    methods_text: Sequence[str] = ()  # its sentences
    lead: Sequence[str] = ()  # sentences for the top of the page
    terms: dict[str, str] = field(default_factory=dict)  # and the words that it explains there


def figures_in(items: Sequence[Item]) -> Iterator[Figure]:
    unfolded = (item.item if isinstance(item, Folded) else item for item in items)
    return (item for item in unfolded if isinstance(item, Figure))
