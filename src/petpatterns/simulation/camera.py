"""What a gamma camera does to painted tracer: attenuation, blur, counting noise and back-projection."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, sparse

from petpatterns.core.image import Array, Image, rotation, transformed, translation
from petpatterns.simulation.scanner import Acquisition

_ATTENUATION_PER_MM = 0.012
_VIEWS = 90
_WIDTH_MM = 280


@dataclass(frozen=True)
class Camera:
    """A SPECT camera. What differs between clinics is drawn anew for each scan, from these ranges."""

    voxel_mm: float = 3.9
    fwhm_mm: float = 8.0  # before the reconstruction's filter
    counts: tuple[float, float] = (1e6, 2.5e6)
    cutoff_per_cm: tuple[float, float] = (0.45, 0.65)  # of the Butterworth filter
    length_mm: tuple[float, float] = (130, 190)  # of the field of view, from top to bottom
    corrected_share: float = 0.6  # of scans that are corrected for attenuation
    tilt_degrees: tuple[float, float, float] = (10, 4, 5)  # SDs of the head's pitch, roll and yaw


def acquire_spect(background: Image, binding: Image, camera: Camera, rng: np.random.Generator) -> Acquisition:
    """A static scan by filtered back-projection, of a head that is tilted and cut off."""
    centre = background.points(binding.data != 0).mean(axis=0) + np.array([0, -18, 12])
    pose = translation(rng.uniform(-80, 80, 3)) @ rotation(rng.normal(0, camera.tilt_degrees), centre)
    size_mm = np.array([_WIDTH_MM, _WIDTH_MM, rng.uniform(*camera.length_mm)])
    shape = (size_mm / camera.voxel_mm).round().astype(int)
    corner = transformed(pose, centre) + rng.normal(0, 6, 3) - size_mm / 2
    grid = Image(np.zeros(shape, np.float32), translation(corner) @ np.diag([camera.voxel_mm] * 3 + [1]))

    def seen(values: Array, fwhm_mm: float) -> Array:
        return background.with_data(values).smoothed(fwhm_mm).moved(np.linalg.inv(pose)).on(grid).data

    activity = seen(background.data + binding.data, camera.fwhm_mm)
    attenuation = seen(background.data > 0, camera.voxel_mm) * _ATTENUATION_PER_MM * camera.voxel_mm
    views = [_turning(shape[0], angle) for angle in np.linspace(0, 2 * np.pi, _VIEWS, endpoint=False)]
    projections, survival = _project(activity, attenuation, views)
    counts = rng.poisson(projections * rng.uniform(*camera.counts) / projections.sum())
    image = _back_project(counts, views, rng.uniform(*camera.cutoff_per_cm) * camera.voxel_mm / 10)
    corrected = bool(rng.random() < camera.corrected_share)
    if corrected:  # Chang's method
        image /= survival
    sidecar = {"TracerRadionuclide": "I123", "Units": "counts", "AttenuationCorrected": corrected}
    return Acquisition(grid.with_data(image.clip(0).astype(np.float32)), sidecar, [pose])


def _turning(size: int, angle: float) -> sparse.csr_array:
    """The matrix that turns a flattened square slice about its centre, by linear interpolation."""
    middle = (size - 1) / 2
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    source = turn @ (np.indices((size, size)).reshape(2, -1) - middle) + middle
    corners = np.floor(source).astype(int) + np.array(list(np.ndindex(2, 2)))[..., None]
    weights = (1 - np.abs(corners - source)).prod(axis=1).astype(np.float32)
    inside = ((corners >= 0) & (corners < size)).all(axis=1)
    columns = corners[:, 0] * size + corners[:, 1]
    return sparse.csr_array((weights[inside], (inside.nonzero()[1], columns[inside])), (size**2, size**2))


def _turned(view: sparse.csr_array, volume: Array) -> Array:
    return (view @ volume.reshape(-1, volume.shape[2])).reshape(volume.shape)


def _project(activity: Array, attenuation: Array, views: list[sparse.csr_array]) -> tuple[Array, Array]:
    """The projections (views × bins × slices), and the share of each voxel's photons that leave the head."""
    projections, survival = [], np.zeros_like(activity)
    for view in views:
        along = _turned(view, attenuation)
        leaving = np.exp(along / 2 - along.cumsum(axis=1))
        projections.append((_turned(view, activity) * leaving).sum(axis=1))
        survival += 1 - _turned(view.T, 1 - leaving)
    return np.array(projections), survival / len(views)


def _back_project(counts: Array, views: list[sparse.csr_array], cutoff_per_voxel: float) -> Array:
    _, size, slices = counts.shape
    padded = (4 * size, 2 * slices)
    across, axial = fft.fftfreq(padded[0])[:, None], fft.rfftfreq(padded[1])
    butterworth = 1 / np.sqrt(1 + (np.hypot(across, axial) / cutoff_per_voxel) ** 10)
    filtered = fft.irfft2(fft.rfft2(counts, padded) * np.abs(across) * butterworth, padded)
    image = np.zeros((size, size, slices), np.float32)
    for view, profile in zip(views, filtered[:, :size, :slices].astype(np.float32), strict=True):
        image += _turned(view.T, np.repeat(profile[:, None], size, axis=1))
    return image * np.float32(np.pi / len(views))
