"""Linear registration by mutual information, from a smoothed joint histogram and its exact gradient.

Each sample's own gradient also gives the curvature, so a fit takes a few quasi-Newton steps.
"""

import numpy as np
from scipy import ndimage

from petpatterns.core.image import Array, Image, transformed, translation, turns
from petpatterns.core.interpolation import share_inside, with_slopes

_FIXED_BINS, _MOVING_BINS = 28, 64
_PARZEN = ndimage.gaussian_filter1d(np.eye(_MOVING_BINS), 1.25, mode="reflect")
_HEAD_RADIUS_MM = 55.0  # so that a unit of any parameter moves a typical point by about 1 mm
_TURNS = np.cross(np.eye(3), np.eye(3)[:, None])  # the slopes of a turn's matrix about each axis
_MOST_STEPS = 60
_FEWEST_SAMPLES = 100


def maximise_information(
    fixed: Image,
    moving: Image,
    start: Array,
    samples: int,
    steps_mm: tuple[float, float],
    mask: Array | None = None,
    affine: bool = False,
) -> Array:
    """Improve a transform, in steps no longer than the first size, until they are shorter than the second."""
    if not (np.ptp(fixed.data) and np.ptp(moving.data)):  # quality control sees the poor fit
        return start
    points = _scattered(fixed, samples, mask)
    centre = points.mean(axis=0)
    measure = _Information(points - centre, fixed.at(points), moving, affine)
    transform, (reach, least) = start @ translation(centre), steps_mm
    inverse, step, before = None, np.zeros(0), np.zeros(0)
    for _ in range(_MOST_STEPS):
        scores = measure.scores(transform)
        if scores.shape[1] < _FEWEST_SAMPLES:
            return start
        gradient = scores.mean(axis=1, dtype=float)
        if inverse is None:
            inverse = np.linalg.pinv((scores @ scores.T).astype(float) / scores.shape[1])
        else:
            inverse = _updated(inverse, step, before - gradient)
            if gradient @ step < -0.5 * (before @ step):  # it went well past the top
                reach = 0.6 * float(np.linalg.norm(step))
        step, before = inverse @ gradient, gradient
        step *= reach / max(float(np.linalg.norm(step)), reach)
        transform = transform @ _move(step)
        if np.linalg.norm(step) < least:
            break
    return transform @ translation(-centre)


class _Information:
    def __init__(self, points: Array, values: Array, moving: Image, affine: bool) -> None:
        self._points, self._affine = np.ascontiguousarray(points.T, np.float32), affine
        self._rows = _scaled(values, _FIXED_BINS).astype(np.intp) * _MOVING_BINS
        self._volume = np.ascontiguousarray(_scaled(moving.data, _MOVING_BINS - 1))
        self._to_voxels = np.linalg.inv(moving.affine)

    def scores(self, transform: Array) -> Array:
        """Parameters × samples in view: how a small further move would raise each one's log-likelihood."""
        matrix = (self._to_voxels @ transform)[:3].astype(np.float32)
        indices = matrix[:, :3] @ self._points + matrix[:, 3:]
        points, rows = self._points, self._rows
        if not (seen := share_inside(self._volume.shape, indices) == 1).all():
            points, rows, indices = (own.compress(seen, axis=-1) for own in (points, rows, indices))
        values, slopes = with_slopes(self._volume, indices)
        low = values.astype(np.intp)
        cells, size = rows + low, _FIXED_BINS * _MOVING_BINS
        upper = np.bincount(cells, values - low, size)
        counts = np.bincount(cells, minlength=size) - upper + np.roll(upper, 1)
        joint = counts.reshape(_FIXED_BINS, -1) @ _PARZEN + 1e-3
        gains = np.diff(np.log(joint / joint.sum(axis=0)) @ _PARZEN, append=0).astype(np.float32)
        pulls = matrix[:, :3].T @ slopes * gains.take(cells)
        linear = (pulls[:, None] * (points / np.float32(_HEAD_RADIUS_MM))).reshape(9, -1)
        return np.vstack(
            [pulls, linear if self._affine else _TURNS.reshape(3, 9).astype(np.float32) @ linear]
        )


def _scattered(image: Image, count: int, mask: Array | None) -> Array:
    """Points off the voxels' centres, since interpolation would favour grids that coincide."""
    rng, shape = np.random.default_rng(0), np.array(image.data.shape)
    voxels = np.arange(image.data.size) if mask is None else np.flatnonzero(mask)
    chosen = voxels[((np.arange(count) + rng.random(count)) * (len(voxels) / count)).astype(np.intp)]
    indices = np.array(np.unravel_index(chosen, image.data.shape)).T + rng.uniform(-0.5, 0.5, (count, 3))
    return transformed(image.affine, indices.clip(0, shape - 1))


def _scaled(values: Array, top: int) -> Array:
    """From 0 to just under `top`."""
    low, span = values.min(), np.ptp(values) or 1
    return ((values - low) * ((top - 0.01) / span)).astype(np.float32, copy=False)


def _move(step: Array) -> Array:
    move, linear = translation(step[:3]), step[3:] / _HEAD_RADIUS_MM
    move[:3, :3] = turns(linear) if len(linear) == 3 else np.eye(3) + linear.reshape(3, 3)
    return move


def _updated(inverse: Array, step: Array, change: Array) -> Array:
    """The inverse curvature by BFGS. Where the measure does not yet bend, steps only grow."""
    if (bend := change @ step) <= 0.1 * step @ np.linalg.pinv(inverse) @ step:
        return 3 * inverse
    turn = np.eye(len(step)) - np.outer(step, change) / bend
    return turn @ inverse @ turn.T + np.outer(step, step) / bend
