"""What a scan would show in the striatum if nothing bound there.

That is not the reference region's mean: blur mixes white matter and fluid into the striatum, and into the
thin reference cortex still more. So both places are fitted as blurred labels, each with a level of its own,
and the striatum is given the reference's unblurred level.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize_scalar

from petpatterns.core.image import Array, Image
from petpatterns.core.regions import striatal_labels
from petpatterns.imaging.head_model import HeadModel

_MOST_LABELS = 10  # smaller ones share a level
_MARGIN_MM = 14.0
_FWHM_MM = (1.5, 20.0)
_UNBLURRED = (0.9, 1.6)  # the reference's level, over its blurred mean
_SDS_PER_FWHM = 1 / 2.355


def floor_image(
    model: HeadModel, scan_at: Callable[[Array], Array], reference: Sequence[int], smoothing_mm: float
) -> Image:
    """As a ratio to the reference's mean. `scan_at` gives NaN outside the field of view."""
    anatomy, striatum = model.atlas, striatal_labels(model.striatum)
    grid = Image.spanning(anatomy.points(striatum), 2.5, _MARGIN_MM)
    parts = [side for region in model.striatum.values() for side in region]
    maps = _shares(model, grid, parts)
    places = (grid.points() - model.striatal_centre).T.reshape(3, *grid.data.shape).astype(np.float32) / 20
    maps = np.concatenate([maps, *(maps[: len(parts)] * along for along in places[1:])])
    values, inner = _observed(grid, scan_at)

    def misfit(log_fwhm: float) -> float:
        return _fit(_blurred(maps, grid, np.exp(log_fwhm)), values, inner)[1]

    fwhm_mm = np.exp(minimize_scalar(misfit, bounds=np.log(_FWHM_MM), options={"xatol": 0.06}).x)
    levels = _fit(_blurred(maps, grid, fwhm_mm), values, inner)[0]

    points = anatomy.points(reference)[::7]
    mean, around = np.nanmean(scan_at(points)), Image.spanning(points, 3.5, _MARGIN_MM)
    cortex = _blurred(_shares(model, around, [reference]), around, fwhm_mm)
    values, inner = _observed(around, scan_at)
    unblurred = _fit(cortex, values, inner & (cortex[0] > 0.01))[0][0]
    levels[: len(parts)], levels[-2 * len(parts) :] = mean * np.clip(unblurred / mean, *_UNBLURRED), 0
    floor = np.tensordot(levels.astype(np.float32) / np.float32(mean), maps, 1)
    return grid.with_data(_blurred(floor[None], grid, np.hypot(fwhm_mm, smoothing_mm))[0])


def _shares(model: HeadModel, grid: Image, first: Sequence[Sequence[int]]) -> Array:
    """Each voxel's share in the first groups of labels, in the largest others, and in what is left."""
    halves = np.diag([0.5, 0.5, 0.5, 1.0])
    halves[:3, 3] = -0.25
    fine = Image(np.zeros(2 * np.array(grid.data.shape), np.uint8), grid.affine @ halves)
    labels = model.atlas.labels.on(fine, order=0).data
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


def _observed(grid: Image, scan_at: Callable[[Array], Array]) -> tuple[Array, Array]:
    """The scan on the grid, and where it is fitted: away from the edge, past which the maps are unknown."""
    values, inner = scan_at(grid.points()).reshape(grid.data.shape), np.zeros(grid.data.shape, bool)
    inner[2:-2, 2:-2, 2:-2] = True
    return values, inner & np.isfinite(values)


def _blurred(maps: Array, grid: Image, fwhm_mm: float) -> Array:
    """By a matrix for each axis, which is quicker than a filter for many small maps."""
    kernels = []
    for size, mm in zip(grid.data.shape, grid.spacing, strict=True):
        kernel = np.exp(
            -((np.subtract.outer(*[np.arange(size)] * 2) * mm / (fwhm_mm * _SDS_PER_FWHM)) ** 2) / 2
        )
        kernel[kernel < 1e-6] = 0
        kernels.append((kernel / kernel.sum(axis=1, keepdims=True)).astype(np.float32))
    across = kernels[0] @ maps.reshape(len(maps), len(kernels[0]), -1)
    return kernels[1] @ across.reshape(maps.shape) @ kernels[2].T


def _fit(maps: Array, values: Array, where: Array) -> tuple[Array, float]:
    design, values = maps.reshape(len(maps), -1).compress(where.ravel(), axis=1).astype(float), values[where]
    normal = design @ design.T
    levels = np.linalg.solve(
        normal + 1e-6 * np.trace(normal) / len(normal) * np.eye(len(normal)) + 1e-30, design @ values
    )
    return levels, float(((values - levels @ design) ** 2).sum())
