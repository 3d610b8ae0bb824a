"""A region in 3D, coloured by its voxels' weights, with its neighbours in grey for reference."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from petpatterns.core.image import Array
from petpatterns.drawing.colours import SIGNED, coloured
from petpatterns.drawing.projection import stretching
from petpatterns.drawing.shape import Shape

FRONT, BACK = 55.0, 235.0  # degrees from anterior towards lateral
_ELEVATION = np.radians(12)
_SAMPLES = 64  # along each side of the cube that holds the scene
_LIGHT = np.array([-0.45, -0.3, -0.84])  # down, right, away
_SURFACE = 0.42  # under a half, since smoothing shrinks a thin region


class _Seen(NamedTuple):
    depth: Array  # of each pixel; infinite where the ray misses
    light: Array  # for each pixel that hits
    beneath: Array  # the voxel indices just under the surface there


def camera(azimuth: float) -> Array:
    """Its rows are the picture's down, right and away, in the template's axes."""
    turn, level = np.radians(azimuth), np.cos(_ELEVATION)
    away = -np.array([np.sin(turn) * level, np.cos(turn) * level, np.sin(_ELEVATION)])
    right = np.array([-np.cos(turn), np.sin(turn), 0])
    return np.array([np.cross(away, right), right, away])


def rendered(shape: Shape, shares: Array, neighbours: list[Shape], azimuth: float, pixels: int) -> Array:
    """A square of RGB bytes. `shares` runs from −1 to 1. The region shows through a neighbour."""
    points = np.vstack([np.argwhere(one.mask) + one.corner for one in (shape, *neighbours)])
    turned = points @ camera(azimuth).T
    centre = (turned.min(axis=0) + turned.max(axis=0)) / 2 @ camera(azimuth)
    side = float(np.ptp(turned, axis=0).max() + 3)
    own, *others = (
        _cast(one.mask.tobytes(), one.mask.shape, tuple(centre - one.corner), side, azimuth, pixels)
        for one in (shape, *neighbours)
    )
    nearest = ndimage.distance_transform_edt(~shape.mask, return_distances=False, return_indices=True)
    weights = ndimage.map_coordinates(shape.volume(shares, 0)[*nearest], own.beneath, order=1, mode="nearest")
    picture = np.full((pixels, pixels, 3), 255, np.float32)
    picture[np.isfinite(own.depth)] = coloured(weights / 2 + 0.5, SIGNED) * own.light[:, None]
    for other in others:
        hit = np.isfinite(other.depth)
        behind = own.depth[hit]
        opacity = np.select([np.isinf(behind), other.depth[hit] < behind], [0.6, 0.25])[:, None]
        picture[hit] += opacity * (215 * other.light[:, None] - picture[hit])
    return picture.astype(np.uint8)


@lru_cache(maxsize=8)  # a study's analyses all show the same few regions
def _cast(
    mask: bytes, grid: tuple[int, ...], centre: tuple[float, ...], side: float, azimuth: float, pixels: int
) -> _Seen:
    field = ndimage.gaussian_filter(np.frombuffer(mask, bool).reshape(grid).astype(np.float32), 0.9)
    level = min(_SURFACE, field.max() / 2)
    axes = camera(azimuth)
    steps = axes.T * side / _SAMPLES
    origin = np.array(centre) - steps.sum(axis=1) * (_SAMPLES - 1) / 2
    cube = ndimage.affine_transform(field, steps, origin, (_SAMPLES,) * 3, order=1)
    enlarge = stretching(_SAMPLES, pixels / _SAMPLES)

    depth, before = np.full((pixels, pixels), np.inf), np.zeros((pixels, pixels), np.float32)
    for k in range(_SAMPLES):
        now = enlarge @ cube[:, :, k] @ enlarge.T
        entering = (now >= level) & np.isinf(depth)
        depth[entering] = k - (now[entering] - level) / (now[entering] - before[entering])
        before = now

    hit = np.isfinite(depth)
    across = (np.argwhere(hit).T + 0.5) * _SAMPLES / pixels - 0.5
    points = steps @ np.vstack([across, depth[hit]]) + origin[:, None]
    slopes = np.gradient(ndimage.gaussian_filter(field, 0.8))
    inward = np.array([ndimage.map_coordinates(slope, points, order=1, mode="nearest") for slope in slopes])
    inward /= np.linalg.norm(inward, axis=0) + 1e-9
    light = 0.55 + 0.45 * (-_LIGHT @ axes @ inward).clip(0)
    return _Seen(depth, (light * 64).round() / 64, points + inward)
