"""Whole runs beside the scripts in peers.py, with accuracy beside time.

Usage: PETPATTERNS_DATA=... python benchmarks/pipeline_speed.py WORK_FOLDER [static] [dynamic] [ants]
The scans are simulated once, on real anatomy, and kept in WORK_FOLDER.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import nibabel as nib
import nitransforms
import numpy as np
import pandas as pd
import psutil
from nibabel.affines import apply_affine

from petpatterns.demo import simulate_in_parallel
from petpatterns.io.images import ImageFile, write_image
from petpatterns.simulation.scanner import Scanner
from petpatterns.simulation.study import Simulation

DATA = Path(os.environ["PETPATTERNS_DATA"]).absolute()
PETPATTERNS = [sys.executable, "-m", "petpatterns"]
HRRT = {"voxel_mm": 1.219, "shape": (256, 256, 207)}
FDG = Simulation(9001, 30, 20, ["FDG"], Scanner(3.0, 6), DATA / "ixi")
ATLAS = f'[atlas]\nt1 = "{DATA}/atlas/T1.mgz"\nsegmentation = "{DATA}/atlas/cerebra.mgz"\n'


class Cost(NamedTuple):
    seconds: float
    main_mb: float
    worker_mb: float

    def __str__(self):
        return f"{self.seconds:.1f} s, main process {self.main_mb:.0f} MB, worker {self.worker_mb:.0f} MB"


def measured(*command):
    start, peaks = time.perf_counter(), {}
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error, OSError, IndexError):
            for member in (process, *process.children()):
                status = Path(f"/proc/{member.pid}/status").read_text()
                peaks[member.pid] = int(status.split("VmHWM:")[1].split()[0]) / 1024
        with suppress(psutil.TimeoutExpired):
            process.wait(0.25)
    assert process.returncode == 0, command
    return Cost(time.perf_counter() - start, peaks.pop(process.pid, 0), max(peaks.values(), default=0))


def made(folder, simulation):
    if not (folder / "truth.json").exists():
        simulate_in_parallel(folder, simulation)
    return folder


def simulated(folder, n_scans, scanner):
    made(
        folder, Simulation(9000, n_scans - n_scans // 5, n_scans // 5, ["DTBZ"], scanner, DATA / "freesurfer")
    )
    if not (folder / "distinct").exists():
        # The few real heads recur. One voxel of air makes each T1 unique, or the cache would do each once.
        for number, name in enumerate(pd.read_csv(folder / "scans.csv")["t1"]):
            t1 = ImageFile(folder / name).volume(as_stored=True)
            t1.data[0, 0, 0] = number + 1
            write_image(folder / name, t1)
        (folder / "distinct").touch()
    return folder


def multiplied(source, folder, count):
    """A larger study: the same people over again, each copy with noise of its own."""
    if not (folder / "study.toml").exists():
        folder.mkdir(exist_ok=True)
        scans, clinical = (pd.read_csv(source / f"{name}.csv") for name in ("scans", "clinical"))
        scans, rng = (
            scans.iloc[np.arange(count) % len(scans)].reset_index(drop=True),
            np.random.default_rng(0),
        )
        for index, name in enumerate(scans["image"]):
            image = ImageFile(source / name).volume()
            noise = rng.normal(1, 0.1, image.data.shape).astype(np.float32)
            write_image(folder / f"{index}.nii.gz", image.with_data(image.data * noise))
        people = clinical.set_index("subject").loc[scans["subject"]].reset_index(drop=True)
        people.to_csv(folder / "clinical.csv", index_label="subject")
        anatomy = {name: source / scans[name] for name in ("t1", "segmentation") if name in scans}
        scans = scans.assign(subject=scans.index, image=scans.index.astype(str) + ".nii.gz", **anatomy)
        scans.to_csv(folder / "scans.csv", index=False)
        settings = (source / "study.toml").read_text()
        (folder / "study.toml").write_text(settings + ATLAS * ("[atlas]" not in settings))
    return folder


def fresh_run(folder, name="study"):
    shutil.rmtree(folder / f"{name}-results", ignore_errors=True)
    return measured(*PETPATTERNS, "run", folder / f"{name}.toml", "--out", folder / f"{name}-results")


def warm(folder):
    """Otherwise the first side would read the scans from disk, and the second from memory."""
    for path in folder.glob("sub-*/*.gz"):
        path.read_bytes()


def accuracy(folder, found):
    """`found` gives a subject's transform and warped labels."""
    template = np.asarray(nib.load(folder / "study-results/template/dseg.nii.gz").dataobj)
    errors, dice = [], []
    for scan in json.loads((folder / "truth.json").read_text())["scans"]:
        labels = nib.load(folder / scan["segmentation"])
        points = apply_affine(labels.affine, np.argwhere(np.isin(labels.dataobj, (11, 12, 50, 51))))
        transform, sides = found(scan["subject"])
        # A dynamic scan may be realigned to any of the window's five frames.
        poses = scan.get("by_frame", [scan["t1_to_pet_points"]])[-5:]
        misses = [apply_affine(transform, points) - apply_affine(pose, points) for pose in poses]
        errors.append(np.linalg.norm(misses, axis=2).mean(axis=1).min())
        dice += [
            [
                2 * ((side == k) & (template == k)).sum() / ((side == k).sum() + (template == k).sum())
                for k in (1, 2)
            ]
            for side in sides
        ]
    return (
        f"error {np.mean(errors):.2f} mm (at most {max(errors):.2f}), Dice {np.mean(dice, axis=0).round(3)}"
    )


def compare(folder, peer):
    def ours(subject):
        own = folder / f"study-results/sub-{subject}"
        transform = nitransforms.linear.load(next(own.rglob("*xfm.txt")), fmt="itk").matrix
        return transform, [np.asarray(nib.load(file).dataobj) for file in own.rglob("*dseg.nii.gz")]

    def theirs(subject):
        arrays = np.load(folder / f"{peer}/{subject}.npz")
        return arrays["transform"], [arrays["labels_L"], arrays["labels_R"]]

    warm(folder)
    cost = fresh_run(folder)
    warm(folder)
    script, template = Path(__file__).with_name("peers.py"), folder / "study-results/template/dseg.nii.gz"
    peer_cost = measured(sys.executable, script, peer, folder, template, folder / peer)
    print(f"petpatterns: {cost}; {accuracy(folder, ours)}")
    print(f"{peer}: {peer_cost}; {accuracy(folder, theirs)}")
    print(f"ratio {peer_cost.seconds / cost.seconds:.1f}")


def static(work):
    compare(simulated(work / "static", 50, Scanner(**HRRT)), "greedy")


def dynamic(work):
    compare(simulated(work / "dynamic", 12, Scanner(**HRRT, dynamic=True)), "greedy")


def ants(work):
    compare(simulated(work / "few", 6, Scanner(**HRRT)), "ants")


def run_sections(*sections):
    """Those that the command line names after the work folder, or all."""
    for section in sections:
        if section.__name__ in sys.argv[2:] or not sys.argv[2:]:
            print(f"\n{section.__name__}", flush=True)
            section(Path(sys.argv[1]).absolute())


if __name__ == "__main__":
    run_sections(static, dynamic, ants)
