"""One blurred outline warped on to another, by compositive demons.

Only the voxels at the target's edge push, which makes it several times quicker than a general filter.
"""

import numpy as np

from petpatterns.core.image import FWHM_PER_SIGMA, Array, Image, smoothed, translation
from petpatterns.core.interpolation import interpolated

_LEVELS = ((2, 12), (1, 6))  # the voxels that are binned along each axis, and the iterations
_STEP_VOXELS, _MOMENTUM = 2.0, 0.5
_FLAT = 1e-4  # a squared slope


def match_outlines(fixed: Image, moving: Image, stiffness_voxels: float) -> Array:
    """For each voxel of the fixed image, the point in the moving one. Both lie on one upright grid."""
    shifts = [fixed.with_data(np.zeros_like(fixed.data))] * 3
    for factor, iterations in _LEVELS:
        voxel_mm = float(factor * fixed.spacing[0])
        target, source = fixed.binned(voxel_mm), moving.binned(voxel_mm)
        field = np.array([_padded(shift).on(target).data for shift in shifts]) / voxel_mm
        field = _improved(field, target.data, source.data, iterations, stiffness_voxels)
        shifts = [target.with_data(along * voxel_mm) for along in field]
    return fixed.points() + np.array([shift.data.ravel() for shift in shifts]).T


def _improved(field: Array, target: Array, source: Array, iterations: int, stiffness_voxels: float) -> Array:
    slopes = np.array(np.gradient(target))
    edge = (slopes**2).sum(axis=0) > _FLAT
    x, y, z = edge.nonzero()
    slopes, wanted, places = slopes[:, x, y, z], target[edge], np.array([x, y, z], np.float32)
    energy, step = (slopes**2).sum(axis=0) + _FLAT, np.zeros_like(places)
    for _ in range(iterations):
        misfit = wanted - interpolated(source, places + field[:, x, y, z])
        step = _MOMENTUM * step + slopes * (misfit / (energy + (misfit / _STEP_VOXELS) ** 2))
        field[:, x, y, z] = step + interpolated(field, places + step)
        field = smoothed(field, np.full(3, FWHM_PER_SIGMA * stiffness_voxels))
    return field


def _padded(image: Image) -> Image:
    return Image(np.pad(image.data, 1, "edge"), image.affine @ translation(-np.ones(3)))
