"""A grid of projected voxel weights, which the figures of PCA and of DMD share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from petpatterns.core.image import Array
from petpatterns.drawing.colours import GREY, SIGNED
from petpatterns.drawing.projection import VIEWS, limit_of
from petpatterns.drawing.shape import Part, Shape

if TYPE_CHECKING:
    from petpatterns.drawing.sheet import Sheet


@dataclass(frozen=True)
class Cell:
    name: str
    note: str
    shape: Shape
    shares: Array  # from −1 to 1

    @classmethod
    def of(cls, name: str, part: Part, row: Array, note: str | None = None) -> "Cell":
        """The blocks of a row share one scale. The note by default names the gradient."""
        if note is None:
            note = f"higher {ends}" if (ends := part.shape.gradient(part.of(row))) else "no single gradient"
        return cls(name, note, part.shape, part.of(row) / (limit_of(row) or 1))


def draw_maps(sheet: "Sheet", rows: list[tuple[str, list[Cell]]], columns: int = 5) -> None:
    """Each row has a label, which may be empty. A cell shows both views side by side."""
    pitch = 177 / columns
    for label, cells in rows:
        if label:
            y = sheet.row(5)
            sheet.line([2, 178], [y + 4, y + 4], "#d5dade")
            sheet.write(2, y + 2, label, weight="bold")
        for start in range(0, len(cells), columns):
            size = cells[start].shape.size_mm
            scale = min((pitch - 1) / 2 / size[1], 22 / max(size[0], size[2]))
            height = max(size[0], size[2]) * scale
            y = sheet.row(height + 6)
            for index, cell in enumerate(cells[start : start + columns]):
                x = 2 + (index + 0.5) * pitch
                sheet.write(x, y + 1.6, cell.name, ha="center")
                sheet.write(x, y + 4.4, cell.note, ha="center", size=6, color=GREY)
                for side, view in zip((-1, 1), VIEWS, strict=True):
                    middle = x + side * 0.47 * size[1] * scale
                    sheet.weights(middle, y + 5.3 + height / 2, scale, cell.shape, view, cell.shares)
    y = sheet.row(17)
    sheet.compass(2, y + 5.5)
    sheet.write(
        88, y + 6.5, "Each sign is projected apart;\ndark where both lie on a ray.", size=6, color=GREY
    )
    sheet.colour_bar(140, y + 3.5, SIGNED, ["−1", "0", "1"], "Weight, relative to the map's peak")
