import json
from dataclasses import replace

import numpy as np
import pytest
from fitting import across, published, score

from petpatterns.core.errors import InputError
from petpatterns.methods.course.settings import DMDSettings
from petpatterns.methods.pc_lasso.settings import PCLassoSettings
from petpatterns.methods.selection import select

DTBZ = {"name": "a", "tracer": "DTBZ", "side": "better"}
QUICK = DTBZ | {"n_permutations": 0}
MODELS = [PCLassoSettings(**QUICK, outcome="duration"), DMDSettings(**DTBZ, n_bootstrap=0)]


@pytest.mark.parametrize("name", ["recommended", "paper"])
@pytest.mark.parametrize(
    "settings",
    [
        PCLassoSettings(**QUICK, outcome="adjusted_duration", covariates=["age", "site"]),
        PCLassoSettings(**QUICK, outcome="duration", region=["putamen", "caudate"], decomposition="ssm"),
        PCLassoSettings(**QUICK, outcome="group", covariates="age"),
        DMDSettings(**DTBZ, n_bootstrap=0),
    ],
)
def test_a_training_scan_scores_its_fitted_value(cohort, protocol, analysed, settings, name):
    cohort.voxels["DTBZ"] = {region: values + 1 for region, values in cohort.voxels["DTBZ"].items()}
    result = analysed(settings, cohort, name=name)
    scored = score(result, select(settings, cohort, protocol))
    tables = result.tables
    fitted = (
        tables["scans"]["place"]
        if settings.kind == "dmd"
        else tables["predictions"]["fitted_pc_lasso"].clip(0)
    )
    np.testing.assert_allclose(scored["value"], fitted, atol=1e-8)
    assert ((scored["low"] <= scored["value"]) & (scored["value"] <= scored["high"])).all()


@pytest.mark.parametrize("settings", MODELS)
def test_new_subjects_are_covered_and_another_tracer_is_unusual(make_cohort, protocol, analysed, settings):
    new, trials = make_cohort(99, n_patients=200), []
    same, other = (
        select(settings, new, protocol),
        select(settings.model_copy(update={"tracer": ["RAC"]}), new, protocol),
    )
    years = new.visits["duration"].dropna().to_numpy()
    for seed in range(6):
        result = analysed(settings, make_cohort(seed))
        scored, foreign = (score(result, matrix) for matrix in (same, other))
        covered = (scored["low"] <= years) & (years <= scored["high"])
        trials.append(
            np.mean([covered, scored["high"] - scored["low"], scored["unusual"], foreign["unusual"]], axis=1)
        )
    coverage, width, false_alarms, caught = np.mean(trials, axis=0)
    assert 0.88 <= coverage <= 0.98 and width < 0.85 * 3.92 * years.std()
    assert false_alarms <= 0.1 and caught >= 0.9


@pytest.mark.parametrize("settings", MODELS)
def test_a_published_model_holds_nothing_about_a_subject(cohort, protocol, analysed, settings):
    cohort.visits.loc[0, "duration"] = np.nan
    settings = settings.model_copy(update={"subgroup": {"subject": list(cohort.visits["subject"])}})
    result, matrix = analysed(settings, cohort), select(settings, cohort, protocol)
    assert "S000" in json.dumps(result.summary) and "S0" not in json.dumps(published(result).summary)
    assert all(array.dtype.kind == "f" and 40 not in array.shape for array in result.fitted.values())
    assert not np.isin(
        cohort.visits["duration"], np.concatenate([a.ravel() for a in result.fitted.values()])
    ).any()

    images = np.vstack([array for array in result.fitted.values() if array.shape[-1:] == (160,)])
    rebuilt = matrix.values @ np.linalg.pinv(images) @ images
    assert np.linalg.matrix_rank(images) < 40 / 2  # and nothing says how much of each a scan has
    assert (matrix.values - rebuilt).std(axis=1).min() > 0.02


def test_covariates_must_be_given_and_known(cohort, protocol, analysed):
    settings = DMDSettings(**DTBZ, covariates=["Age", "site"], n_bootstrap=0)
    result, matrix = analysed(settings, cohort), select(settings, cohort, protocol)
    assert list(published(result).summary["covariates"]) == ["age", "site"]
    np.testing.assert_allclose(score(result, matrix)["value"], result.tables["scans"]["place"])
    for rows, reason in (
        (matrix.rows.drop(columns="age"), "needs 'age'"),
        (matrix.rows.assign(age="old"), "must hold numbers"),
    ):
        with pytest.raises(InputError, match=reason):
            score(result, replace(matrix, rows=rows))


def test_a_new_site_counts_as_an_average_one(cohort, protocol, analysed):
    cohort.visits["lms_worse"] += cohort.visits["site"].map({"a": 10, "b": 13, "c": 19})
    settings = PCLassoSettings(**QUICK, outcome="lms_worse", covariates="site")
    result, matrix = analysed(settings, cohort), select(settings, cohort, protocol)
    a, b, c, new, none = (
        score(result, replace(matrix, rows=matrix.rows.assign(site=site)))["value"]
        for site in [*"abcd", np.nan]
    )
    assert (c - a).mean() == pytest.approx(9, abs=2.5)
    np.testing.assert_allclose([new, none], [(a + b + c) / 3] * 2)


def test_intervals_stay_within_the_outcome_and_a_model_that_beat_nothing_is_silent(
    cohort, protocol, analysed
):
    cohort.visits["lms_better"] = cohort.visits["lms_better"].clip(0)
    settings = [
        PCLassoSettings(**DTBZ | {"name": key}, outcome=key, n_permutations=99)
        for key in ("lms_better", "lms_worse")
    ]
    cohort.visits["lms_worse"] = np.random.default_rng(1).poisson(7, len(cohort.visits)).astype(float)
    results, _ = across([analysed(one, cohort) for one in settings], cohort, protocol)
    real, noise = (
        score(result, select(one, cohort, protocol)) for result, one in zip(results, settings, strict=True)
    )
    assert real["low"].min() == 0 and real["high"].min() > 0
    assert noise[["value", "low", "high"]].isna().all(axis=None)


def test_two_analyses_that_differ_by_one_subject_do_not_give_that_scan_away(cohort, protocol, analysed):
    cohort.visits.loc[0, "lms_better"] = np.nan
    settings = [PCLassoSettings(**QUICK, outcome=outcome) for outcome in ("duration", "lms_better")]
    everyone, the_rest = (analysed(one, cohort).fitted["usual_mean"] for one in settings)
    scans = select(settings[0], cohort, protocol).values
    misses = np.linalg.norm(scans - (41 * everyone - 40 * the_rest), axis=1)
    assert misses[0] > 0.5 * np.median(np.linalg.norm(scans - everyone, axis=1))
