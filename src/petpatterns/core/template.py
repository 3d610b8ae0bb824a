"""The common space in which voxels are compared."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from petpatterns.core.image import Array, Image

STRIATUM = ("putamen", "caudate")


@dataclass(frozen=True)
class Template:
    """A right hemisphere's regions on one RAS grid: x is lateral, y anterior and z dorsal."""

    masks: dict[str, Array]  # putamen, caudate, then the study's own regions, which may overlap them
    affine: Array
    shapes: dict[str, Array] | None = None  # the whole regions, if `masks` are only what every scan covers

    def whole(self) -> "Template":
        return Template(self.shapes or self.masks, self.affine)

    def within(self, covered: Mapping[str, Array]) -> "Template":
        """Only those of each region's voxels that are marked."""
        masks = {name: mask.copy() for name, mask in self.masks.items()}
        for name, mask in masks.items():
            mask[self.masks[name]] = covered[name]
        return Template(masks, self.affine, self.whole().masks)

    def labels(self) -> Image:
        """1 putamen, 2 caudate, further regions after them."""
        masks = list(self.masks.values())
        return Image(np.select(masks, list(range(1, len(masks) + 1))).astype(np.uint8), self.affine)

    def image(self, values: dict[str, Array]) -> Image:
        """Regions' voxel values as one image. Values shaped (k, voxels) give k volumes."""
        volumes = next(iter(values.values())).shape[:-1]
        data = np.zeros(self.masks["putamen"].shape + volumes, np.float32)
        for region in reversed(values):
            data[self.masks[region]] = values[region].T
        return Image(data, self.affine)

    def arrays(self) -> dict[str, Array]:
        names, masks = np.array(list(self.masks)), np.array(list(self.masks.values()))
        shapes = {"template_shapes": np.array(list(self.shapes.values()))} if self.shapes else {}
        return {"template_regions": names, "template_masks": masks, "template_affine": self.affine, **shapes}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Template":
        masks, shapes = (
            dict(zip(arrays["template_regions"].tolist(), arrays[key], strict=True)) if key in arrays else {}
            for key in ("template_masks", "template_shapes")
        )
        return cls(masks, arrays["template_affine"], shapes or None)
