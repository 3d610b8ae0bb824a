"""What one subject, a short field of view or rounding must not turn into a finding."""

from dataclasses import replace

import numpy as np
import pytest
from fitting import fitted, published

from petpatterns import ProgressionDMD, compare_models
from petpatterns.core.analysis import Analysis
from petpatterns.core.matrix import CLOCK
from petpatterns.methods.pc_lasso.settings import PCLassoSettings, plan
from petpatterns.methods.subgroups import members
from petpatterns.simulation.voxels import voxel_cohort

SHAPE = (4, 8, 5)


def with_outlier(seed, gradient):
    rng = np.random.default_rng(seed)
    cohort = voxel_cohort(rng, 41, SHAPE)
    means = cohort.voxels.mean(axis=1)
    outcome = (
        (means - means.mean()) / means.std() + gradient * cohort.gradients[:, 1] + 0.5 * rng.normal(size=41)
    )
    cohort.voxels[0] *= 2.5
    return compare_models(cohort.voxels, outcome, n_permutations=99)


def test_one_scaled_scan_makes_no_finding_and_hides_none():
    assert sum(with_outlier(seed, 0).beats_mean is True for seed in range(20)) <= 3
    assert sum(with_outlier(seed, 1).beats_mean is True for seed in range(10)) >= 7


def test_a_verdict_that_turns_on_a_subject_names_them():
    found = [with_outlier(seed, 0) for seed in range(12)]
    unsettled = [comparison for comparison in found if comparison.beats_mean is None]
    assert unsettled
    assert all("0" in comparison.rests_on for comparison in unsettled)


def test_no_kept_pattern_is_rounding_noise():
    for seed in range(15):
        rng = np.random.default_rng(seed)
        cohort = voxel_cohort(rng, 30, SHAPE)
        model = compare_models(cohort.voxels, rng.normal(size=30), n_permutations=0).model
        assert not ((model.coefficients != 0) & (np.abs(model.coefficients) < 1e-9)).any()


def test_too_few_resamples_give_no_interval():
    cohort = voxel_cohort(np.random.default_rng(0), 41, SHAPE)
    assert ProgressionDMD(n_bootstrap=1).fit(cohort.voxels, cohort.years).rate_intervals_ is None


def test_under_the_paper_protocol_a_covariates_gain_is_shown_as_its_own(cohort, protocol):
    cohort.visits["lms_better"] = 0.5 * cohort.visits["age"] + cohort.visits["lms_worse"] / 10
    settings = PCLassoSettings(
        name="m", tracer=["DTBZ"], side=["better"], outcome="lms_better", covariates=["age"]
    )
    errors = fitted(settings, cohort, replace(protocol, name="paper")).stored().summary["mse_test"]
    assert errors["mean_covariates"] == pytest.approx(errors["pc_lasso"], rel=0.3)
    assert errors["mean"] > 10 * errors["pc_lasso"]


def test_an_outliers_scan_cannot_be_read_from_the_model(cohort, protocol):
    voxels = cohort.voxels["DTBZ"]["putamen"]
    voxels[3] += np.random.default_rng(0).normal(0, 3, voxels.shape[2]).astype(np.float32)
    own = voxels[3, 0] - voxels[:, 0].mean(axis=0)
    settings = PCLassoSettings(
        name="m", tracer=["DTBZ"], side=["better"], outcome="lms_better", n_permutations=0
    )
    model: Analysis = published(fitted(settings, cohort, protocol).stored())
    rows = [
        row
        for array in model.fitted.values()
        if array.shape[-1:] == own.shape
        for row in np.atleast_2d(array)
    ]
    assert max((abs(np.corrcoef(row, own)[0, 1]) for row in rows if row.std()), default=0) < 0.6


def test_last_visits_at_different_times_are_allowed_for(make_cohort, protocol):
    cohort = make_cohort(visits=3)
    visits = cohort.visits
    stopped = (visits["subject"].str[1:].astype(int) % 2 == 0) & (visits[CLOCK] > 2)
    visits["score"] = (5 * visits[CLOCK] + np.random.default_rng(0).normal(size=len(visits))).mask(stopped)
    settings = PCLassoSettings(
        name="m", tracer=["DTBZ"], side=["better"], outcome="score", follow_up="last", n_permutations=0
    )
    result = fitted(settings, cohort, protocol)
    assert result.covariate_coef["years_to_follow_up"] == pytest.approx(5, abs=0.5)


def test_many_models_get_enough_permutations_for_holm():
    models = [PCLassoSettings(name=str(k), outcome="duration") for k in range(120)]
    assert 120 / (plan(models[0], models).n_permutations + 1) < 0.05


def test_a_patient_has_one_stage_whatever_their_visits(make_cohort):
    visits = make_cohort(visits=3).visits
    early, moderate = (set(visits["subject"][members(visits, stage)]) for stage in ("early", "moderate"))
    assert not early & moderate and len(early | moderate) == 41
