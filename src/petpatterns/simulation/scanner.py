"""What a scanner does to painted tracer: head pose, motion, blur and noise."""

from dataclasses import dataclass

import numpy as np

from petpatterns.core.image import Array, Image, rotation, transformed, translation

FRAME_SECONDS = np.array([60] * 4 + [120] * 3 + [300] * 8 + [600])  # as in both papers
_REFERENCE_BQ_ML = 5000


@dataclass(frozen=True)
class Scanner:
    voxel_mm: float = 2.0
    fwhm_mm: float = 2.5
    noise: float = 0.2  # SD in a 2 mm voxel of reference tissue, over 30 minutes
    dynamic: bool = False
    shape: tuple[int, int, int] | None = None  # by default, just the head
    turn_degrees: float = 15
    motion_mm: float = 1.0  # the SD of the head's drift over a dynamic scan


@dataclass(frozen=True)
class Acquisition:
    image: Image
    sidecar: dict[str, object]
    poses: list[Array]  # for each frame, from T1 points to PET points

    @property
    def transform(self) -> Array:
        return self.poses[-1]


def acquire(background: Image, binding: Image, scanner: Scanner, rng: np.random.Generator) -> Acquisition:
    """A scan whose mean from 30 to 60 minutes is the painted image, up to 100 mm from the T1's origin."""
    centre = background.points(binding.data != 0).mean(axis=0)
    if np.count_nonzero(binding.data) * binding.voxel_ml < 50:  # the striatum lies in front of the middle
        centre += np.array([0, -18, 0])
    else:
        centre = background.points(background.data > 0.5).mean(axis=0)
    axis, direction = (vector / np.linalg.norm(vector) for vector in rng.normal(size=(2, 3)))
    pose = translation(direction * rng.uniform(50, 100)) @ rotation(
        axis * scanner.turn_degrees * rng.uniform(0.3, 1), centre
    )
    shape = np.array(scanner.shape or np.array([200, 236, 190]) // scanner.voxel_mm, int)
    corner = transformed(pose, centre) + rng.normal(0, 2, 3) - scanner.voxel_mm * shape / 2
    grid = Image(np.zeros(shape, np.float32), translation(corner) @ np.diag([scanner.voxel_mm] * 3 + [1]))

    seconds = FRAME_SECONDS if scanner.dynamic else np.array([1800])
    starts = 3600 - seconds[::-1].cumsum()[::-1]
    reference, specific = _curves(starts / 60, seconds / 60)
    steps = rng.normal(0, scanner.motion_mm, (len(seconds), 2, 3)) * np.sqrt(seconds / 3600)[:, None, None]
    drift = steps.cumsum(axis=0) - steps.sum(axis=0)
    poses = [pose @ translation(shift) @ rotation(turn / 2, centre) for turn, shift in drift]
    blur = np.hypot(scanner.fwhm_mm, 0.68 * scanner.voxel_mm)  # a voxel averages over its width
    frames = np.empty((*shape, len(seconds)), np.float32, order="F")
    for frame, now in enumerate(poses):
        painted = background.with_data(reference[frame] * background.data + specific[frame] * binding.data)
        painted = painted.trimmed(background.data > 0, 2 * blur).smoothed(blur)
        clean = painted.moved(np.linalg.inv(now)).on(grid).data
        counts = seconds[frame] / 1800 * 0.5 ** ((starts[frame] + seconds[frame] / 2 - 2700) / 1222)
        frames[..., frame] = _REFERENCE_BQ_ML * (clean + _noise(grid, clean, counts, scanner, rng))
    sidecar = {
        "TracerRadionuclide": "C11",
        "Units": "Bq/mL",
        "InjectionStart": 0,
        "ImageDecayCorrected": True,
        "FrameTimesStart": starts.tolist(),
        "FrameDuration": seconds.tolist(),
    }
    return Acquisition(Image(frames if scanner.dynamic else frames[..., 0], grid.affine), sidecar, poses)


def _noise(grid: Image, clean: Array, counts: float, scanner: Scanner, rng: np.random.Generator) -> Array:
    white = grid.with_data(rng.standard_normal(clean.shape, np.float32))
    # Reconstruction correlates neighbouring voxels, the more so the poorer the resolution.
    field = white.smoothed(scanner.fwhm_mm / 2).data
    spread = scanner.noise * (2 / max(scanner.voxel_mm, scanner.fwhm_mm / 2)) ** 1.5 / field.std()
    return field * np.sqrt((clean + 0.02) / np.float32(counts)) * np.float32(spread)


def _curves(starts: Array, lengths: Array) -> tuple[Array, Array]:
    """Each frame's reference activity and specific binding, both averaging 1 from 30 to 60 minutes."""
    minutes = np.arange(0.05, 60, 0.1)
    reference = (1 - np.exp(-minutes / 1.2)) * (np.exp(-minutes / 12) + 0.5 * np.exp(-minutes / 110))
    curves = np.array(
        [reference, np.convolve(reference, np.exp(-0.09 * minutes))[: len(minutes)]], np.float32
    )
    curves /= curves[:, minutes > 30].mean(axis=1, keepdims=True)
    frames = [
        curves[:, (minutes > start) & (minutes < start + length)]
        for start, length in zip(starts, lengths, strict=True)
    ]
    reference_means, specific_means = np.array([frame.mean(axis=1) for frame in frames]).T
    return reference_means, specific_means
