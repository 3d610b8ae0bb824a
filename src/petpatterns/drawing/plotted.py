"""The numbers in a figure, read from what was drawn, so that none can be missing."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator

from petpatterns.core.image import Array
from petpatterns.drawing.wording import as_text

_COLUMNS = ["panel", "series", "x_axis", "y_axis", "row", "x", "y"]


def plotted(panels: Iterable[Axes]) -> pd.DataFrame:
    """A row for each point. `row` is its name, on an axis of names. A band is given by its outline."""
    tables = []
    for axes in panels:
        named = isinstance(axes.yaxis.get_major_locator(), FixedLocator) and not axes.get_ylabel()
        names = {tick.get_position()[1]: tick.get_text() for tick in axes.get_yticklabels()} if named else {}
        for series, points in _series(axes):
            x, y = points[np.isfinite(points).any(axis=1)].T
            rows = [as_text(names.get(np.round(place), "")) for place in y] if names else ""
            labels = map(as_text, (str(axes.get_label()), series, axes.get_xlabel(), axes.get_ylabel()))
            tables.append(pd.DataFrame(dict(zip(_COLUMNS, (*labels, rows, x, y), strict=True))))
    return pd.concat(tables) if tables else pd.DataFrame(columns=_COLUMNS)


def _series(axes: Axes) -> Iterator[tuple[str, Array]]:
    for line in axes.lines:
        points = np.array(line.get_xydata(), np.float64)
        for axis, across in enumerate((axes.get_yaxis_transform("grid"), axes.get_xaxis_transform("grid"))):
            if line.get_transform() is across:  # a line right across has no ends
                points[:, axis] = np.nan
        yield _name(line), points
    for shapes in axes.collections:
        yield _name(shapes), np.vstack([np.empty((0, 2)), *(path.vertices for path in shapes.get_paths())])


def _name(artist: Artist) -> str:
    """An underscore only keeps it off the legend."""
    label = str(artist.get_label())
    return "" if label.startswith("_child") else label.lstrip("_")
