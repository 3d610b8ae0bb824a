"""Whole-brain patterns on real heads: the figures in docs/validation.md.

Usage: PETPATTERNS_DATA=... python validation/whole_brain.py WORK_FOLDER [SECTION ...]
"""

import numpy as np
import pandas as pd
from imaging import ATLAS, CLINICAL, DATA, SEED, analysed, run_sections

from petpatterns import compare_models, predict
from petpatterns.core.image import Image
from petpatterns.core.structures import label_names
from petpatterns.demo import simulate_in_parallel
from petpatterns.io.images import ImageFile, write_image
from petpatterns.simulation.metabolism import network, usual_uptake
from petpatterns.simulation.real_heads import real_segmentations
from petpatterns.simulation.scanner import Scanner
from petpatterns.simulation.study import Simulation

DIAGNOSIS = '[[pc_lasso]]\nname = "d"\nregion = "brain"\noutcome = "group"\ndecomposition = "ssm"\n'
PATTERNS = '[[pca]]\nname = "p"\nregion = "brain"\nsubgroup = "everyone"\n'
ROUTES = {"own-labels": [], "t1": ["segmentation"], "no-mri": ["t1", "segmentation"]}
SCANNER = Scanner(fwhm_mm=6)


def cohort(work, name, seed, n_patients, n_controls, heads=slice(-60, None)):
    """On the last sixty sound IXI heads, one each, in a seeded order."""
    if not (work / name / "truth.json").exists():
        (links := work / f"{name}-heads").mkdir()
        sound = [path for path in real_segmentations(DATA / "ixi") if "IXI175" not in path.name][heads]
        for k, labels in enumerate(np.random.default_rng(seed).permutation(sound)):
            (links / f"{k:02}_DLMUSE.nii.gz").symlink_to(labels)
            (links / f"{k:02}.nii.gz").symlink_to(labels.with_name(labels.name.replace("_DLMUSE", "")))
        simulate_in_parallel(
            work / name, Simulation(SEED + seed, n_patients, n_controls, ["FDG"], SCANNER, links)
        )
    return pd.read_csv(work / name / "scans.csv")


def as_shown(results):
    """The network painted on the atlas, blurred by the scanner and the smoothing, as a share of uptake."""
    atlas, freesurfer = ImageFile(DATA / "atlas/cerebra.mgz").volume(as_stored=True), {}
    for label, name in label_names("freesurfer").items():
        freesurfer.setdefault(name, label)
    table = np.full(103, 4)
    for label, name in label_names("cerebra").items():
        table[label] = freesurfer.get(name, 8 if name == "vermis" else 28)
    table[0] = 0
    labels = atlas.with_data(table[atlas.data.astype(int)])
    labels.data[(labels.data == 0) & (ImageFile(DATA / "atlas/T1.mgz").volume().data > 100)] = 2
    uptake = usual_uptake(labels)
    blur = np.hypot(SCANNER.fwhm_mm, results.index["settings"]["tracers"]["FDG"]["brain_smoothing_mm"])
    points = Image(results.template.masks["brain"], results.template.affine_of("brain"))
    added, usual = (
        one.smoothed(blur).at(points.points(points.data))
        for one in (uptake.with_data(uptake.data * network(labels.data)), uptake)
    )
    return added / usual


def planted(work):
    scans = cohort(work, "fdg", 100, 30, 30)
    for route, dropped in ROUTES.items():
        results = analysed(work / "fdg", route, scans.drop(columns=dropped), CLINICAL + ATLAS + DIAGNOSIS)
        model = results.analyses["d"]
        print(
            f"{route}: {results.qc['status'].value_counts().to_dict()}; "
            f"r {np.corrcoef(model.maps['estimator'][0], as_shown(results))[0, 1]:.2f}; "
            f"AUC {model.summary['auc']['pc_lasso']:.2f}; "
            f"{', '.join(model.tables['structures']['structure'][:8])}"
        )
        print(
            results.qc.filter(regex="warp_fit|overlap|brain_cov").describe().loc[["min", "50%"]].to_string()
        )
    cohort(work, "fdg-new", 101, 8, 20, slice(28))
    new = work / "fdg-new"
    scores = predict(work / "fdg/own-labels", new / "scans.csv", new / "clinical.csv", new / "out")
    print(
        scores.groupby(scores["subject"].str[:2])[["pattern_score", "unusual", "uncalibrated"]].agg(
            ["mean", "std"]
        )
    )


def null(work):
    """Each healthy scan is read whole, and without 24 mm at one end of the brain."""
    scans, folder = cohort(work, "fdg-null", 102, 0, 60), work / "fdg-null"
    for index, name in enumerate(scans["image"]):
        image = ImageFile(folder / name).volume()
        low, high = np.flatnonzero((image.smoothed(8).data > 2500).any(axis=(0, 1)))[[0, -1]]
        ends = (0, high - 12) if index % 3 == 0 else (low + 12, 999)
        write_image(
            folder / f"cut{index}.nii.gz",
            image.cropped(np.array([0, 0, ends[0]]), np.array([999, 999, ends[1]])),
        )
    cut = scans.assign(session="cut", image=[f"cut{index}.nii.gz" for index in scans.index])
    both = pd.concat([scans.assign(session="whole"), cut])
    for route in ("own-labels", "no-mri"):
        results = analysed(folder, route, both.drop(columns=ROUTES[route]), ATLAS + PATTERNS)
        matrix, rng = results.matrix("FDG", "brain"), np.random.default_rng(SEED)
        rows = (
            matrix.rows.reset_index(drop=True)
            .reset_index()
            .pivot(index="subject", columns="session", values="index")
        )
        rows, found = rows.dropna().astype(int), []
        for _ in range(100):
            ill, other = (rng.permutation(len(rows)) % 2 == 1 for _ in range(2))
            for is_cut in (other, ill):
                X = matrix.values[np.where(is_cut, rows["cut"], rows["whole"])]
                found.append(
                    bool(compare_models(X, ill, decomposition="ssm", n_permutations=59).beats_constant)
                )
        at_random, confounded = np.reshape(found, (-1, 2)).mean(axis=0)
        print(
            f"{route}: {results.qc['status'].value_counts().to_dict()}; {matrix.values.shape[1]} voxels; "
            f"rejects {at_random:.0%} with a random half cut, {confounded:.0%} with the patients cut"
        )


def ixi(work):
    people = pd.read_csv(next(DATA.glob("ixi/*.csv"))).set_axis(["subject", "age", "sex"], axis=1).dropna()
    people.to_csv(work / "ixi-ages.csv", index=False)
    t1 = DATA / "ixi" / (people["subject"] + "_T1.nii.gz")
    scans = people.assign(
        tracer="T1", image=t1, t1=t1, segmentation=DATA / "ixi" / (people["subject"] + "_T1_DLMUSE.nii.gz")
    )
    settings = (
        'clinical = "ixi-ages.csv"\naligned = true\nlabels.scheme = "muse"\ntracers.T1.reference = "brain"\n'
    )
    results = analysed(
        work,
        "ixi-brain",
        scans,
        settings + ATLAS + '[[pc_lasso]]\nname = "age"\nregion = "brain"\noutcome = "age"\n',
    )
    summary = results.analyses["age"].summary
    print(results.qc["status"].value_counts().to_dict(), summary["mse_test"], summary["p_vs_constant"])
    print(results.qc.filter(regex="warp_fit|overlap|brain_cov").describe().loc[["min", "50%"]].to_string())


def florbetapir(work):
    scans = pd.DataFrame(
        [{"subject": "1", "tracer": "florbetapir", "image": DATA / "florbetapir/pet.nii.gz"}]
    )
    results = analysed(work, "florbetapir", scans, ATLAS)
    print(results.qc.dropna(axis=1).iloc[0].to_string(), results.regions.tail(1).to_string(), sep="\n")


if __name__ == "__main__":
    run_sections(florbetapir, ixi, planted, null)
