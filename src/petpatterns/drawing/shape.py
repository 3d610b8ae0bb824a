"""A region of the template, on which a row of voxels becomes a volume and has a direction."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from petpatterns.core.image import Array
from petpatterns.core.template import Template
from petpatterns.drawing.wording import listed

_MARGIN = 2  # voxels, in which a smoothed outline can close
_ENDS = (("medially", "laterally"), ("posteriorly", "anteriorly"), ("ventrally", "dorsally"))
_LEAST_CORRELATION = 0.3


@dataclass(frozen=True)
class Shape:
    mask: Array  # x lateral, y anterior, z dorsal, cropped to the region
    spacing: float
    corner: tuple[int, ...]  # the template's index of the first voxel

    @classmethod
    def of(cls, template: Template, region: str) -> "Shape":
        mask = template.masks[region]
        (box,) = ndimage.find_objects(mask.astype(np.uint8))
        corner = tuple(int(extent.start) - _MARGIN for extent in box)
        return cls(np.pad(mask[box], _MARGIN), float(template.affine[0, 0]), corner)

    @property
    def size_mm(self) -> Array:
        return np.array(self.mask.shape) * self.spacing

    def volume(self, values: Array, outside: float) -> Array:
        volume = np.full(values.shape[:-1] + self.mask.shape, outside, np.float32)
        volume[..., self.mask] = values
        return volume

    def gradient(self, values: Array) -> str:
        """Where the values are clearly higher, such as 'dorsally'. Empty if none."""
        positions = np.argwhere(self.mask).T.astype(float)
        positions -= positions.mean(axis=1, keepdims=True)
        centred = values - values.mean()
        sizes = np.linalg.norm(positions, axis=1) * np.linalg.norm(centred)
        r = positions @ centred / np.where(sizes > 0, sizes, 1)
        # The regions lie obliquely, so a gradient along one axis shows weakly along the others.
        least = max(_LEAST_CORRELATION, 0.8 * np.abs(r).max())
        return listed(_ENDS[k][int(r[k] > 0)] for k in np.argsort(-np.abs(r))[:2] if abs(r[k]) >= least)


@dataclass(frozen=True)
class Part:
    """One block of an analysis's row."""

    name: str
    region: str
    shape: Shape
    start: int
    stop: int

    def of(self, rows: Array) -> Array:
        return rows[..., self.start : self.stop]
