"""A cohort like the papers', built from simulated voxels with no imaging."""

import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fitting import fitted

from petpatterns.core.analysis import Analysis
from petpatterns.core.matrix import CLOCK, Cohort
from petpatterns.core.protocol import Protocol
from petpatterns.simulation.voxels import RATES, voxel_cohort

SHAPE = (4, 8, 5)
PROTOCOL = Protocol(
    "recommended", "clinical", 0, 0.17, {"DTBZ": "ratio", "RAC": "ratio"}, ("DTBZ",), ("RAC",)
)


def simulated_cohort(seed=0, n_patients=41, n_controls=10, visits=1, lag=8.0):
    """DTBZ's worse side is `lag` years further along its slow mode. RAC is flat, and unrelated to disease."""
    rng = np.random.default_rng(seed)
    patients = voxel_cohort(rng, n_patients, SHAPE, visits=visits)
    controls = voxel_cohort(rng, n_controls, SHAPE, years=np.zeros(n_controls), mode_means=(2.8, 2.0))
    n_ill, n_rows = len(patients.years), len(patients.years) + n_controls
    subjects = np.append(patients.subjects, n_patients + np.arange(n_controls))
    better = np.vstack([patients.voxels, controls.voxels])
    worse = better * np.where(subjects < n_patients, np.exp(RATES[0] * lag), 1)[:, None]
    worse += 0.05 * rng.normal(size=worse.shape)
    right_is_worse = rng.random(n_patients + n_controls)[subjects] < 0.5
    putamen = np.where(
        right_is_worse[:, None, None], np.stack([better, worse], 1), np.stack([worse, better], 1)
    )
    flat = 3.5 * np.exp(0.1 * rng.normal(size=(n_rows, 1, 1))) + 0.15 * rng.normal(size=putamen.shape)

    def of_patients(values):
        return np.append(values, np.full(n_controls, np.nan))

    side = np.where(right_is_worse, "right", "left")
    table = pd.DataFrame(
        {
            "subject": [f"S{number:03}" for number in subjects],
            "session": [
                f"v{k - np.searchsorted(subjects, s)}" if visits > 1 else "" for k, s in enumerate(subjects)
            ],
            "group": np.where(subjects < n_patients, "patient", "control"),
            "worse_hemisphere": side,
            "blind_hemisphere": "left",
            "duration": of_patients(patients.years),
            "lms_better": of_patients(4 + 2 * patients.gradients[:, 1] + rng.normal(size=n_ill)),
            "lms_worse": of_patients(7 + 3 * rng.normal(size=n_ill)),
            CLOCK: 2.0 * (np.arange(n_rows) - np.searchsorted(subjects, subjects)),
            "age": rng.normal(62, 8, n_rows),
            "sex": rng.choice(["F", "M"], n_patients + n_controls)[subjects],
            "site": np.array(["a", "b", "c"])[subjects % 3],
            "agonist_dose": of_patients(150.0 * (rng.random(n_ill) < 0.4)),
        }
    )
    voxels = {
        tracer: {"putamen": values.astype(np.float32), "caudate": values[:, :, ::2].astype(np.float32)}
        for tracer, values in (("DTBZ", putamen), ("RAC", flat))
    }
    return Cohort(table, dict.fromkeys(voxels, np.arange(n_rows)), voxels)


def as_stored(analysis):
    """Through JSON, TSV and single precision, as the pipeline keeps it."""
    tables = {
        name: pd.read_csv(io.StringIO(table.to_csv(sep="\t", index=False)), sep="\t")
        for name, table in analysis.tables.items()
    }
    maps = {name: values.astype(np.float32) for name, values in analysis.maps.items()}
    return Analysis(json.loads(json.dumps(analysis.summary, allow_nan=False)), tables, maps, analysis.fitted)


@pytest.fixture(scope="session")
def protocol():
    return PROTOCOL


@pytest.fixture(scope="session")
def make_cohort():
    return simulated_cohort


@pytest.fixture
def cohort():
    return simulated_cohort()


@pytest.fixture(scope="session")
def analysed():
    def run(settings, cohort, **changes):
        protocol = replace(PROTOCOL, **changes)
        return as_stored(fitted(settings, cohort, protocol).stored())

    return run
