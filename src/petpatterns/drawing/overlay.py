"""A small picture of a scan and its T1 under the labels, to judge a registration by eye."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image as Picture
from PIL import ImageDraw, ImageFont
from scipy import ndimage

from petpatterns.core.image import Array, Image, dilated, outline
from petpatterns.core.regions import Region
from petpatterns.drawing.colours import BRAIN, GREYS, OWN_TARGET, REFERENCE, TARGETS, coloured, rgb, t1_greys
from petpatterns.drawing.projection import stretching

_SIZE_MM = 200
_DOUBLING = stretching(_SIZE_MM // 2, 2)
_MOST_OUTLINED = 0.35  # of a slice: the whole brain's grey matter would hide the scan
_SHOWN_MM = 18  # around the brain: the scalp, but no face
_FONT = ImageFont.load_default(15)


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
    panels = [(scan, 0, 1, "LR"), (scan, 0, 2, "LR"), (scan, 1, 2, "PA"), (t1.at, 0, 1, "LR")]

    picture = Picture.new("RGB", (_SIZE_MM * len(panels), _SIZE_MM))
    for index, (values_at, across, up, ends) in enumerate(panels):
        points = _plane(putamen, middle, across, up)
        half = (np.eye(3)[across] - np.eye(3)[up]) / 2
        found = labels.at(points, order=0).reshape(_SIZE_MM, _SIZE_MM)
        # No scan is finer than 2 mm at this size, and placing its points is most of the work.
        coarse = values_at(points.reshape(*found.shape, 3)[::2, ::2].reshape(-1, 3) + half)
        values = _DOUBLING @ coarse.reshape(_SIZE_MM // 2, -1) @ _DOUBLING.T
        brain = ndimage.binary_fill_holes(~dilated(~dilated(found > 0, 3), 3))
        values *= (ndimage.distance_transform_edt(~brain[::2, ::2], 2) < _SHOWN_MM).repeat(2, 0).repeat(2, 1)
        brightest = 1.1 * np.quantile(values[brain], 0.997) if brain.any() else 0
        pixels = _greys(values, brightest) if values_at is scan else coloured(t1_greys(values, brain), GREYS)
        pixels[outline(brain)] = rgb(BRAIN)
        in_reference = np.isin(found, reference.both if reference else ())
        if in_reference.sum() < _MOST_OUTLINED * brain.sum():
            pixels[outline(in_reference)] = rgb(REFERENCE)
        for name, region in reversed(targets.items()):
            pixels[outline(np.isin(found, region.both))] = rgb(TARGETS.get(name, OWN_TARGET))
        _paste(picture, pixels, (index * _SIZE_MM, 0), ends)
    return _webp(picture)


def with_brain_row(first_row: bytes, warped: Image, grey: Image) -> bytes:
    """Below the first row: the scan in the atlas's space, under the outline of the atlas's grey matter."""
    above, centre = Picture.open(io.BytesIO(first_row)), warped.corners().mean(axis=0)
    picture = Picture.new("RGB", (above.width, 2 * _SIZE_MM))
    picture.paste(above)
    brightest = 1.1 * np.quantile(warped.data[grey.data > 0.5], 0.997)
    planes = (
        (0, 1, "LR", (0, 0, -5)),
        (0, 2, "LR", (0, -30, 0)),
        (1, 2, "PA", (8, 0, 0)),
        (0, 1, "LR", (0, 0, 30)),
    )
    for index, (across, up, ends, offset) in enumerate(planes):
        points = _plane(centre + offset, centre, across, up)
        values, inside = (image.at(points).reshape(_SIZE_MM, _SIZE_MM) for image in (warped, grey))
        pixels = _greys(values, brightest)
        pixels[outline(ndimage.gaussian_filter(inside, 2.5) > 0.4)] = rgb(BRAIN)
        _paste(picture, pixels, (index * _SIZE_MM, _SIZE_MM), ends)
    return _webp(picture)


def _plane(through: Array, middle: Array, across: int, up: int) -> Array:
    points = np.tile(through, (_SIZE_MM**2, 1))
    rows, columns = np.indices((_SIZE_MM, _SIZE_MM)).reshape(2, -1) - _SIZE_MM / 2
    points[:, across], points[:, up] = middle[across] + columns, middle[up] - rows
    return points


def _greys(values: Array, brightest: float) -> Array:
    grey = 255 * (values / (brightest or 1)).clip(0, 1) ** 0.85
    return np.repeat(grey[..., None], 3, axis=2).astype(np.uint8)


def _paste(picture: Picture.Image, pixels: Array, corner: tuple[int, int], ends: str) -> None:
    picture.paste(Picture.fromarray(pixels), corner)
    for letter, x in zip(ends, (3, _SIZE_MM - 14), strict=True):
        ImageDraw.Draw(picture).text((corner[0] + x, corner[1] + 3), letter, "white", _FONT)


def _webp(picture: Picture.Image) -> bytes:
    picture.save(buffer := io.BytesIO(), "webp", quality=45, method=1)
    return buffer.getvalue()
