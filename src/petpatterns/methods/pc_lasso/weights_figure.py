"""A PC-LASSO estimator in 3D, and how stable its weights are."""

from typing import TYPE_CHECKING

import numpy as np

from petpatterns.core.image import Array
from petpatterns.drawing import wording
from petpatterns.drawing.colours import GREY, SIGNED
from petpatterns.drawing.projection import VIEWS, limit_of
from petpatterns.drawing.shape import Part, Shape
from petpatterns.drawing.surface import BACK, FRONT, camera, rendered

if TYPE_CHECKING:
    from petpatterns.drawing.sheet import Sheet

_SIDE_MM, _PIXELS = 40, 472  # 300 dpi
_STABLE_Z = 4


def draw_estimator(
    sheet: "Sheet", parts: list[Part], striatum: dict[str, Shape], weights: Array, stability: Array | None
) -> None:
    if not weights.any():
        sheet.heading(2, sheet.row(6) + 2, "The model keeps no pattern, so every voxel's weight is zero.")
        return
    for part in parts:
        y, own = sheet.row(_SIDE_MM + 18), part.of(weights)
        limit = limit_of(own) or 1  # tracers differ in units, so each block has its own scale
        neighbours = {name: shape for name, shape in striatum.items() if name != part.region}
        which = f", {part.name}" if len(parts) > 1 else ""
        sheet.heading(2, y + 2, f"The estimator{which} ({wording.listed(neighbours)} in grey)")
        for x, name, azimuth in ((3, "front, lateral", FRONT), (46, "back, medial", BACK)):
            picture = rendered(part.shape, own / limit, list(neighbours.values()), azimuth, _PIXELS)
            sheet.picture(x, y + 4, _SIDE_MM, _SIDE_MM, picture)
            sheet.write(x + _SIDE_MM / 2, y + 45, f"from the {name}", ha="center", size=6.5)
        for x, azimuth in ((7, FRONT), (81, BACK)):
            _axes(sheet, x, y + 41, azimuth)
        marks = [wording.number(-limit, 2), "0", wording.number(limit, 2)]
        sheet.colour_bar(30, y + 49.5, SIGNED, marks, "Weight of a voxel")
        if stability is None:
            heading, label, shares = "The weights, projected", "Weight of a voxel", own / limit
        else:
            heading, label = "Stability of the weights over resampled subjects", "Stability (mean / SD)"
            shares, marks = part.of(stability) / _STABLE_Z, [f"−{_STABLE_Z}", "0", f"{_STABLE_Z}"]
        sheet.heading(98, y + 2, heading)
        scale = min(38 / part.shape.size_mm[1], 30 / part.shape.size_mm[::2].max())
        for x, view in zip((118, 157), VIEWS, strict=True):
            sheet.weights(x, y + 19, scale, part.shape, view, shares)
        sheet.compass(100, y + 38.5)
        sheet.colour_bar(123, y + 49.5, SIGNED, marks, label)


def _axes(sheet: "Sheet", x: float, y: float, azimuth: float) -> None:
    for name, (down, right) in zip(("lat.", "ant.", "dors."), camera(azimuth)[:2].T, strict=True):
        sheet.line([x, x + 3.5 * right], [y, y + 3.5 * down])
        reach = 3.5 + 2.4 / np.hypot(down, right) * (1 if abs(right) > abs(down) else 0.6)
        sheet.write(x + reach * right, y + reach * down, name, ha="center", size=5.5, color=GREY)
