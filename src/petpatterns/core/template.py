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
        return {"template_regions": names, "template_masks": masks, "template_affine": self.affine}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Template":
        masks = dict(zip(arrays["template_regions"].tolist(), arrays["template_masks"], strict=True))
        return cls(masks, arrays["template_affine"])
