"""A small picture of a scan and its T1 under the labels, to judge a registration by eye."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image as Picture
from PIL import ImageDraw, ImageFont
from scipy import ndimage

from petpatterns.core.image import Array, Image
from petpatterns.core.regions import Region
from petpatterns.drawing.projection import stretching

_SIZE_MM = 200
_DOUBLING = stretching(_SIZE_MM // 2, 2)
_SHOWN_MM = 18  # around the brain: the scalp, but no face
_BRAIN, _REFERENCE, _TARGET = (0, 158, 115), (86, 180, 233), (230, 159, 0)


def overlay(
    scan: Callable[[Array], Array],
    t1: Image,
    labels: Image,
    putamen: Array,
    targets: dict[str, Region],
    reference: Region | None,
) -> bytes:
    """WebP: the scan's axial, coronal and sagittal slices through the putamen, then the T1's axial one."""
    middle = labels.corners().mean(axis=0)
    target_labels = [label for region in targets.values() for label in region.both]
    panels = [(scan, 0, 1, "LR"), (scan, 0, 2, "LR"), (scan, 1, 2, "PA"), (t1.at, 0, 1, "LR")]

    picture = Picture.new("RGB", (_SIZE_MM * len(panels), _SIZE_MM))
    for index, (values_at, across, up, ends) in enumerate(panels):
        points = np.tile(putamen, (_SIZE_MM**2, 1))
        rows, columns = np.indices((_SIZE_MM, _SIZE_MM)).reshape(2, -1) - _SIZE_MM / 2
        points[:, across], points[:, up] = middle[across] + columns, middle[up] - rows
        half = (np.eye(3)[across] - np.eye(3)[up]) / 2
        found = labels.at(points, order=0).reshape(_SIZE_MM, _SIZE_MM)
        # No scan is finer than 2 mm at this size, and placing its points is most of the work.
        coarse = values_at(points.reshape(*found.shape, 3)[::2, ::2].reshape(-1, 3) + half)
        values = _DOUBLING @ coarse.reshape(_SIZE_MM // 2, -1) @ _DOUBLING.T
        brain = ndimage.binary_fill_holes(ndimage.binary_closing(found > 0, iterations=3))
        values *= (ndimage.distance_transform_edt(~brain[::2, ::2], 2) < _SHOWN_MM).repeat(2, 0).repeat(2, 1)
        brightest = 1.1 * np.quantile(values[brain], 0.997) if brain.any() else 0
        grey = 255 * (values / (brightest or 1)).clip(0, 1) ** 0.85
        pixels = np.repeat(grey[..., None], 3, axis=2).astype(np.uint8)
        pixels[_outline(brain)] = _BRAIN
        pixels[_outline(np.isin(found, reference.both if reference else ()))] = _REFERENCE
        pixels[_outline(np.isin(found, target_labels))] = _TARGET
        picture.paste(Picture.fromarray(pixels), (index * _SIZE_MM, 0))
        for letter, x in zip(ends, (3, _SIZE_MM - 14), strict=True):
            ImageDraw.Draw(picture).text(
                (index * _SIZE_MM + x, 3), letter, "white", ImageFont.load_default(15)
            )
    buffer = io.BytesIO()
    picture.save(buffer, "webp", quality=45, method=1)
    return buffer.getvalue()


def _outline(mask: Array) -> Array:
    return ndimage.binary_dilation(mask) & ~mask
