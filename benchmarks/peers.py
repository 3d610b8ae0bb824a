"""The image half as a user would script it, on greedy or on ANTsPy.

Usage: python benchmarks/peers.py greedy|ants STUDY_FOLDER TEMPLATE OUT
It is handed a finished template, and makes no statistics, quality control or report.
"""

import io
import json
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS="1")

import nibabel as nib
import numpy as np
import pandas as pd
import SimpleITK as sitk
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage

LPS = np.diag([-1.0, -1, 1, 1])
OCCIPITAL = [1005, 1011, 1013, 1021, 2005, 2011, 2013, 2021]
HEMISPHERES = {"L": ([12], [11, 26]), "R": ([51], [50, 58])}


def itk(data, affine):
    image, lps = sitk.GetImageFromArray(np.ascontiguousarray(data.T, np.float32)), LPS @ affine
    spacing = np.linalg.norm(lps[:3, :3], axis=0)
    image.SetSpacing(spacing.tolist())
    image.SetOrigin(lps[:3, 3].tolist())
    image.SetDirection((lps[:3, :3] / spacing).ravel().tolist())
    return image


def sample(data, affine, points, order=1):
    return ndimage.map_coordinates(data, apply_affine(np.linalg.inv(affine), points).T, order=order)


class Greedy:
    def __init__(self):
        from picsl_greedy import Greedy3D

        self.greedy = Greedy3D()

    def run(self, command, **data):
        self.greedy.execute(f"-threads 1 -V 0 {command}", out=io.StringIO(), **data)

    def rigid(self, fixed, moving, frames=False):
        start = np.eye(4)
        if not frames:
            start[:3, 3] = centre_of(*moving) - centre_of(*fixed)
        f, m = itk(*fixed), itk(moving[0], np.linalg.inv(start) @ moving[1])
        f, m = (sitk.BinShrink(image, [4 if frames else 2] * 3) for image in (f, m))
        options = "-m NCC 2x2x2 -n 50x20" if frames else "-m NMI -n 100x50x10"
        self.run(f"-a -dof 6 -i f m -ia-identity {options} -o found", f=f, m=m, found=None)
        return start @ self.greedy["found"]

    def warp(self, targets, sources, affine):
        images = {
            f"{name}{k}": itk(ndimage.gaussian_filter(mask, 0.7), affine)
            for name, masks in (("f", targets), ("m", sources))
            for k, mask in enumerate(masks)
        }
        self.run(
            "-i f0 m0 -i f1 m1 -m SSD -n 40x20x10 -s 1.2vox 0.35vox -wp 0 -o found", found=None, **images
        )
        return sitk.GetArrayFromImage(self.greedy["found"]).transpose(2, 1, 0, 3).reshape(-1, 3) * (-1, -1, 1)


class Ants:
    def __init__(self):
        import ants

        self.ants = ants

    def image(self, data, affine):
        like = itk(data[:2, :2, :2], affine)
        direction = np.reshape(like.GetDirection(), (3, 3))
        return self.ants.from_numpy(data.astype(np.float32), like.GetOrigin(), like.GetSpacing(), direction)

    def rigid(self, fixed, moving, frames=False):
        return self.linear(fixed, moving, "QuickRigid")

    def linear(self, fixed, moving, kind):
        found = self.ants.registration(self.image(*fixed), self.image(*moving), kind)
        transform = self.ants.read_transform(found["fwdtransforms"][0])
        origin, *ends = (np.array(transform.apply_to_point(point)) for point in [(0, 0, 0), *np.eye(3)])
        return LPS @ from_matvec((np.array(ends) - origin).T, origin) @ LPS

    def warp(self, targets, sources, affine):
        fixed, moving = (self.image(masks[0] + 2 * masks[1], affine) for masks in (targets, sources))
        transforms = self.ants.registration(fixed, moving, "SyN")["fwdtransforms"]
        points = apply_affine(LPS @ affine, np.argwhere(np.ones(targets[0].shape)))
        moved = self.ants.apply_transforms_to_points(3, pd.DataFrame(points, columns=list("xyz")), transforms)
        return (moved.to_numpy() - points) * (-1, -1, 1)


def centre_of(data, affine):
    return apply_affine(affine, 4 * np.array(ndimage.center_of_mass(data[::4, ::4, ::4].clip(0))))


def window_mean(path, tool):
    image = nib.load(path, keep_file_open=True)
    if image.ndim == 3:
        return image.get_fdata(dtype=np.float32), image.affine
    sidecar = json.loads(path.with_name(path.name.replace(".nii.gz", ".json")).read_text())
    starts = np.array(sidecar["FrameTimesStart"])
    weights = np.clip(starts + sidecar["FrameDuration"], 1800, 3600) - np.clip(starts, 1800, 3600)
    first = np.flatnonzero(weights)[0]
    frames = np.asarray(image.dataobj[..., first:], np.float32)
    total, last = frames[..., -1] * np.float32(weights[-1]), (frames[..., -1], image.affine)
    for index in range(frames.shape[3] - 1):
        move = tool.rigid(last, (frames[..., index], image.affine), frames=True)
        moved = sitk.Resample(itk(frames[..., index], np.linalg.inv(move) @ image.affine), itk(*last))
        total += sitk.GetArrayViewFromImage(moved).T * np.float32(weights[first + index])
    return total / np.float32(weights.sum()), image.affine


def process(kind, folder, template_path, out, row):
    tool = {"greedy": Greedy, "ants": Ants}[kind]()
    pet, pet_affine = window_mean(folder / row["image"], tool)
    pet = ndimage.gaussian_filter(pet, 2 / 2.355 / np.linalg.norm(pet_affine[:3, 0]))
    t1, segmentation, template = (
        nib.load(path) for path in (folder / row["t1"], folder / row["segmentation"], template_path)
    )
    transform = tool.rigid((t1.get_fdata(dtype=np.float32), t1.affine), (pet, pet_affine))
    labels, shapes = np.asarray(segmentation.dataobj), np.asarray(template.dataobj)
    voxels = np.argwhere(labels > 0)
    points, values = apply_affine(segmentation.affine, voxels), labels[tuple(voxels.T)]
    reference = sample(pet, pet_affine, apply_affine(transform, points[np.isin(values, OCCIPITAL)])).mean()

    striatum = voxels[np.isin(values, (11, 12, 26, 50, 51, 58))]
    low, high = striatum.min(axis=0) - 2, striatum.max(axis=0) + 3
    box, box_affine = labels[tuple(map(slice, low, high))], segmentation.affine @ from_matvec(np.eye(3), low)
    grid = apply_affine(template.affine, np.argwhere(np.ones(shapes.shape)))
    targets, results = [(shapes == label).astype(np.float32) for label in (1, 2)], {"transform": transform}
    for letter, regions in HEMISPHERES.items():
        place = np.diag([1.0 if letter == "R" else -1.0, 1, 1, 1])
        own = points[np.isin(values, regions[0] + regions[1])]
        place[:3, 3] = own.mean(axis=0) - place[:3, :3] @ grid[shapes.ravel() > 0].mean(axis=0)
        masks = [np.isin(box, region).astype(np.float32) for region in regions]
        sources = [
            sample(mask, box_affine, apply_affine(place, grid)).reshape(shapes.shape) for mask in masks
        ]
        moved = apply_affine(place, grid + tool.warp(targets, sources, template.affine))
        warped = [sample(mask, box_affine, moved).reshape(shapes.shape) > 0.5 for mask in masks]
        results[f"labels_{letter}"] = np.select(warped, [1, 2])
        results[f"voxels_{letter}"] = (
            sample(pet, pet_affine, apply_affine(transform, moved[shapes.ravel() > 0])) / reference
        )
    np.savez(out / f"{row['subject']}.npz", **results)


if __name__ == "__main__":
    kind, (folder, template, out) = sys.argv[1], map(Path, sys.argv[2:])
    out.mkdir(exist_ok=True)
    with ProcessPoolExecutor(2) as pool:
        list(
            pool.map(
                partial(process, kind, folder, template, out),
                pd.read_csv(folder / "scans.csv").to_dict("records"),
            )
        )
