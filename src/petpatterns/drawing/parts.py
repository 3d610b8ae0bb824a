"""What a section of the report is made of, as plain data."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from petpatterns.drawing.sheet import Sheet


_DRAWING = Lock()  # Matplotlib's settings are global, and a Dask worker may have several threads


@dataclass(frozen=True)
class Drawing:
    """A figure that is yet to be drawn, so that it can key the cache. Only drawing it loads Matplotlib."""

    draw: Callable[..., None]  # takes a `Sheet`, and then the data
    data: tuple[Any, ...]
    title: str
    about: str
    paper: bool = False

    def figure(self) -> "Sheet":
        from matplotlib import rc_context

        from petpatterns.drawing.sheet import STYLE, Sheet

        with rc_context(STYLE):
            sheet = Sheet(self.title, self.about, self.paper)
            self.draw(sheet, *self.data)
            sheet.finish()
        return sheet

    def save(self, path: Path) -> None:
        svg = io.BytesIO()
        self.figure().savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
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
    numbers: str = ""  # the file that holds them
    shown_in: str = ""  # the path of a larger figure that shows this one, which the page then does not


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


def figures_in(items: Sequence[Item]) -> Iterator[Figure]:
    unfolded = (item.item if isinstance(item, Folded) else item for item in items)
    return (item for item in unfolded if isinstance(item, Figure))
