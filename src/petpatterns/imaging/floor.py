"""What a scan would show in the striatum if nothing bound there.

That is not the reference region's mean: blur mixes white matter and fluid into the striatum, and into the
thin reference cortex still more. So both places are fitted as blurred labels, each with a level of its own,
and the striatum is given the reference's unblurred level.
"""

from collections.abc import Callable, Sequence

import numpy as np

from petpatterns.core.image import Array, Image, smoothed
from petpatterns.imaging.head_model import HeadModel
from petpatterns.imaging.resolution import MARGIN_MM, StriatalFit, fit_levels, label_shares, observed

_UNBLURRED = (0.9, 1.6)  # the reference's level, over its blurred mean


def floor_image(
    model: HeadModel,
    striatum: StriatalFit,
    scan_at: Callable[[Array], Array],
    reference: Sequence[int],
    smoothing_mm: float,
) -> Image:
    """As a ratio to the reference's mean. `scan_at` gives NaN outside the field of view."""
    points = model.atlas.points(reference)[::7]
    mean, around = np.nanmean(scan_at(points)), Image.spanning(points, 3.5, MARGIN_MM)
    cortex = smoothed(label_shares(model, around, [reference]), striatum.fwhm_mm / around.spacing)
    values, inner = observed(around, scan_at)
    unblurred = fit_levels(cortex, values, inner & (cortex[0] > 0.01))[0][0]
    levels = (striatum.levels / mean).astype(np.float32)
    levels[:4], levels[-8:] = np.clip(unblurred / mean, *_UNBLURRED), 0
    floor = np.tensordot(levels, striatum.maps, 1)
    return striatum.grid.with_data(floor).smoothed(np.hypot(striatum.fwhm_mm, smoothing_mm))
