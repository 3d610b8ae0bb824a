"""The common space in which voxels are compared."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from petpatterns.core.errors import InputError
from petpatterns.core.image import Array, Image

STRIATUM = ("putamen", "caudate")


@dataclass(frozen=True)
class AtlasSpace:
    """Where the regions with no sides lie."""

    name: str
    scheme: str
    regions: tuple[str, ...]
    labels: Image  # the atlas's nearest grey label, on the grid of those regions


@dataclass(frozen=True)
class Template:
    """A right hemisphere's regions on one RAS grid: x is lateral, y anterior and z dorsal.

    After them come the regions that have no sides, on the atlas's grid.
    """

    masks: dict[str, Array]  # putamen, caudate, then the study's own regions, which may overlap them
    affine: Array
    shapes: dict[str, Array] | None = None  # the whole regions, if `masks` are only what every scan covers
    atlas: AtlasSpace | None = None

    def atlas_of(self, region: str) -> AtlasSpace | None:
        return self.atlas if self.atlas and region in self.atlas.regions else None

    def affine_of(self, region: str) -> Array:
        return atlas.labels.affine if (atlas := self.atlas_of(region)) else self.affine

    def whole(self) -> "Template":
        return Template(self.shapes or self.masks, self.affine, atlas=self.atlas)

    def hemisphere(self) -> "Template":
        """The whole regions that have sides."""
        return Template(
            {name: own for name, own in self.whole().masks.items() if not self.atlas_of(name)}, self.affine
        )

    def within(self, covered: Mapping[str, Array]) -> "Template":
        """Only those of each region's voxels that are marked."""
        masks = {name: mask.copy() for name, mask in self.masks.items()}
        for name, mask in masks.items():
            mask[self.masks[name]] = covered[name]
        return replace(self, masks=masks, shapes=self.whole().masks)

    def labels(self) -> Image:
        """1 putamen, 2 caudate, further regions with sides after them."""
        masks = [mask for name, mask in self.masks.items() if not self.atlas_of(name)]
        return Image(np.select(masks, list(range(1, len(masks) + 1))).astype(np.uint8), self.affine)

    def image(self, values: dict[str, Array]) -> Image:
        """Regions' voxel values as one image. Values shaped (k, voxels) give k volumes."""
        first = next(iter(values))
        if any(self.atlas_of(name) is not self.atlas_of(first) for name in values):
            raise InputError("Regions with sides and without lie in two spaces. Make an image of each.")
        data = np.zeros(self.masks[first].shape + values[first].shape[:-1], np.float32)
        for region in reversed(values):
            data[self.masks[region]] = values[region].T
        return Image(data, self.affine_of(first))

    def arrays(self) -> dict[str, Array]:
        arrays = {"template_affine": self.affine}
        for prefix, wanted in (("template", None), *([("space", self.atlas)] if self.atlas else [])):
            names = [name for name in self.masks if self.atlas_of(name) is wanted]
            arrays[f"{prefix}_regions"] = np.array(names, str)
            for key, masks in (("masks", self.masks), ("shapes", self.shapes)):
                arrays |= {f"{prefix}_{key}": np.array([masks[name] for name in names])} if masks else {}
        if atlas := self.atlas:
            names = [atlas.name, atlas.scheme]
            arrays |= {
                "space": np.array(names),
                "space_labels": atlas.labels.data,
                "space_affine": atlas.labels.affine,
            }
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Template":
        masks, shapes = (
            {
                name: mask
                for prefix in ("template", "space")
                if f"{prefix}_{key}" in arrays
                for name, mask in zip(
                    arrays[f"{prefix}_regions"].tolist(), arrays[f"{prefix}_{key}"], strict=True
                )
            }
            for key in ("masks", "shapes")
        )
        atlas = None
        if "space" in arrays:
            (name, scheme), labels = (
                arrays["space"].tolist(),
                Image(arrays["space_labels"], arrays["space_affine"]),
            )
            atlas = AtlasSpace(name, scheme, tuple(arrays["space_regions"].tolist()), labels)
        return cls(masks, arrays["template_affine"], shapes or None, atlas)
