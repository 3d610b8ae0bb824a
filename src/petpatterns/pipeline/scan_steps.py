"""The cached steps that read a scan: its parametric image, and that image's voxels in the template."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from petpatterns.core.errors import InputError
from petpatterns.core.image import Array, Image
from petpatterns.core.regions import Region, striatal_labels
from petpatterns.core.template import Template
from petpatterns.core.timing import FrameTiming
from petpatterns.core.tracer import Tracer
from petpatterns.drawing.overlay import overlay
from petpatterns.imaging.alignment import to_atlas, to_mri
from petpatterns.imaging.anatomy import Anatomy, putamen_halves
from petpatterns.imaging.parametric import parametric_image
from petpatterns.imaging.quality import noise
from petpatterns.imaging.registration import with_outline
from petpatterns.io.dicom import convert, read_series
from petpatterns.io.images import ImageFile, read_written, write_image
from petpatterns.io.stored import read_arrays, write_arrays, write_json
from petpatterns.io.transforms import write_transform
from petpatterns.pipeline.anatomy_steps import head_model, naming, read_anatomy, write_measures
from petpatterns.pipeline.frames import Frames


def converted(folder: Path, file: ImageFile) -> None:
    series = read_series(file.path)
    convert(series, folder / "image.nii.gz")
    write_json(folder / "image.json", series.sidecar)


def parametric(
    folder: Path,
    file: ImageFile,
    timing: FrameTiming | None,
    tracer: Tracer,
    anatomy_folder: Path,
    targets: dict[str, Region],
    reference: Region | None,
    has_mri: bool,
    aligned: bool,
) -> None:
    model, frames = (
        head_model(anatomy_folder, targets["putamen"], targets["caudate"]),
        Frames(file, timing, tracer),
    )
    anatomy = model.atlas
    if not any(np.ptp(frame.data) for frame in frames.binned):
        raise InputError.at(file.path, "the image is blank", "Convert or reconstruct it again")
    mean, moves, motion_mm = frames.realigned()
    regions = _region_points(anatomy, targets)
    in_view = frames.in_view(parametric=tracer.measure.given)
    outlined = with_outline(mean, in_view) if tracer.measure.given else mean
    with naming(file.path):
        alignment = (to_mri if has_mri else to_atlas)(model, outlined, aligned)
    transform, bend = alignment.transform, alignment.bend or (lambda points: points)
    mean, in_view = mean.moved(transform), in_view.moved(transform)
    write_transform(folder / "xfm.txt", transform)
    middle = regions["putamen"][1].mean(axis=0)
    picture = overlay(
        lambda points: mean.at(bend(points)), anatomy.t1, anatomy.labels, middle, targets, reference
    )
    (folder / "overlay.webp").write_bytes(picture)

    def seen(points: Array) -> Array:
        return in_view.at(bend(points), order=0)

    reference_points = anatomy.points(reference.both if reference else ())
    covered = seen(reference_points)
    measures = replace(
        alignment.measures,
        motion_mm=motion_mm,
        noise=noise(mean, bend(anatomy.brain_points)),
        coverage={name: float(min(seen(side).mean() for side in sides)) for name, sides in regions.items()},
        reference_coverage=float(covered.mean()) if reference else None,
    )
    if not reference or covered.any():
        in_place = (frame.moved(move @ transform) for frame, move in zip(frames, moves, strict=True))
        points = np.vstack([side for sides in regions.values() for side in sides]), reference_points[covered]
        grids = anatomy.labels, frames.grid.moved(transform)
        with naming(file.path):
            found = parametric_image(in_place, timing, tracer, *points, *grids, alignment.bend)
        write_image(folder / "parametric.nii.gz", found.image)
        halves = {
            name: sides for name, sides in putamen_halves(regions["putamen"]).items() if name not in regions
        }
        means = {
            name: [float(found.image.at(side).mean()) for side in sides]
            for name, sides in (regions | halves).items()
        }
        measures = replace(measures, means=means, k2_prime=found.k2_prime, fits_at_bound=found.fits_at_bound)
    write_measures(folder, measures)


def _region_points(anatomy: Anatomy, targets: dict[str, Region]) -> dict[str, list[Array]]:
    regions = {name: [anatomy.points(labels) for labels in region] for name, region in targets.items()}
    for name, (left, right) in regions.items():
        if left[:, 0].mean() > right[:, 0].mean() + 2:
            raise InputError(
                f"The left labels of the region '{name}' lie on the right. Swap its left and right."
            )
    return regions


def sample(folder: Path, scan_folder: Path, warp_folder: Path, template: Template) -> None:
    image, points = read_written(scan_folder / "parametric.nii.gz"), read_arrays(warp_folder / "points.npz")
    voxels = {key: np.array([image.at(side) for side in sides]) for key, sides in points.items()}
    write_arrays(folder / "voxels.npz", voxels)
    for hemisphere, letter in enumerate("LR"):
        values = {
            name: sides[hemisphere] for name, sides in zip(template.masks, voxels.values(), strict=True)
        }
        write_image(folder / f"{letter}.nii.gz", template.image(values))


def example(folder: Path, anatomy_folder: Path, scan_folder: Path, targets: dict[str, Region]) -> None:
    """One scan's T1, labels and parametric image on one grid around the striatum, before the warp."""
    anatomy = read_anatomy(anatomy_folder)
    grid = Image.spanning(anatomy.points(striatal_labels(targets)), 1.0, 6)
    labels = anatomy.labels.on(grid, order=0).data
    numbered = np.select([np.isin(labels, targets[name].both) for name in ("putamen", "caudate")], [1, 2])
    write_image(folder / "dseg.nii.gz", grid.with_data(numbered.astype(np.uint8)))
    write_image(folder / "T1w.nii.gz", anatomy.t1.on(grid))
    write_image(folder / "pet.nii.gz", read_written(scan_folder / "parametric.nii.gz").on(grid))
