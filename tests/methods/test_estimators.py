import numpy as np
import pytest
from pydmd import DMD
from sklearn.decomposition import PCA
from sklearn.linear_model import Lasso
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from petpatterns import InputError, PCLasso, ProgressionDMD
from petpatterns.numerics.exponentials import fit_exponentials
from petpatterns.simulation.voxels import RATES, durations, planted_outcome, voxel_cohort

TABLE_2 = [
    ([26.77, 19.61], [-0.027, -0.65]),
    ([21.38, 7.22], [-0.028, -1.18]),
    ([36.64], [-0.026]),
    ([33.14], [-0.026]),
]


def test_pc_lasso_passes_scikit_learns_checks():
    check_estimator(PCLasso(), on_skip=None)


def test_pc_lasso_is_the_scikit_learn_pipeline_at_its_lambda():
    rng = np.random.default_rng(0)
    cohort, new = voxel_cohort(rng), voxel_cohort(rng).voxels
    outcome = planted_outcome(cohort, rng, 1, 1)
    model = PCLasso().fit(cohort.voxels, outcome)
    pipeline = make_pipeline(PCA(5, svd_solver="full"), StandardScaler(), Lasso(model.alpha_, tol=1e-13))
    expected = pipeline.fit(cohort.voxels, outcome).predict(new)
    assert model.coef_.any()
    np.testing.assert_allclose(new @ model.coef_ + model.intercept_, expected, atol=1e-8)


@pytest.mark.parametrize("method", ["exact", "cohort"])
@pytest.mark.parametrize(("amplitudes", "rates"), TABLE_2)
def test_noise_free_snapshots_return_the_papers_table(method, amplitudes, rates):
    modes = np.random.default_rng(0).random((len(rates), 200))
    modes /= np.linalg.norm(modes, axis=1, keepdims=True)
    images = amplitudes * np.exp(np.outer(np.arange(17), rates)) @ modes
    dmd = ProgressionDMD(len(rates), method, n_bootstrap=0).fit(images, np.arange(17))
    np.testing.assert_allclose(dmd.rates_, rates, atol=1e-6)
    np.testing.assert_allclose(dmd.amplitudes_, amplitudes, rtol=1e-6)
    np.testing.assert_allclose(dmd.modes_, modes, atol=1e-6)


def test_exact_dmd_matches_pydmd_on_yearly_averages_with_gaps_closed():
    years = np.repeat([1, 2, 3, 4, 5, 7, 8, 11], 5)
    voxels = voxel_cohort(np.random.default_rng(0), years=years).voxels
    ours = ProgressionDMD(method="exact").fit(voxels[::-1], years[::-1])
    peer = DMD(svd_rank=2, exact=True).fit(voxels.reshape(8, 5, -1).mean(axis=1).T)
    order = np.argsort(-peer.eigs.real)
    np.testing.assert_allclose(ours.rates_, np.log(peer.eigs.real[order]), atol=1e-9)
    np.testing.assert_allclose(ours.predict(np.arange(1, 9)), peer.reconstructed_data.real.T, atol=1e-9)
    assert ours.origin_ == 1 and ours.rate_intervals_ is None


def test_exact_dmd_reports_oscillating_modes_and_drops_them():
    years = np.arange(12.0)
    courses = np.column_stack(
        [5 * np.exp(-0.03 * years), np.cos(years) * 0.8**years, np.sin(years) * 0.8**years]
    )
    with pytest.warns(UserWarning, match="oscillates"):
        dmd = ProgressionDMD(3, "exact").fit(courses @ np.random.default_rng(0).random((3, 50)), years)
    np.testing.assert_allclose(dmd.rates_, [-0.03, np.nan, np.nan])
    np.testing.assert_allclose(np.abs(dmd.eigenvalues_[1:]), 0.8)


@pytest.mark.filterwarnings("ignore:Mode")
def test_cohort_dmd_beats_exact_dmd_and_its_intervals_hold_the_truth():
    errors, covered = [], []
    for seed in range(40):
        cohort = voxel_cohort(np.random.default_rng(seed))
        fits = [ProgressionDMD(2, m, 200).fit(cohort.voxels, cohort.years) for m in ("cohort", "exact")]
        errors.append([np.abs(fit.rates_ - RATES) for fit in fits])
        low, high = fits[0].rate_intervals_.T
        covered.append((low < RATES) & (high > RATES) & (high - low < [0.15, 2]))
    ours, exact = np.nanmedian(errors, axis=0)
    assert (ours < [0.5, 1] * exact).all()
    assert (np.mean(covered, axis=0) >= 0.8).all()


def test_copies_of_a_visit_do_not_narrow_the_intervals():
    cohort = voxel_cohort(np.random.default_rng(0))
    once, rows = ProgressionDMD(n_bootstrap=200).fit(cohort.voxels, cohort.years), np.repeat(np.arange(41), 4)
    again = ProgressionDMD(n_bootstrap=200).fit(cohort.voxels[rows], cohort.years[rows], groups=rows)
    np.testing.assert_allclose(again.rate_intervals_, once.rate_intervals_, rtol=1e-3)


@pytest.mark.parametrize(("mode_means", "rank"), [((2.0, 0.0), 1), ((2.0, 1.45), 2)])
def test_auto_finds_the_rank(mode_means, rank):
    cohorts = [voxel_cohort(np.random.default_rng(seed), mode_means=mode_means) for seed in range(10)]
    ranks = [ProgressionDMD("auto", n_bootstrap=0).fit(c.voxels, c.years).rank_ for c in cohorts]
    assert ranks.count(rank) >= 9


def test_a_fast_mode_that_nobody_shows_gets_no_rate():
    rng = np.random.default_rng(0)
    cohort = voxel_cohort(rng, years=durations(41, rng) + 8)
    with pytest.warns(UserWarning, match="do not show a mode 2"):
        dmd = ProgressionDMD(n_bootstrap=100).fit(cohort.voxels, cohort.years)
    assert dmd.identified_.tolist() == [True, False] and np.isnan(dmd.rates_[1])
    assert dmd.rate_intervals_[1].tolist() == [-np.inf, np.inf]
    assert dmd.rate_intervals_[0, 0] < RATES[0] < dmd.rate_intervals_[0, 1]


def test_a_mode_seen_at_one_duration_only_gets_no_lower_limit():
    cohort = voxel_cohort(np.random.default_rng(0), years=np.append(np.zeros(8), np.linspace(9, 16, 33)))
    with pytest.warns(UserWarning, match="only the earliest scans"):
        dmd = ProgressionDMD(n_bootstrap=100).fit(cohort.voxels, cohort.years)
    assert not dmd.identified_[1] and dmd.rate_intervals_[1, 0] == -np.inf


def test_adjusting_for_age_removes_its_share_of_the_decay():
    rng = np.random.default_rng(0)
    cohort = voxel_cohort(rng, 400)
    age = 58 + cohort.years + 6 * rng.normal(size=400)
    voxels = cohort.voxels * np.exp(-0.02 * (age - age.mean()))[:, None]
    plain, adjusted = (
        ProgressionDMD(n_bootstrap=0).fit(voxels, cohort.years, covariates=c) for c in (None, age)
    )
    assert plain.rates_[0] < RATES[0] - 0.012
    assert adjusted.rates_[0] == pytest.approx(RATES[0], abs=0.007)
    assert adjusted.covariate_effects_.mean() / voxels.mean() == pytest.approx(-0.02, abs=0.004)


def test_exponentials_through_a_mean_recover_their_terms():
    years = np.linspace(0.5, 16, 40)
    two = 2 * np.exp(-0.03 * years) + np.exp(-0.7 * years) + 1e-3 * np.random.default_rng(0).normal(size=40)
    fit = fit_exponentials(years, two, 2)
    np.testing.assert_allclose([*fit.rates, *fit.amplitudes], [-0.03, -0.7, 2, 1], rtol=0.02)
    assert fit.aic < fit_exponentials(years, two, 1).aic - 100
    floored = fit_exponentials(years, 1.2 + np.exp(-0.17 * years), 1, offset=True)
    np.testing.assert_allclose([floored.rates[0], floored.offset], [-0.17, 1.2], rtol=1e-3)


@pytest.mark.parametrize(
    ("model", "change", "reason"),
    [
        (ProgressionDMD(), lambda X, t: (X, 0 * t + 3), "duration is constant"),
        (ProgressionDMD(), lambda X, t: (X, t > 3), "3 distinct durations"),
        (ProgressionDMD(), lambda X, t: (X[:4], t[:4]), "Too few subjects"),
        (ProgressionDMD(), lambda X, t: (X * np.nan, t), "NaN"),
        (ProgressionDMD(), lambda X, t: (X, t - 2), "negative"),
        (ProgressionDMD(0), lambda X, t: (X, t), "rank must be"),
        (ProgressionDMD("auto", "exact"), lambda X, t: (X, t), "stated rank"),
        (ProgressionDMD(method="exact"), lambda X, t: (X, t / 20), "whole years"),
        (PCLasso(), lambda X, t: (X, 0 * t), "outcome is constant"),
        (PCLasso(), lambda X, t: (X, t, np.arange(41) % 3), "Too few subjects"),
    ],
)
def test_bad_input_is_refused_with_the_reason(model, change, reason):
    cohort = voxel_cohort(np.random.default_rng(0))
    with pytest.raises(InputError, match=reason):
        model.fit(*change(cohort.voxels, cohort.years))


@pytest.mark.parametrize(("rank", "mode_means"), [(1, (2.5, 0.0)), (2, (2.0, 1.45))])
def test_spill_in_does_not_stop_the_slow_mode(rank, mode_means):
    rngs = (np.random.default_rng(seed) for seed in range(25))
    cohorts = [voxel_cohort(rng, shape=(9, 20, 12), mode_means=mode_means, spill=0.5) for rng in rngs]
    rates = [ProgressionDMD(rank, n_bootstrap=0).fit(c.voxels, c.years).rates_[0] for c in cohorts]
    assert -0.028 < np.median(rates) < -0.014  # spill-in slows even the mean, from -0.027 to about -0.022
