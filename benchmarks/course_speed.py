"""The mixed model of the disease course beside Leaspy, and at scale, on one thread. Cohorts are simulated.

Usage: pip install leaspy && python benchmarks/course_speed.py
"""

import contextlib
import io
import time
import tracemalloc

import numpy as np
import pandas as pd
import torch
from leaspy.io.data import Data
from leaspy.models import LogisticModel
from threadpoolctl import threadpool_limits

from petpatterns import ProgressionDMD
from petpatterns.simulation import voxels


def ours(cohort):
    return ProgressionDMD(floor=1.0).fit(cohort.voxels, cohort.years, cohort.subjects).pace_


def leaspy(cohort):
    """A logistic model of four subregions' loss, with 3,000 iterations."""
    _, front, top = voxels.positions() > 0
    means = np.array(
        [cohort.voxels[:, (front == a) & (top == b)].mean(axis=1) for a in (0, 1) for b in (0, 1)]
    ).T
    table = pd.DataFrame((1 - (means - 1) / (1.05 * means.max() - 1)).clip(0.01, 0.99), columns=list("abcd"))
    data = Data.from_dataframe(table.assign(ID=cohort.subjects.astype(str), TIME=cohort.years))
    model = LogisticModel("logistic", source_dimension=2)
    with contextlib.redirect_stdout(io.StringIO()):
        model.fit(data, "mcmc_saem", n_iter=3000, seed=0, progress_bar=False)
        people = model.personalize(data, "scipy_minimize", seed=0, progress_bar=False).to_dataframe()
    return np.exp(people["xi"][np.unique(cohort.subjects).astype(str)].to_numpy())


def timed(fit, cohort):
    start = time.process_time()
    paces = fit(cohort)
    seconds = time.process_time() - start
    print(f"{fit.__name__}: {seconds:.2f} s, paces correlate {np.corrcoef(paces, cohort.paces)[0, 1]:.2f}")
    return seconds


if __name__ == "__main__":
    torch.set_num_threads(1)
    with threadpool_limits(1):
        cohort = voxels.lifelike_cohort(np.random.default_rng(9000), 100, followed=True)
        print(f"100 patients, up to four visits: ratio {timed(leaspy, cohort) / timed(ours, cohort):.0f}")
        voxels.FOLLOW_UP, voxels.MISSED = (0.0, 1.0, 2.0, 3.0, 4.0), 0
        cohort = voxels.lifelike_cohort(np.random.default_rng(9001), 2000, followed=True)
        tracemalloc.start()
        timed(ours, cohort)
        print(
            f"{cohort.voxels.shape} voxels: arrays peak at {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB"
        )
