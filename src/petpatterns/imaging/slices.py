"""Axial slices of a whole brain through the striatum, for a person's page."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from petpatterns.core.image import Array
from petpatterns.core.regions import Region
from petpatterns.imaging.head_model import HeadModel

_LEVELS_MM = (-10, -5, 0, 5, 11)  # above the striatum's centre
_PIXEL_MM = 1.5
_MOST_LABELS = 40  # the whole brain or cortex is not outlined
_SIZE_MM = (159, 192)


def axial_slices(
    model: HeadModel, scan_at: Callable[[Array], Array], reference: Region | None
) -> dict[str, Array]:
    """Slices × rows × columns, anterior up: the scan over its reference's mean, and the regions' shares."""
    across, forward = (np.arange(-size / 2, size / 2, _PIXEL_MM) for size in _SIZE_MM)
    z, y, x = np.meshgrid(_LEVELS_MM, -forward, across, indexing="ij")
    points = np.column_stack([x.ravel(), y.ravel(), z.ravel()])
    points += [*model.centre[:2], model.striatal_centre[2]]
    near = model.distance.at(points, outside=99) < 10  # no face
    values = np.zeros(len(points), np.float32)
    values[near] = np.nan_to_num(scan_at(points[near]))
    if reference:
        values /= np.nanmean(scan_at(model.atlas.points(reference.both)[::7]))
    regions = model.striatum | (
        {"reference": reference} if reference and len(reference.both) < _MOST_LABELS else {}
    )
    shares = {
        name: model.atlas.mask(region.both, 8)
        .smoothed(2.0 if name in model.striatum else 7.0)
        .at(points)
        .reshape(x.shape)
        for name, region in regions.items()
    }
    return {"scan": ndimage.gaussian_filter(values.reshape(x.shape), (0, 0.7, 0.7)), **shares}
