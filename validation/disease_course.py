"""The disease course, `compare`, trial sizes and staging on simulated lifelike cohorts, as Markdown tables.

python validation/disease_course.py [PART ...] [--cohorts N] [--seed N] [--work FOLDER]

The parts are rates, exact, followed, arms, trial and staging. `images` takes whole studies through the
pipeline, and needs --work.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from cohort_statistics import table
from pydmd import BOPDMD

from petpatterns import ProgressionDMD, plan_trial, predict, run
from petpatterns.io.stored import read_json
from petpatterns.methods.course.patients import yearly_losses
from petpatterns.methods.course.staging import stage, staging_arrays
from petpatterns.simulation.scanner import Scanner
from petpatterns.simulation.study import Simulation, simulate
from petpatterns.simulation.voxels import (
    LIFELIKE_MEANS,
    LIFELIKE_RATES,
    RATES,
    durations,
    lifelike_cohort,
    voxel_cohort,
)


def fitted(cohort, **more):
    return ProgressionDMD(floor=1.0).fit(cohort.voxels, cohort.years, cohort.subjects, **more)


def accuracy(fits, truth):
    """A rate that is not identified counts as an infinite error."""
    rates = np.array([np.where(fit.identified_, fit.rates_, -np.inf) for fit in fits])
    ends = np.array([fit.rate_intervals_ for fit in fits])
    held = ((ends[..., 0] <= truth) & (ends[..., 1] >= truth)).mean(axis=0)
    errors = "{:.4f}, {:.3f}".format(*np.median(np.abs(rates - truth), axis=0))
    return [errors, "{:.1%}, {:.1%}".format(*held), f"{np.isfinite(rates[:, 1]).mean():.0%}"]


def losses_held(fits):
    """Coverage of the yearly loss, early and late, in the cohorts that state both."""

    def held(year, low, high, **_):
        before, after = np.exp(np.outer([year, year + 1], LIFELIKE_RATES)) @ LIFELIKE_MEANS
        return low <= 1 - after / before <= high

    def years(visits):
        return (visits.reported + visits.since)[visits.seen > 0]

    losses = (yearly_losses(fit, years(fit.model_.scans.visits)) for fit in fits)
    return "{:.1%}, {:.1%}".format(
        *np.mean([[held(**row) for row in own] for own in losses if own[1:]], axis=0)
    )


HEADER = ["Median error: slow, fast", "Coverage", "Fast rate identified"]


def rates(generators, _):
    cases = {f"onset off by an SD of {sd:g} years": {"onset_sd": sd} for sd in (0, 0.5, 1)}
    cases |= {f"{1 - kept:.0%} of the binding blurred away": {"kept": kept} for kept in (0.75, 0.5)}
    rows = []
    for name, options in cases.items():
        fits = [fitted(lifelike_cohort(rng, **options)) for rng in generators(name)]
        rows.append([name, *accuracy(fits, LIFELIKE_RATES), losses_held(fits)])
    table(["41 patients, one scan each", *HEADER, "Yearly loss held"], rows)


def exact(generators, _):
    """Cohorts that match the paper's model: no floor, exact durations in whole years, one pace."""
    fits, peers = [], []
    for rng in generators("exact"):
        cohort = voxel_cohort(rng, years=np.round(durations(41, rng)))
        voxels, years = cohort.voxels[np.argsort(cohort.years)], np.sort(cohort.years)
        fits.append(ProgressionDMD().fit(voxels, years))
        peer = BOPDMD(svd_rank=2, init_alpha=np.array([-0.03, -0.6]), eig_constraints={"stable"})
        optimised = np.sort(peer.fit(voxels.T, years).eigs.real)[::-1]
        peers.append([ProgressionDMD(method="exact").fit(voxels, years).rates_, optimised])
    errors = ("{:.4f}, {:.3f}".format(*own) for own in np.nanmedian(np.abs(np.array(peers) - RATES), axis=0))
    table([*HEADER, "Error: exact DMD", "Error: BOPDMD"], [[*accuracy(fits, RATES), *errors]])


def linear_mixed_forecast(means, years, subjects, later):
    """Random intercepts and slopes on time since the first scan, and a fixed effect of duration, by EM."""
    first = pd.Series(years).groupby(subjects).transform("min").to_numpy()
    fixed = np.column_stack([np.ones(len(years)), years - first, first])
    own = (subjects[:, None] == np.arange(subjects.max() + 1)).T[:, :, None] * fixed[:, :2]
    spread, noise, random = np.diag([0.1, 0.01]), 0.01, np.zeros(len(years))
    for _ in range(200):
        beta = np.linalg.lstsq(fixed, means - random)[0]
        covariances = np.linalg.inv(own.mT @ own / noise + np.linalg.inv(spread))
        effects = (covariances @ (own.mT @ (means - fixed @ beta))[..., None] / noise)[..., 0]
        random = (fixed[:, :2] * effects[subjects]).sum(axis=1)
        spread = effects.T @ effects / len(effects) + covariances.mean(axis=0)
        noise = (((means - fixed @ beta - random) ** 2).sum() + (covariances * (own.mT @ own)).sum()) / len(
            years
        )
    starts = pd.Series(years).groupby(subjects).min().to_numpy()
    return beta[0] + effects[:, 0] + (beta[1] + effects[:, 1]) * (later - starts) + beta[2] * starts


def followed(generators, _):
    fits, rows = [], []
    for rng in generators("followed"):
        cohort = lifelike_cohort(rng, 100, followed=True)
        fits.append(fit := fitted(cohort))
        last = np.append(np.diff(cohort.subjects) > 0, True)
        held = [
            ((ends[:, 0] <= truth) & (truth <= ends[:, 1])).mean()
            for ends, truth in (
                (fit.pace_intervals_, cohort.paces),
                (fit.place_intervals_, cohort.places[last]),
            )
        ]
        # Each patient's last scan is forecast from the others.
        several = np.bincount(cohort.subjects) > 1
        known = ~(last & several[cohort.subjects])
        voxels, years, subjects = cohort.voxels[known], cohort.years[known], cohort.subjects[known]
        ahead = cohort.years[last] - pd.Series(years).groupby(subjects).max().to_numpy()
        ours = (
            ProgressionDMD(n_bootstrap=0, floor=1.0).fit(voxels, years, subjects).forecast(ahead).mean(axis=1)
        )
        linear = linear_mixed_forecast(voxels.mean(axis=1), years, subjects, cohort.years[last])
        misses = (np.array([ours, linear]) - cohort.voxels[last].mean(axis=1))[:, several]
        rows.append([np.corrcoef(fit.pace_, cohort.paces)[0, 1], *held, *np.sqrt((misses**2).mean(axis=1))])
    header = [
        "Yearly loss held",
        "Pace: r",
        "Pace held",
        "Place held",
        "Forecast RMSE",
        "That of a linear mixed model",
    ]
    table(
        [*HEADER, *header],
        [[*accuracy(fits, LIFELIKE_RATES), losses_held(fits), *map("{:.3f}".format, np.mean(rows, axis=0))]],
    )


def arms(generators, _):
    def row(name, **options):
        cohorts = (lifelike_cohort(rng, 100, followed=True, **options) for rng in generators(name))
        dmd = ProgressionDMD(n_bootstrap=0, floor=1.0)
        fits = (dmd.fit(one.voxels, one.years, one.subjects, arms=one.arms) for one in cohorts)
        ratio, low, high = np.array([[fit.pace_ratio_, *fit.pace_ratio_interval_] for fit in fits]).T
        truth = 1 - options.get("slowing", 0)
        shares = ((high < 1) | (low > 1)).mean(), ((low <= truth) & (truth <= high)).mean()
        return [name, f"{np.median(ratio):.2f}", *map("{:.1%}".format, shares)]

    cases = {
        "no difference": {},
        "30% slower from the first scan": {"slowing": 0.3},
        "30% slower from onset": {"slowing": 0.3, "slowed_from_onset": True},
    }
    table(["Arms of 50", "Median ratio", "Rejects", "Coverage"], (row(k, **own) for k, own in cases.items()))


def trial(generators, _):
    new = lifelike_cohort(next(generators("new patients")), 20000, followed=True)
    since = new.years - pd.Series(new.years).groupby(new.subjects).transform("min").to_numpy()
    later = np.flatnonzero(np.isclose(since, 2))
    changes = new.voxels[later] - new.voxels[np.searchsorted(new.subjects, new.subjects[later])]

    def needed(endpoint):
        return 2 * (2.8016 * endpoint.std() / (0.3 * endpoint.mean())) ** 2

    rows = []
    for rng in generators("trial"):
        cohort = lifelike_cohort(rng, 100, followed=True)
        plan = plan_trial(cohort.voxels, cohort.years, cohort.subjects)
        truth, (low, high) = needed(changes @ plan.weights), plan.n_per_arm_intervals["pattern"]
        ratio = plan.n_per_arm["pattern"] / truth
        rows.append([ratio, abs(ratio - 1), truth / needed(changes.mean(axis=1)), low <= truth <= high])
    header = ["Stated over needed: median", "Median error", "Needed, over the mean's", "Coverage"]
    table(header, [[*map("{:.2f}".format, np.median(rows, axis=0)[:3]), f"{np.mean(rows, axis=0)[3]:.1%}"]])


def staging(generators, _):
    cases, held = {"the same scanner": 1, "20% less binding recovered": 0.8, "20% more": 1.2}, []
    for rng in generators("staging"):
        cohort = lifelike_cohort(rng)
        model = ProgressionDMD(n_bootstrap=0, floor=1.0).fit(cohort.voxels, cohort.years).model_
        held.append([])
        for kept in cases.values():
            new = lifelike_cohort(rng, 40, kept=kept)
            _, low, high = stage(
                staging_arrays(model, cohort.years, 1.0), new.voxels - 1, np.zeros((40, 0))
            ).T
            held[-1].append(
                [((low <= new.true_years) & (new.true_years <= high)).mean(), np.median(high - low)]
            )
    rows = ([name, f"{a:.1%}", f"{b:.1f}"] for name, (a, b) in zip(cases, np.mean(held, axis=0), strict=True))
    table(["New scans", "Coverage of the true duration", "Median width (years)"], rows)


def images(_, arguments):
    def study(name, seed, patients, scanner, followed=False):
        if not (folder := arguments.work / name).exists():
            simulate(folder, Simulation(seed, patients, 0, ["DTBZ"], scanner, followed=followed))
        return folder

    def row(fwhm_mm):
        folder = study(f"{fwhm_mm}mm", arguments.seed, 40, Scanner(3.0, fwhm_mm), followed=True)
        analyses = run(folder / "study.toml").analyses
        summaries = (analyses[f"dmd-DTBZ-{region}-both"].summary for region in ("putamen", "caudate"))
        cells = (
            "{:.3f} ({:.3f} to {:.3f})".format(one["rates"][0], *one["rate_intervals"][0])
            for one in summaries
        )
        return [f"{fwhm_mm} mm", *cells]

    table(["40 followed patients", "Slow rate: putamen", "Caudate"], map(row, (4, 11)))
    model = run(study("model", arguments.seed + 1, 41, Scanner()) / "study.toml").folder
    new = study("other-grid", arguments.seed + 2, 24, Scanner(3.0, 5.0))
    places = predict(model, new, out=new / "predictions").query("analysis.str.startswith('dmd')")
    truth = places["subject"].map(
        {s["subject"]: s["true_duration"] for s in read_json(new / "truth.json")["scans"]}
    )
    held = truth.between(places["low"], places["high"]).groupby(places["analysis"]).sum()
    table(["A 2.5 mm model on 5 mm scans", "Durations held, of 24"], ([k, str(n)] for k, n in held.items()))


def main():
    parts = {part.__name__: part for part in (rates, exact, followed, arms, trial, staging, images)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts)[:-1])
    parser.add_argument("--cohorts", type=int, default=200)
    parser.add_argument("--seed", type=int, default=20270113)
    parser.add_argument("--work", type=Path)
    arguments = parser.parse_args()

    def generators(case):
        return (np.random.default_rng([arguments.seed, k, *case.encode()]) for k in range(arguments.cohorts))

    warnings.simplefilter("ignore")  # the peer's convergence, and rates that are not identified
    for name in arguments.parts:
        parts[name](generators, arguments)


if __name__ == "__main__":
    main()
