"""A scan's resolution: the blur at which its labels, each with a level of its own, fit it best."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from petpatterns.core.image import Array, Image, smoothed
from petpatterns.core.regions import striatal_labels
from petpatterns.imaging.head_model import HeadModel

MARGIN_MM = 14.0
_MOST_LABELS = 10  # smaller ones share a level
_FWHMS_MM = np.geomspace(1.5, 24, 10)


@dataclass(frozen=True)
class StriatalFit:
    """The first four maps are the putamina and caudates, and the last eight their gradients."""

    grid: Image
    maps: Array
    levels: Array
    fwhm_mm: float

    @property
    def resolution_mm(self) -> float | None:
        """None where the striatum has too little contrast to show it."""
        return self.fwhm_mm if self.fwhm_mm < 0.95 * _FWHMS_MM[-1] else None


def fit_striatum(model: HeadModel, scan_at: Callable[[Array], Array]) -> StriatalFit:
    """`scan_at` gives NaN outside the field of view."""
    grid = Image.spanning(model.atlas.points(striatal_labels(model.striatum)), 2.5, MARGIN_MM)
    parts = [side for region in model.striatum.values() for side in region]
    maps = label_shares(model, grid, parts)
    places = (grid.points() - model.striatal_centre).T.reshape(3, *grid.data.shape).astype(np.float32) / 20
    maps = np.concatenate([maps, *(maps[: len(parts)] * along for along in places[1:])])
    values, inner = observed(grid, scan_at)

    def misfit(log_fwhm: float) -> float:
        return fit_levels(smoothed(maps, np.exp(log_fwhm) / grid.spacing), values, inner)[1]

    fwhm_mm = float(np.exp(_least(cache(misfit), np.log(_FWHMS_MM).tolist())))
    return StriatalFit(
        grid, maps, fit_levels(smoothed(maps, fwhm_mm / grid.spacing), values, inner)[0], fwhm_mm
    )


def _least(misfit: Callable[[float], float], grid: list[float]) -> float:
    """Bisection for the lowest of a grid, and then a parabola through it and its neighbours."""
    best = bisect_left(range(1, len(grid) - 2), True, key=lambda k: misfit(grid[k + 1]) > misfit(grid[k])) + 1
    before, at, after = (misfit(grid[best + step]) for step in (-1, 0, 1))
    shift = (before - after) / 2 / max(before - 2 * at + after, 1e-300)
    return grid[best] + np.clip(shift, -1, 1) * (grid[1] - grid[0])


def label_shares(model: HeadModel, grid: Image, first: Sequence[Sequence[int]]) -> Array:
    """Each voxel's share in the first groups of labels, in the largest others, and in what is left."""
    labels = model.atlas.labels.on(grid.subdivided(), order=0).data
    sizes = np.bincount(labels.ravel(), minlength=max(map(max, first)) + 1)
    sizes[[0, *(label for group in first for label in group)]] = 0
    largest = np.argsort(-sizes)[:_MOST_LABELS]
    groups = [*first, *([label] for label in largest if sizes[label])]
    group_of = np.full(len(sizes), len(groups))
    for index, group in enumerate(groups):
        group_of[list(group)] = index
    group_of[0] = len(groups) + 1
    x, y, z = (np.arange(2 * size) // 2 for size in grid.data.shape)
    voxel = (x[:, None, None] * grid.data.shape[1] + y[:, None]) * grid.data.shape[2] + z
    counts = np.bincount(
        (group_of[labels] * grid.data.size + voxel).ravel(), minlength=(len(groups) + 2) * grid.data.size
    )
    shares = counts.reshape(-1, *grid.data.shape).astype(np.float32) / 8
    # What has no label is white matter or fluid within the brain, and then skull, scalp and air.
    depth = model.distance.on(grid).data
    beyond = [(0.5 + (depth - mm) / 4).clip(0, 1) for mm in (0, 6, 14)]
    return np.concatenate([shares, shares[-1] * np.array(beyond, np.float32)])


def observed(grid: Image, scan_at: Callable[[Array], Array]) -> tuple[Array, Array]:
    """The scan on the grid, and where it is fitted: away from the edge, past which the maps are unknown."""
    values, inner = scan_at(grid.points()).reshape(grid.data.shape), np.zeros(grid.data.shape, bool)
    inner[2:-2, 2:-2, 2:-2] = True
    return values, inner & np.isfinite(values)


def fit_levels(maps: Array, values: Array, where: Array) -> tuple[Array, float]:
    design, values = maps.reshape(len(maps), -1).compress(where.ravel(), axis=1).astype(float), values[where]
    normal = design @ design.T
    levels = np.linalg.solve(
        normal + 1e-6 * np.trace(normal) / len(normal) * np.eye(len(normal)) + 1e-30, design @ values
    )
    return levels, float(((values - levels @ design) ** 2).sum())
