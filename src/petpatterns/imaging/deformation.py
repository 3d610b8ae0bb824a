"""A smooth warp of an atlas on to a brain of any contrast, by demons.

The atlas is a sum of tissue maps whose levels are fitted to the image. Brightness is compared only locally,
so neither a bias field nor a disease's pattern pulls the warp.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from petpatterns.core.image import Array, Image, dilated, smoothed
from petpatterns.core.interpolation import interpolated

_STEP_VOXELS, _DAMPING, _MOMENTUM = 2.0, 0.02, 0.5
_FLUID_VOXELS = np.full(3, 3.0)  # the FWHM that smooths each step
_NEAR_FOLDING = 0.1
_FLAT = 0.3  # of the mean local variance, which keeps noise from counting as contrast where there is none


class Stage(NamedTuple):
    voxel_mm: float
    iterations: int
    elastic_mm: float  # the FWHM that smooths the sum of the steps
    window_mm: float  # within which brightness is compared


@dataclass(frozen=True)
class Target:
    """The atlas at one stage."""

    stage: Stage
    inside: Image  # from 0 to 1: where the images are compared
    tissues: Array  # maps × x × y × z

    @classmethod
    def of(cls, stage: Stage, inside: Image, tissues: Sequence[Array], fwhm_mm: float) -> "Target":
        """The tissues are on the grid of `inside`, and get the blur of an image of this resolution."""
        grid, blur = Image.spanning(inside.corners(), stage.voxel_mm), np.hypot(fwhm_mm, stage.voxel_mm)
        maps = [inside.with_data(tissue).smoothed(blur).on(grid).data for tissue in tissues]
        return cls(stage, inside.smoothed(stage.voxel_mm).on(grid), np.array(maps))


@dataclass(frozen=True)
class Deformation:
    shifts: list[Image]  # along each axis, in mm, from the atlas's points to the image's
    fit: float  # the correlation of their local contrast

    def points(self, grid: Image) -> Array:
        return grid.points() + np.array([shift.on(grid).data.ravel() for shift in self.shifts]).T


def deform(targets: Sequence[Target], image: Image, seen: Image) -> Deformation:
    """The image lies on an upright grid in the atlas's space, and has values where it is `seen`."""
    shifts = [image.with_data(np.zeros_like(image.data))] * 3
    for target in targets:
        grid, mm = target.inside, target.stage.voxel_mm
        known = seen.smoothed(mm).on(grid).data
        source = image.smoothed(mm).on(grid).data / np.maximum(known, 0.5)
        field = np.array([shift.on(grid).data for shift in shifts]) / mm
        field, fit = _stage(target, source, known, field)
        while _least_jacobian(field, grid.data > 0.5) < _NEAR_FOLDING:
            field = smoothed(field, _FLUID_VOXELS)
        shifts = [grid.with_data(along * mm) for along in field]
    return Deformation(shifts, fit)


def _stage(target: Target, source: Array, known: Array, field: Array) -> tuple[Array, float]:
    stage, weight = target.stage, target.inside.data * known**8
    near = dilated(weight > 0.01, 1)
    places, window = (
        np.indices(source.shape, np.float32)[:, near],
        np.full(3, stage.window_mm / stage.voxel_mm),
    )
    share = smoothed(weight, window) + 1e-3

    def local(values: Array) -> Array:
        return smoothed(values * weight, window) / share

    def contrast(detail: Array) -> Array:
        variance = local(detail**2)
        return detail / np.sqrt(variance + _FLAT * variance[near].mean() + 1e-30)

    source = contrast(source - local(source))
    tissues, warped = target.tissues - local(target.tissues), np.zeros_like(source)
    design = tissues[:, near]
    gram = ((design * weight[near]) @ design.T).astype(float)
    inverse = np.linalg.inv(gram + 1e-5 * np.trace(gram) / len(gram) * np.eye(len(gram)) + 1e-30).astype(
        np.float32
    )
    step = np.zeros_like(field)
    for iteration in range(stage.iterations + 1):
        warped[near] = interpolated(source, places + field[:, near])
        if iteration % 5 == 0:
            model = contrast(np.tensordot(inverse @ (design @ (warped * weight)[near]), tissues, 1)) * near
        if iteration == stage.iterations:
            break
        misfit, slopes = model - warped, np.array(np.gradient((model + warped) / 2))
        push = slopes * (
            misfit * weight / ((slopes**2).sum(axis=0) + (misfit / _STEP_VOXELS) ** 2 + _DAMPING)
        )
        step = _MOMENTUM * step + smoothed(push, _FLUID_VOXELS)
        field = smoothed(field + step, np.full(3, stage.elastic_mm / stage.voxel_mm))
    first, second = model[weight > 0.5], warped[weight > 0.5]
    return field, float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-30))


def _least_jacobian(field: Array, inside: Array) -> float:
    x, y, z = (
        np.array(np.gradient(along))[:, inside].T + unit for along, unit in zip(field, np.eye(3), strict=True)
    )
    return float((x * np.cross(y, z)).sum(axis=1).min())
