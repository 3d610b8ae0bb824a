"""An image with its grid.

Points are rows of (x, y, z) in RAS millimetres. A transform is a 4 × 4 matrix from output points to
input points: the one that brings a PET scan to its T1 takes T1 points to PET points.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, ndimage

Array: TypeAlias = NDArray[Any]

HEMISPHERES = ("left", "right")
FWHM_PER_SIGMA = 2.354820


def transformed(transform: Array, points: Array) -> Array:
    return (transform[:3, :3] @ np.asarray(points, float).T).T + transform[:3, 3]


def translation(offset: Array) -> Array:
    transform = np.eye(4)
    transform[:3, 3] = offset
    return transform


def rotation(degrees: Array, centre: Array) -> Array:
    """A turn about the centre. The vector's direction is the axis, and its length the angle."""
    transform = np.eye(4)
    transform[:3, :3] = linalg.expm(np.cross(np.eye(3), np.radians(degrees)))
    return translation(centre) @ transform @ translation(-centre)


@dataclass(frozen=True)
class Image:
    data: Array
    affine: Array  # voxel indices to points

    @classmethod
    def spanning(cls, points: Array, spacing: float, margin_mm: float = 0.0) -> "Image":
        """An empty RAS grid around the points, with voxel centres on multiples of the spacing."""
        low = np.floor((points.min(axis=0) - margin_mm) / spacing)
        high = np.ceil((points.max(axis=0) + margin_mm) / spacing)
        affine = np.diag([spacing] * 3 + [1.0]) @ translation(low)
        return cls(np.zeros((high - low + 1).astype(int), np.float32), affine)

    @property
    def spacing(self) -> Array:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.affine))) / 1000

    def with_data(self, values: Array) -> "Image":
        return Image(values.reshape(self.data.shape), self.affine)

    def moved(self, transform: Array) -> "Image":
        """This image seen through a transform. Only the grid changes; nothing is interpolated."""
        return Image(self.data, np.linalg.solve(transform, self.affine))

    def points(self, mask: Array | None = None) -> Array:
        """Voxel centres in C order: all, or those in the mask."""
        flat = np.arange(self.data.size) if mask is None else np.flatnonzero(mask)
        return transformed(self.affine, np.array(np.unravel_index(flat, self.data.shape)).T)

    def indices(self, points: Array) -> Array:
        """Where points lie in the grid, in voxels."""
        return transformed(np.linalg.inv(self.affine), points)

    def corners(self) -> Array:
        return transformed(self.affine, np.array(list(np.ndindex(2, 2, 2))) * (np.array(self.data.shape) - 1))

    def at(self, points: Array, order: int = 1, outside: float = 0.0) -> Array:
        """Values at points, linear or (order 0) nearest."""
        return ndimage.map_coordinates(
            self.data, self.indices(points).T, order=order, mode="grid-constant", cval=outside
        )

    def on(self, grid: "Image", order: int = 1) -> "Image":
        """This image resampled on another's grid."""
        matrix = np.linalg.solve(self.affine, grid.affine).round(9)  # or an edge voxel may fall just outside
        corner = matrix[:3, 3].astype(int)
        within = (corner >= 0) & (corner + grid.data.shape <= self.data.shape)
        if within.all() and (matrix == translation(corner)).all():  # a part of this very grid
            return self.cropped(corner, corner + grid.data.shape)
        data = ndimage.affine_transform(self.data, matrix, output_shape=grid.data.shape, order=order)
        return Image(data, grid.affine)

    def cropped(self, low: Array, high: Array) -> "Image":
        """The voxels from index `low` up to `high`, as far as they exist. Never empty."""
        low = np.clip(low, 0, np.array(self.data.shape) - 1).astype(int)
        high = np.clip(high, low + 1, self.data.shape).astype(int)
        return Image(self.data[tuple(map(slice, low, high))], self.affine @ translation(low))

    def around(self, points: Array, margin_mm: float = 0.0) -> "Image":
        indices = self.indices(points)
        margin = margin_mm / self.spacing
        return self.cropped(np.floor(indices.min(axis=0) - margin), np.ceil(indices.max(axis=0) + margin) + 1)

    def trimmed(self, mask: Array, margin_mm: float = 0.0) -> "Image":
        """Cropped to a mask's bounding box."""
        spans = [np.flatnonzero(mask.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
        corners = np.array([[span[0] for span in spans], [span[-1] for span in spans]])
        return self.around(transformed(self.affine, corners), margin_mm)

    def smoothed(self, fwhm_mm: float) -> "Image":
        data = self.data.astype(np.float32, copy=False)
        sigma = fwhm_mm / FWHM_PER_SIGMA / self.spacing
        return Image(ndimage.gaussian_filter(data, sigma, truncate=3.0, mode="nearest"), self.affine)

    def binned(self, spacing_mm: float) -> "Image":
        """Whole voxels averaged into blocks of about this size."""
        factors = np.clip(np.round(spacing_mm / self.spacing), 1, self.data.shape).astype(int)
        data = self.data
        # Strided sums, the slowest axis first, are several times faster than a reshaped mean.
        for axis in np.argsort(np.abs(data.strides))[::-1]:
            step, rows = factors[axis], np.moveaxis(data, axis, 0)
            end = len(rows) // step * step
            total = rows[0:end:step].astype(np.float32, order="K")
            for offset in range(1, step):
                total += rows[offset:end:step]
            data = np.moveaxis(total, 0, axis)
        affine = self.affine @ translation((factors - 1) / 2) @ np.diag([*factors, 1])
        return Image(data / np.float32(factors.prod()), affine)
