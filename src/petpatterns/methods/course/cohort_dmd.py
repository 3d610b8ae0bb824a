"""DMD of a cohort: every scan at its own duration, with real rates and a bootstrap over subjects."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.special import chdtri

from petpatterns.core.errors import InputError
from petpatterns.core.image import Array
from petpatterns.methods.course.modes import Course, padded
from petpatterns.numerics import arguments, resampling
from petpatterns.numerics.rate_fit import FASTEST_DECAY, FASTEST_GROWTH, RateProblem, decay
from petpatterns.numerics.svd import inverse_root, singular_axes

MAX_RANK = 4
MAX_AUTO_RANK = 3
MOSTLY_ONE_SIGN = 0.5  # the cosine of a pattern with a uniform one
SPARE_SUBJECTS = 4  # beyond one for each mode and covariate


def size_trend(voxels: Array, years: Array) -> Array:
    """A smooth curve through the scans' norms, for `expected_sizes`. Their geometric mean is 1 on it."""
    logs = np.log(np.maximum(np.linalg.norm(voxels, axis=1), 1e-300))
    return np.polyfit(np.log1p(years), logs - logs.mean(), min(2, len(np.unique(years)) - 1))


def expected_sizes(trend: Array, years: Array) -> Array:
    return np.exp(np.polyval(trend, np.log1p(years)))


def checked_years(years: Array, n_rows: int) -> Array:
    years = arguments.varying(years, "duration", n_rows)
    if years.min() < 0:
        raise InputError(
            f"A duration is negative ({years.min():g}). Count years from a time before every scan."
        )
    return years


def checked_rank(rank: int | str, exact: bool, covariates: Array) -> int | None:
    """The rank, or None to choose it."""
    if exact and (rank == "auto" or covariates.size):
        raise InputError(
            "The published DMD needs a stated rank and takes no covariates. Use the recommended one."
        )
    if rank == "auto":
        return None
    arguments.require_count(rank, 1, "rank")
    if not exact and int(rank) > MAX_RANK:
        raise InputError(f"A cohort can separate at most {MAX_RANK} exponentials, not {rank}.")
    return int(rank)


class CohortDMD:
    """The fit, and refits of it to other weightings and durations of the same scans.

    `rank=None` chooses the rank by held-out error. `notes` says which rates the data cannot identify.
    The rates are fitted to each voxel over its `units`; the modes keep the voxels' own.
    """

    def __init__(
        self,
        voxels: Array,
        years: Array,
        subjects: Array,
        covariates: Array,
        rank: int | None,
        rng: Generator,
        units: Array | float = 1.0,
    ) -> None:
        n_subjects, n_covariates = subjects.max() + 1, covariates.shape[1]
        arguments.require_subjects(subjects, (rank or 1) + n_covariates + SPARE_SUBJECTS, "this DMD")
        n_durations = len(np.unique(years))
        if n_durations <= (rank or 1):
            raise InputError(
                f"DMD of rank {rank} needs {(rank or 1) + 1} distinct durations, and has {n_durations}."
            )
        most = rank or max(1, min(MAX_AUTO_RANK, n_durations - 2, (n_subjects - n_covariates) // 8))
        self.subjects, self.years = subjects, years
        self.first, self.span = years.min(), np.ptp(years)
        unitless = voxels / units
        self.trend = size_trend(unitless, years)
        sizes = expected_sizes(self.trend, years)
        # A log-determinant needs several times more subjects than dimensions.
        n_axes = min(max(4, most + 2), max(most, (n_subjects - n_covariates - most) // 3))
        self.axes = singular_axes(unitless / sizes[:, None], n_axes)[0]
        self.covariate_means = covariates.mean(axis=0)
        scales = inverse_root(covariates.var(axis=0), 0)
        self.problem = RateProblem(
            points=unitless @ self.axes.T / sizes[:, None],
            sizes=sizes,
            covariates=(covariates - self.covariate_means) * scales,
            times=(years[None] - self.first) / self.span,
            counts=np.ones((1, len(years))),
        )

        self._level = self.axes.sum(axis=1) / np.sqrt(voxels.shape[1])  # the regional mean's direction
        self.problem = _with_background_if_needed(self.problem, self._level, most, n_subjects - n_covariates)
        fits = [self.problem.search(size) for size in range(1, most + 1)]
        self.rank_errors = None if rank else self._held_out_errors([rates for rates, _ in fits], rng)
        self.rank = rank or _simplest_adequate(self.rank_errors)
        evidence = _evidence(n_subjects - n_covariates, self.rank, len(self.axes))
        gains = [evidence * (fits[k - 1][1] - fits[k][1]) for k in range(1, self.rank)]
        real = chdtri(len(self.axes) + 1, 0.01)
        # A mode that grows as fast as it may is only chasing the latest scan.
        sound = [rates[0] < FASTEST_GROWTH for rates, _ in fits]
        found = max([1, *(k + 1 for k, gain in enumerate(gains, 1) if gain > real and sound[k])])
        self.rank = rank or found
        self.scaled_rates, cost = fits[found - 1]
        slow = self.problem.solve(self.scaled_rates[None]).coefficients[0, 0]
        self._slow_shows_in_mean = abs(slow @ self._level) > MOSTLY_ONE_SIGN * np.linalg.norm(slow)

        self.identified = np.arange(self.rank) < found
        self.notes = [
            f"The data do not show a mode {k + 1}, so it has no rate. A mode that fades within "
            f"{self.first:.1f} years, the shortest duration, could not be seen."
            if self.first >= 1
            else f"The data do not show a mode {k + 1}, so it has no rate."
            for k in range(found, self.rank)
        ]
        instant = np.append(self.scaled_rates[:-1], FASTEST_DECAY)
        if found > 1 and evidence * (self.problem.descend(instant, found - 1)[1][0] - cost) < chdtri(1, 0.05):
            self.identified[found - 1] = False
            self.notes.append(
                f"The rate of mode {found} cannot be identified: only the earliest scans show the mode, "
                "and any faster decay fits them as well."
            )

        rates, mixing = self._unscaled(self.problem, self.scaled_rates[None])
        self.course = Course(rates[0], mixing[0, : self.rank] @ voxels, 0.0)
        self.effects = mixing[0, self.rank :] @ voxels * scales[:, None]  # covariates × voxels, at size 1

    def refit(self, counts: Array, years: Array | None = None) -> tuple[Array, Array]:
        """Rates (fits × rank), and the weights (fits × rank × rows) that make each mode from the scans."""
        problem = self.problem.with_counts(counts)
        if years is not None:
            problem = replace(problem, times=(years - self.first) / self.span)
        rates, mixing = self._unscaled(problem, problem.descend(self.scaled_rates)[0])
        return rates, mixing[:, : self.rank]

    def bootstrap(self, count: int, rng: Generator) -> tuple[Array, Array]:
        return self.refit(resampling.bootstrap(self.subjects, count, rng))

    def rate_intervals(self, draws: Array) -> Array:
        """Rank × (low, high), infinite on a side where the data set no limit."""
        intervals = resampling.interval(draws)
        intervals[np.isnan(self.course.rates)] = -np.inf, np.inf
        intervals[~self.identified | (intervals[:, 0] <= 0.999 * FASTEST_DECAY / self.span), 0] = -np.inf
        intervals[intervals[:, 1] >= 0.999 * FASTEST_GROWTH / self.span, 1] = np.inf
        return intervals

    def _unscaled(self, problem: RateProblem, scaled_rates: Array) -> tuple[Array, Array]:
        if self._slow_shows_in_mean:
            # The pattern adds next to nothing on the slow rate, and a background too faint to detect would
            # still pull it toward zero. So that rate's last word goes to the regional mean.
            means = replace(problem, points=problem.points @ self._level[:, None], level=None)
            scaled_rates = means.descend(scaled_rates, 1)[0]
        rates, found = scaled_rates / self.span, scaled_rates.shape[1]
        mixing = problem.solve(scaled_rates).mixing * (np.sqrt(problem.counts) / problem.sizes)[:, None]
        modes = mixing[:, :found] * decay(rates, np.array([-self.first])).mT
        mixing = np.concatenate([padded(modes, self.rank, 0, axis=1), mixing[:, found:]], axis=1)
        return padded(rates, self.rank, np.nan, axis=1), mixing

    def _held_out_errors(self, starts: list[Array], rng: Generator) -> Array:
        """Ranks × subjects: the negative log-likelihood of held-out scans, with Student's heavy tails."""
        splits = resampling.repeated_folds(self.subjects, 4, rng)
        problem = self.problem.with_counts(splits.train)
        freedom, errors = 8, []
        for start in starts:
            rates = problem.descend(start)[0]
            fit = problem.solve(rates)
            misses = problem.points - problem.design(rates) @ fit.coefficients
            misses -= fit.background / problem.sizes[:, None]
            distances = (misses @ np.linalg.inv(fit.covariance) * misses).sum(axis=2)
            losses = (fit.cost[:, None] + (freedom + len(self.axes)) * np.log1p(distances / freedom)) / 2
            by_row = (splits.test * losses).sum(axis=0) / splits.test.sum(axis=0)
            errors.append(np.bincount(self.subjects, by_row) / np.bincount(self.subjects))
        return np.array(errors)


def _evidence(n_subjects: int, rank: int, n_axes: int) -> float:
    """Turns a fall in cost into a likelihood ratio, with Bartlett's correction for small samples."""
    return max(n_subjects - rank - n_axes / 2, 1)


def _with_background_if_needed(problem: RateProblem, level: Array, rank: int, n_subjects: int) -> RateProblem:
    """A background costs a fast rate some precision, so beside one it has to earn its place.

    Both models are judged at the background model's rates: at its own, the other would hide its misfit.
    """
    if len(level) < 2 or np.linalg.norm(level) < MOSTLY_ONE_SIGN:
        return problem
    richer = replace(problem, level=level)
    if rank == 1:
        return richer
    rates, cost = richer.search(rank)
    gain = _evidence(n_subjects, rank, len(level)) * (problem.solve(rates[None]).cost[0] - cost)
    return richer if gain > chdtri(len(level) - 1 + rank, 0.001) else problem


def _simplest_adequate(errors: Array | None) -> int:
    """The lowest rank whose held-out error is within one standard error of the best."""
    assert errors is not None
    excess = errors - errors[errors.mean(axis=1).argmin()]
    margins = excess.std(axis=1, ddof=1) / np.sqrt(errors.shape[1])
    return int(np.argmax(excess.mean(axis=1) <= margins)) + 1
