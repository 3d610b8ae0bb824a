"""Refits of a DMD, which show how far it can be trusted."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from petpatterns.core.image import Array
from petpatterns.core.matrix import VoxelMatrix
from petpatterns.methods.course.exact_dmd import exact_dmd, snapshots, whole_years
from petpatterns.methods.course.modes import Course
from petpatterns.numerics.rate_fit import decay

if TYPE_CHECKING:
    from petpatterns.methods.course.estimator import ProgressionDMD

SHIFTED_COHORTS = 20


class Refits(NamedTuple):
    rates: Array  # refits × rank
    amplitudes: Array  # refits × rank
    means: Array  # refits × rank × blocks: each mode's regional mean


@dataclass(frozen=True)
class Checks:
    explained: float
    draws: Refits  # bootstrap resamples; for exact DMD, each snapshot left out
    missing_years: Array
    missing: Refits  # without each of those years
    shifted: Refits  # with each subject's durations moved by −1, 0 or 1 year


def cohort_checks(
    dmd: "ProgressionDMD", matrix: VoxelMatrix, years: Array, covariates: Array, seed: int
) -> Checks:
    voxels, model = matrix.values, dmd.solution_
    gram, means = voxels @ voxels.T, matrix.block_means(voxels)

    def refits(rates: Array, mixing: Array) -> Refits:
        products = (mixing.reshape(-1, len(gram)) @ gram).reshape(mixing.shape)
        return Refits(rates, np.sqrt(np.maximum((products * mixing).sum(axis=2), 0)), mixing @ means)

    rounded, shifted = whole_years(years), _shifted(years, matrix.subjects, seed)
    distinct = np.unique(rounded)
    distinct = distinct[[len(np.unique(years[rounded != year])) > model.rank for year in distinct]]
    adjustment = model.problem.sizes[:, None] * (covariates - model.covariate_means) @ model.effects
    return Checks(
        explained=_explained(voxels, model.course.at(years) + adjustment),
        draws=refits(*dmd.draws_),
        missing_years=distinct,
        missing=refits(*model.refit((rounded != distinct[:, None]).astype(float))),
        shifted=refits(*model.refit(np.ones(shifted.shape), shifted)),
    )


def exact_checks(course: Course, matrix: VoxelMatrix, years: Array, seed: int) -> Checks:
    (distinct, images), rank = snapshots(matrix.values, years), len(course.rates)

    def refits(series: list[tuple[Array, Array]]) -> Refits:
        courses = [exact_dmd(*one, rank)[0] for one in series if len(one[0]) > rank]
        rates = np.reshape([other.rates for other in courses], (-1, rank))
        # Every refit's amplitudes are referred to the same year, even if it lacks the first snapshot.
        moved = [c.images * decay(c.rates, np.array([course.origin - c.origin])).T for c in courses]
        scaled = np.reshape(moved, (-1, *course.images.shape))
        return Refits(rates, np.linalg.norm(scaled, axis=2), matrix.block_means(scaled))

    missing = refits([(distinct[distinct != year], images[distinct != year]) for year in distinct])
    shifted = refits([snapshots(matrix.values, moved) for moved in _shifted(years, matrix.subjects, seed)])
    explained = _explained(images, course.at(course.origin + np.arange(len(images))))
    return Checks(explained, missing, distinct[: len(missing.rates)], missing, shifted)


def _shifted(years: Array, subjects: Array, seed: int) -> Array:
    shifts = np.random.default_rng([seed, 2]).integers(-1, 2, (SHIFTED_COHORTS, subjects.max() + 1))
    return np.maximum(years + shifts[:, subjects], 0)


def _explained(data: Array, fit: Array) -> float:
    """The share of the sum of squares about zero, as is usual for DMD."""
    return float(1 - np.linalg.norm(data - fit) ** 2 / np.linalg.norm(data) ** 2)
