"""The models that a comparison sets side by side, how each fares, and the permutation test of two."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from petpatterns.core.image import Array
from petpatterns.methods.pc_lasso.penalised import Fit, fit, predictions
from petpatterns.methods.pc_lasso.regression import Model, Problem, fit_model, nested, refit
from petpatterns.methods.pc_lasso.terms import Terms
from petpatterns.numerics import resampling
from petpatterns.numerics.resampling import Splits


class Learner(NamedTuple):
    fit: Callable[[Array], Fit]  # takes rows × outcomes to every split's fits
    predictor: Array  # of the fit to everyone


class Trial:
    """How one learner fares on the real outcome."""

    def __init__(self, learner: Learner, problem: Problem, splits: Splits) -> None:
        self.predictor = learner.fit(problem.outcome[:, None]).predictor[:, :, 0]
        self.fitted = predictions(learner.predictor, problem.classify)
        predicted, self._tested = predictions(self.predictor, problem.classify), splits.test.sum(axis=0)
        self.losses = splits.test * (predicted - problem.outcome) ** 2
        self.held_out = (splits.test * predicted).sum(axis=0) / self._tested

    def error(self, copies: Array) -> Array:
        """The held-out error, with each row counted so many times."""
        return copies @ self.losses.sum(axis=0) / (copies @ self._tested)


def unpenalised(problem: Problem, splits: Splits, columns: Array) -> Learner:
    def learner(counts: Array) -> Callable[[Array], Fit]:
        terms = Terms.unpenalised(counts, columns)
        return lambda outcomes: fit(terms, outcomes, np.zeros(1), np.zeros(1), problem.classify)

    return Learner(
        learner(splits.train), learner(problem.everyone())(problem.outcome[:, None]).predictor[0, :, 0]
    )


def penalised(problem: Problem, splits: Splits, inner: Splits | None) -> tuple[Model, Learner]:
    trained = problem.terms(splits.train)[0]
    model = fit_model(problem, trained, splits.test)
    if inner is None:  # as published: the splits that chose λ also report the error
        return model, Learner(lambda _: refit(problem, model, trained), model.predictor)
    return model, Learner(nested(problem, trained, inner), model.predictor)


def permuted_ratios(
    problem: Problem,
    splits: Splits,
    sites: Array,
    model: Learner,
    baseline: Learner,
    count: int,
    rng: Generator,
) -> Array:
    """The ratio of test errors: first for the real outcome, then for outcomes that hold only the baseline."""
    draw = resampling.null_classes if problem.classify else resampling.null_outcomes
    nulls = draw(problem.outcome, baseline.predictor, problem.subjects, sites, count, rng)
    outcomes = np.column_stack([problem.outcome, nulls])
    split, row = np.nonzero(splits.test)

    def errors(learner: Learner, batch: Array) -> Array:
        guesses = predictions(learner.fit(batch).predictor[split, row], problem.classify)
        return np.maximum(((guesses - batch[row]) ** 2).sum(axis=0), 1e-300)

    width = np.clip(2**21 // splits.test.size, 1, 128)  # bounds the memory
    batches = np.split(outcomes, range(width, count + 1, width), axis=1)
    return np.concatenate([errors(model, batch) / errors(baseline, batch) for batch in batches])
