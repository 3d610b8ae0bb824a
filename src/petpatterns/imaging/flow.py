"""A smooth warp of an image on to compartments whose levels are free."""

from collections.abc import Sequence

import numpy as np

from petpatterns.core.image import Array, Image
from petpatterns.imaging.mixture import Compartments

_DAMPING = 0.2  # of the mean squared slope, so that nothing moves where there is no edge


def flow(
    image: Image, model: Compartments, shifts: Array, windows_mm: Sequence[float], inside: Array | None = None
) -> tuple[Array, float]:
    """Better shifts (voxels × 3) from the image's voxels to the model, and the correlation that they reach.

    Each step is least squares within a window of the next size (Lucas and Kanade), over the voxels `inside`.
    Demons would follow noise as readily as a faint edge.
    """
    chosen = slice(None) if inside is None else inside
    points, values = image.points()[chosen], image.data.ravel()[chosen]

    def smooth(field: Array, fwhm_mm: float) -> Array:
        whole = np.zeros(image.data.size, np.float32)
        whole[chosen if len(field) < len(whole) else slice(None)] = field
        return image.with_data(whole).smoothed(fwhm_mm).data.ravel()

    for window_mm in windows_mm:
        design, gradients = model.at(points + shifts[chosen])
        levels = np.linalg.lstsq(design.T @ design, design.T @ values)[0]
        residuals = values - design @ levels
        slopes = (gradients.reshape(-1, len(levels)) @ levels).reshape(-1, 3)
        energy = smooth((slopes**2).sum(axis=1), window_mm)
        energy += _DAMPING * energy[chosen].mean() + 1e-12
        steps = (
            np.column_stack([smooth(residuals * slope, window_mm) for slope in slopes.T]) / energy[:, None]
        )
        elasticity_mm = 1.5 * image.spacing.min()
        shifts = np.column_stack([smooth(shift, elasticity_mm) for shift in (shifts + 2 * steps).T])
    return shifts, float(np.sqrt(max(1 - residuals.var() / (values.var() + 1e-12), 0)))
