"""SimpleITK's optimisers, on this package's images. Coordinates stay RAS throughout."""

from typing import Any

import numpy as np
import SimpleITK as sitk

from petpatterns.core.image import Array, Image

# One thread a worker, which also makes every sum, and so every result, repeatable.
sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
sitk.ProcessObject.SetGlobalWarningDisplay(False)


def _to_itk(image: Image, kind: Any = np.float32) -> Any:
    itk = sitk.GetImageFromArray(np.ascontiguousarray(image.data.T, kind))
    itk.SetSpacing(image.spacing.tolist())
    itk.SetOrigin(image.affine[:3, 3].tolist())
    itk.SetDirection((image.affine[:3, :3] / image.spacing).ravel().tolist())
    return itk


def demons(fixed: Image, moving: Image, levels: list[tuple[float, int]], stiffness_mm: float) -> Array:
    """Diffeomorphic demons between two images on one grid, at each (voxel size, iterations) in turn.

    Returns, for each voxel of the fixed image, the point in the moving one: voxels × 3.
    """
    field: Any = None
    for voxel_mm, iterations in levels:
        target, source = (_to_itk(image.binned(voxel_mm)) for image in (fixed, moving))
        method = sitk.DiffeomorphicDemonsRegistrationFilter()
        method.SetNumberOfIterations(iterations)
        method.SetMaximumRMSError(0)
        method.SetStandardDeviations(stiffness_mm / fixed.spacing.min())
        start = [] if field is None else [_resampled(field, target)]
        field = method.Execute(target, source, *start)
    shifts = sitk.GetArrayFromImage(_resampled(field, _to_itk(fixed)))
    return fixed.points() + shifts.transpose(2, 1, 0, 3).reshape(-1, 3)


def warped_labels(labels: Image, shifts: Image) -> Image:
    """Each voxel takes the label that lies its shift away. `shifts` is x × y × z × 3, on any grid."""
    field = sitk.GetImageFromArray(
        np.ascontiguousarray(shifts.data.transpose(2, 1, 0, 3), float), isVector=True
    )
    field.CopyInformation(_to_itk(Image(shifts.data[..., 0], shifts.affine)))
    transform = sitk.DisplacementFieldTransform(field)
    warped = sitk.Resample(_to_itk(labels, np.uint16), transform, sitk.sitkNearestNeighbor)
    return labels.with_data(sitk.GetArrayFromImage(warped).T)


def _resampled(field: Any, grid: Any) -> Any:
    return sitk.Resample(field, grid, useNearestNeighborExtrapolator=True)
