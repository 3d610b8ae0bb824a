"""One image warped on to another of the same contrast, by compositive demons.

Only the voxels at the target's edges push, which makes it several times quicker than a general filter.
"""

from collections.abc import Sequence

import numpy as np

from petpatterns.core.image import FWHM_PER_SIGMA, Array, Image, smoothed, translation
from petpatterns.core.interpolation import interpolated

_MOMENTUM = 0.5
_FLAT = 1e-4  # a squared slope


def demons(
    fixed: Image,
    moving: Image,
    levels: Sequence[tuple[int, int]],
    stiffness_voxels: float,
    step_voxels: float,
) -> Array:
    """For each voxel of the fixed image, the point in the moving one. Both lie on one grid.

    Each level has the number of voxels that are binned along each axis, and of iterations.
    """
    shifts = [fixed.with_data(np.zeros_like(fixed.data))] * 3
    for factor, iterations in levels:
        target, source = (image.binned(factor * fixed.spacing.min()) for image in (fixed, moving))
        field = np.array([_padded(shift).on(target).data for shift in shifts]) / factor
        field = _improved(field, target.data, source.data, iterations, stiffness_voxels, step_voxels)
        shifts = [target.with_data(along * factor) for along in field]
    return fixed.points() + (fixed.affine[:3, :3] @ [shift.data.ravel() for shift in shifts]).T


def _improved(
    field: Array, target: Array, source: Array, iterations: int, stiffness_voxels: float, step_voxels: float
) -> Array:
    slopes = np.array(np.gradient(target))
    edge = (slopes**2).sum(axis=0) > _FLAT
    x, y, z = edge.nonzero()
    slopes, wanted, places = slopes[:, x, y, z], target[edge], np.array([x, y, z], np.float32)
    energy, step = (slopes**2).sum(axis=0) + _FLAT, np.zeros_like(places)
    for _ in range(iterations):
        misfit = wanted - interpolated(source, places + field[:, x, y, z])
        step = _MOMENTUM * step + slopes * (misfit / (energy + (misfit / step_voxels) ** 2))
        field[:, x, y, z] = step + interpolated(field, places + step)
        field = smoothed(field, np.full(3, FWHM_PER_SIGMA * stiffness_voxels))
    return field


def _padded(image: Image) -> Image:
    return Image(np.pad(image.data, 1, "edge"), image.affine @ translation(-np.ones(3)))
