"""DaTscans with no MRI beside ANTsPy's affine fit to a real FP-CIT average, on one core each.

Usage: PETPATTERNS_DATA=... python benchmarks/datscan_speed.py WORK_FOLDER
It uses the scans that `validation/clinic_scans.py WORK_FOLDER spect` simulated.
"""

import shutil
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from peers import OCCIPITAL, Ants
from pipeline_speed import ATLAS, DATA, PETPATTERNS, measured

from petpatterns import load
from petpatterns.core.image import transformed
from petpatterns.core.regions import SCHEMES
from petpatterns.io.images import ImageFile
from petpatterns.io.stored import read_json


def putamen_sbr(scan, left, right, reference):
    image = scan.smoothed(2.0)
    in_view = image.with_data(np.ones_like(image.data))
    means = np.array(
        [image.at(points).sum() / in_view.at(points).sum() for points in (left, right, reference)]
    )
    return means[:2] / means[2] - 1


def by_ants(folder, scans):
    tool, average = Ants(), ImageFile(next(DATA.glob("tracer-templates/DAT*"))).volume()
    atlas, cerebra = ImageFile(DATA / "atlas/cerebra.mgz").volume(), SCHEMES["cerebra"]
    regions = [
        atlas.points(np.isin(atlas.data, own)) for own in (*cerebra["putamen"], cerebra["occipital"].both)
    ]
    start, found = time.perf_counter(), []
    for scan in (ImageFile(folder / row["image"]).volume() for row in scans):
        transform = tool.linear((average.data, average.affine), (scan.data, scan.affine), "Affine")
        found.append(putamen_sbr(scan, *(transformed(transform, points) for points in regions)))
    return np.array(found), time.perf_counter() - start


def true_sbr(folder, row):
    labels = ImageFile(folder / row["segmentation"]).volume()
    regions = (labels.points(np.isin(labels.data, own)) for own in (12, 51, OCCIPITAL))
    placed = (transformed(np.array(row["t1_to_pet_points"]), points) for points in regions)
    return putamen_sbr(ImageFile(folder / row["image"]).volume(), *placed)


def ours(folder, count):
    pd.read_csv(folder / "scans.csv")[:count].to_csv(folder / "timed.csv", index=False)
    (folder / "timed.toml").write_text(
        f'scans = "timed.csv"\npca = [{{ name = "p", side = "left" }}]\n{ATLAS}'
    )
    shutil.rmtree(folder / "timed", ignore_errors=True)
    return measured(
        *PETPATTERNS, "run", folder / "timed.toml", "--out", folder / "timed", "--jobs", 1
    ).seconds


if __name__ == "__main__":
    folder = Path(sys.argv[1]).absolute() / "datscans"
    scans = read_json(folder / "truth.json")["scans"]
    few, whole = ours(folder, 4), ours(folder, len(scans))
    found = load(folder / "timed").regions.query("region == 'putamen'")["mean"].to_numpy().reshape(-1, 2) - 1
    theirs, seconds = by_ants(folder, scans)
    true = np.array([true_sbr(folder, row) for row in scans])
    each, peer = (whole - few) / (len(scans) - 4), seconds / len(scans)
    print(
        f"petpatterns: {whole:.1f} s, {each:.2f} s a scan more; SBR off by {np.abs(found - true).mean():.3f}"
    )
    print(f"ANTsPy: {seconds:.1f} s, {peer:.2f} s a scan; SBR off by {np.abs(theirs - true).mean():.3f}")
    print(f"ratio {peer / each:.1f} a scan, and {seconds / whole:.1f} with our start-up and report")
