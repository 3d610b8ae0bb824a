"""The statistics beside their peers, with accuracy beside time, and at large sizes.

python benchmarks/model_speed.py [peers] [scale]

Each side gets one thread, as in a worker. Times are the best of three, except where a run takes seconds.
"""

import sys
import time
import tracemalloc
import warnings

import numpy as np
import pandas as pd
from pydmd import BOPDMD
from sklearn.decomposition import PCA
from sklearn.linear_model import Lasso, LassoCV, LinearRegression, lasso_path
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from petpatterns import ProgressionDMD, compare_models
from petpatterns.core.matrix import Cohort
from petpatterns.core.protocol import Protocol
from petpatterns.methods import fittings
from petpatterns.methods.course.settings import DMDSettings
from petpatterns.methods.pc_lasso.settings import PCLassoSettings
from petpatterns.methods.pca.settings import PCASettings
from petpatterns.methods.selection import select
from petpatterns.simulation.voxels import RATES, planted_outcome, voxel_cohort

PUTAMEN = (10, 20, 13)  # 2,600 voxels


def timed(work, repeats=3):
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def sklearn_nested(voxels, outcome, splits):
    """The same procedure: PCA in every inner and outer fold, and one 20-step path a fold, not 20 fits."""
    scorer = make_pipeline(PCA(5, random_state=0), StandardScaler())
    means, errors = voxels.mean(axis=1, keepdims=True), []
    for train in splits.train > 0:
        X, y = voxels[train], outcome[train]
        scores = scorer.fit_transform(X)
        held_out = scorer.transform(voxels[~train])
        alphas = np.abs(scores.T @ y).max() / len(y) * np.geomspace(1, 1e-3, 20)
        inner = np.zeros(len(alphas))
        for fit, test in KFold(4, shuffle=True, random_state=0).split(X):
            path = lasso_path(scorer.fit_transform(X[fit]), y[fit] - y[fit].mean(), alphas=alphas)[1]
            inner += ((scorer.transform(X[test]) @ path + y[fit].mean() - y[test, None]) ** 2).sum(axis=0)
        guesses = [
            np.full((~train).sum(), y.mean()),
            LinearRegression().fit(means[train], y).predict(means[~train]),
            Lasso(alphas[inner.argmin()]).fit(scores, y).predict(held_out),
        ]
        errors.append((np.array(guesses) - outcome[~train]) ** 2)
    return np.hstack(errors).mean(axis=1)[2]


def sklearn_paper(voxels, outcome, comparison):
    scores = StandardScaler().fit_transform(PCA(5, random_state=0).fit_transform(voxels))
    splits = [
        (np.flatnonzero(train), np.flatnonzero(test)) for train, test in zip(*comparison.splits, strict=True)
    ]
    return LassoCV(alphas=comparison.model.l1, cv=splits).fit(scores, outcome).mse_path_.mean(axis=1).min()


def bopdmd_bootstrap(voxels, years, count):
    rng, order, rates = np.random.default_rng(0), np.argsort(years), []
    for draw in range(count + 1):
        rows = order[np.sort(rng.integers(len(years), size=len(years)))] if draw else order
        peer = BOPDMD(svd_rank=2, init_alpha=np.array([-0.03, -0.6]), eig_constraints={"stable"})
        rates.append(np.sort(peer.fit(voxels[rows].T, years[rows]).eigs.real)[::-1])
    return rates[0]


def peers():
    rng = np.random.default_rng(0)
    cohort = voxel_cohort(rng, 41, PUTAMEN)
    X, y = cohort.voxels, planted_outcome(cohort, rng, 1, 0.8)
    print("\n| Work | Peer | Ours, s | Peer, s | Ratio | Our result | Peer's |\n" + "|---" * 7 + "|")

    def report(work, peer, ours, theirs, shown):
        times = f"{ours[0]:.3f} | {theirs[0]:.2f} | {theirs[0] / ours[0]:.0f}×"
        print(f"| {work} | {peer} | {times} | {shown(ours[1])} | {shown(theirs[1])} |", flush=True)

    def error(result):
        return f"test MSE {result if isinstance(result, float) else result.mse_test['pc_lasso']:.3f}"

    nested = timed(lambda: compare_models(X, y, n_permutations=0))
    peer = timed(lambda: sklearn_nested(X, y, nested[1].splits), 1)
    report("nested comparison", "scikit-learn", nested, peer, error)
    report(
        "with 1,000 permutations of both tests",
        "scikit-learn, none",
        timed(lambda: compare_models(X, y)),
        peer,
        error,
    )
    paper = timed(lambda: compare_models(X, y, protocol="paper"))
    report("paper protocol", "`LassoCV`", paper, timed(lambda: sklearn_paper(X, y, paper[1])), error)
    report(
        "cohort DMD, with intervals",
        "BOPDMD",
        timed(lambda: ProgressionDMD().fit(X, cohort.years).rates_),
        timed(lambda: bopdmd_bootstrap(X, cohort.years, 1000), 1),
        lambda rates: "rates off by {:.4f}, {:.3f}".format(*np.abs(rates - RATES)),
    )


def scale():
    protocol = Protocol("recommended", "anatomical", 0, 0.17, {"T": "ratio"}, ("T",), ())
    common = {"name": "large", "tracer": "T", "side": "left"}
    print(
        "\n| Subjects × voxels | Whole analysis | Seconds | Peak of arrays, MB | Result |\n"
        + "|---" * 5
        + "|"
    )
    for n_subjects, shape in ((2000, PUTAMEN), (40, (40, 100, 50))):
        rng = np.random.default_rng(0)
        made = voxel_cohort(rng, n_subjects, shape)
        people = {
            "subject": made.subjects.astype(str),
            "session": "",
            "group": "patient",
            "worse_hemisphere": "left",
        }
        visits = pd.DataFrame(people | {"duration": made.years, "score": planted_outcome(made, rng, 1, 0.8)})
        cohort = Cohort(visits, {"T": made.subjects}, {"T": {"putamen": made.voxels[:, None]}})
        for settings, key in (
            (PCASettings(**common, n_components=3), "explained_variance_ratio"),
            (PCLassoSettings(**common, outcome="score"), "mse_test"),
            (DMDSettings(**common), "rates"),
        ):
            matrix = select(settings, cohort, protocol)
            tracemalloc.start()
            start = time.perf_counter()
            result = getattr(fittings()[settings.kind].fit(settings, matrix, protocol), key)
            seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            numbers = ", ".join(f"{v:.3f}" for v in (result.values() if key == "mse_test" else result))
            size = "{:,} × {:,}".format(*matrix.values.shape)
            print(
                f"| {size} | {settings.kind} | {seconds:.1f} | {peak / 1e6:.0f} | `{key}` {numbers} |",
                flush=True,
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # BOPDMD warns at each resample that does not converge
    with threadpool_limits(1):
        for part in sys.argv[1:] or ("peers", "scale"):
            {"peers": peers, "scale": scale}[part]()
