from dataclasses import replace

import numpy as np
import pytest
from fitting import across
from scipy import stats

from petpatterns.methods.course.settings import DMDSettings
from petpatterns.methods.pc_lasso.holm import holm
from petpatterns.methods.pc_lasso.settings import PCLassoSettings
from petpatterns.methods.pca.settings import PCASettings


def test_p_values_are_adjusted_over_the_analyses_that_were_tested(cohort, protocol, analysed):
    common = {"tracer": "DTBZ", "side": "better"}
    results = [
        analysed(PCLassoSettings(name=outcome, outcome=outcome, n_permutations=count, **common), cohort)
        for outcome, count in (("duration", 29), ("lms_worse", 29), ("age", 0))
    ]
    (found, _, untested), tables = across(results, cohort, protocol)
    assert found.summary["p_vs_constant_holm"] == pytest.approx(2 / 30)
    assert found.summary["beats_constant"] and not found.summary["beats_constant_holm"]
    assert "p_vs_mean_holm" not in untested.summary
    assert tables["pc_lasso"]["analysis"].tolist() == ["duration", "lms_worse", "age"]


def test_the_cohort_table_counts_each_subject_once(make_cohort, protocol):
    cohort = make_cohort(visits=2)
    tables = across([], cohort, protocol)[1]
    first = cohort.visits.drop_duplicates("subject")
    ages = [first["age"][first["group"] == group] for group in ("control", "patient")]
    row = tables["cohort"].query("subgroup == 'patients' and variable == 'age'").iloc[0]
    assert (row["n"], row["mean"]) == (41, pytest.approx(ages[1].mean()))
    test = tables["cohort_tests"].query("variable == 'age' and first == 'controls'").iloc[0]
    assert test["p_value"] == pytest.approx(stats.ttest_ind(*ages, equal_var=False).pvalue)
    assert set(tables) == {"cohort", "cohort_tests", "outcomes"}


def test_loadings_match_whatever_their_order_and_sign(cohort, protocol, analysed):
    first = analysed(PCASettings(name="first", tracer="DTBZ", side="better", n_components=3), cohort)
    mixed = first.maps["loadings"][[2, 0, 1]] * np.array([[-1], [1], [1]])
    second = replace(first, summary=first.summary | {"name": "second"}, maps=first.maps | {"loadings": mixed})
    tables = across([first, second], cohort, protocol)[1]
    matches, groups = tables["loading_matches"], tables["loading_groups"]
    assert matches[["second_component", "sign"]].to_numpy().tolist() == [[2, 1], [3, 1], [1, -1]]
    assert groups.groupby("group")["component"].agg(list).tolist() == [[1, 2], [2, 3], [3, 1]]


def test_two_one_sided_analyses_give_the_lag(make_cohort, protocol, analysed):
    cohort = make_cohort(n_patients=300)
    sides = [
        analysed(DMDSettings(name=s, tracer="DTBZ", side=s, n_bootstrap=200), cohort)
        for s in ("better", "worse")
    ]
    lag = across(sides, cohort, protocol)[1]["lags"].iloc[0]
    assert 4 < lag["low"] < 8 < lag["high"] < 30
    assert "lags" not in across(sides, cohort, replace(protocol, sides="image"))[1]

    women = analysed(
        DMDSettings(name="w", tracer="DTBZ", side="worse", subgroup={"sex": "F"}, n_bootstrap=200), cohort
    )
    assert "lags" not in across([sides[0], women], cohort, protocol)[1]


def test_fits_of_different_ranks_give_no_lag(cohort, protocol, analysed):
    def lags(*ranks):
        sides = zip(("better", "worse"), ranks, strict=True)
        fits = [
            analysed(DMDSettings(name=s, tracer="DTBZ", side=s, rank=k, n_bootstrap=0), cohort)
            for s, k in sides
        ]
        return "lags" in across(fits, cohort, protocol)[1]

    assert lags(1, 1) and not lags(1, 2)


def test_holm_steps_down_and_never_reorders():
    np.testing.assert_allclose(holm(np.array([0.04, 0.01, 0.03, 0.7])), [0.09, 0.04, 0.09, 0.7])
