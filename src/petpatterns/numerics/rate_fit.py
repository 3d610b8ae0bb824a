"""Variable projection over real rates, for many weightings of the same scans at once.

Subjects differ mostly by an overall gain, which swamps a plain sum of squares. So the cost is the
log-determinant of the residuals' covariance, which discounts whichever directions are noisy.

That cost is quick to exploit a pattern that never changes, such as spill-in from the tissue around: it
would stop the slow mode's decay to fit it. So a problem may have a background, a constant pattern that
adds nothing to the regional mean.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from petpatterns.core.image import Array

# In e-folds over the span of the durations.
FASTEST_DECAY = -80.0
FASTEST_GROWTH = 6.0
LEAST_GAP = 0.5  # closer rates give two huge modes that cancel
STARTS = (1.5, 0.0, -0.6, -1.5, -3.0, -6.0, -10.0, -16.0, -28.0, -50.0)

GROWTH_HANDICAP = 10.0  # as a likelihood ratio statistic


def decay(rates: Array, years: Array) -> Array:
    """… × years × rank, from … × rank and … × years."""
    return np.exp(np.minimum(years[..., :, None] * np.nan_to_num(rates)[..., None, :], 300))


class Solution(NamedTuple):
    cost: Array  # fits
    design: Array  # fits × rows × (modes + covariates), times the root of the counts
    mixing: Array  # fits × (modes + covariates) × rows: takes such rows to coefficients
    coefficients: Array  # fits × (modes + covariates) × dimensions
    residuals: Array  # fits × rows × dimensions
    covariance: Array  # fits × dimensions × dimensions
    background: Array | float  # fits × 1 × dimensions
    constant: Array  # fits × rows × 1: the background's column, less what the design explains of it


@dataclass(frozen=True)
class RateProblem:
    points: Array  # rows × dimensions, each row divided by its expected size
    sizes: Array  # rows
    covariates: Array  # rows × columns, whose effects are in proportion to the size
    times: Array  # fits × rows, from 0 at the earliest scan to 1 at the latest
    counts: Array  # fits × rows
    level: Array | None = None  # the regional mean's direction, if there is a background

    def with_counts(self, counts: Array) -> "RateProblem":
        return replace(self, counts=counts, times=np.broadcast_to(self.times[0], counts.shape))

    def design(self, rates: Array) -> Array:
        covariates = np.broadcast_to(self.covariates, (len(rates), *self.covariates.shape))
        return np.concatenate([decay(rates, self.times) / self.sizes[:, None], covariates], axis=2)

    def solve(self, rates: Array) -> Solution:
        """The best modes for each fit's rates (fits × rank)."""
        root = np.sqrt(self.counts)[:, :, None]
        design, points = self.design(rates) * root, self.points * root
        normal = design.mT @ design
        # The small ridge lets a resample lack a category, or every scan that shows a mode.
        normal += np.eye(normal.shape[1]) * (1e-12 * normal + 1e-30)
        mixing = np.linalg.inv(normal) @ design.mT
        constant = column = root / self.sizes[:, None]
        background: Array | float = 0.0
        if self.level is not None:
            constant = column - design @ (mixing @ column)
            background = self._background(points - design @ (mixing @ points), constant, self.level)
            points = points - column * background
        coefficients = mixing @ points
        residuals = points - design @ coefficients
        covariance = self._covariance(residuals)
        cost = np.linalg.slogdet(covariance)[1]
        return Solution(cost, design, mixing, coefficients, residuals, covariance, background, constant)

    def _covariance(self, residuals: Array) -> Array:
        covariance = residuals.mT @ residuals / self.counts.sum(axis=1)[:, None, None]
        return covariance + 1e-9 * np.mean(self.points**2) * np.eye(residuals.shape[2])  # for noise-free data

    def _background(self, residuals: Array, constant: Array, level: Array) -> Array:
        """The likeliest constant pattern among those with no mean."""
        free = constant.mT @ residuals / (constant.mT @ constant + 1e-9)
        along = (self._covariance(residuals - constant * free) @ level)[:, None]
        return free - along * ((free @ level) / (along @ level))[:, None]

    def descend(self, start: Array, n_free: int | None = None) -> tuple[Array, Array]:
        """Each fit's rates and cost, by Gauss-Newton steps. Only the first `n_free` rates move."""
        rates = np.array(np.broadcast_to(start, (len(self.counts), start.shape[-1])))
        cost, step = self._cost_and_step(rates, n_free)
        active = np.arange(len(rates))
        for _ in range(60):
            trial = _allowed(rates[active] + step[active])
            moving = (np.abs(trial - rates[active]) > 1e-4 * (0.1 + np.abs(trial))).any(axis=1)
            active, trial = active[moving], trial[moving]
            if not len(active):
                break
            part = replace(self, times=self.times[active], counts=self.counts[active])
            new_cost, new_step = part._cost_and_step(trial, n_free)
            better = new_cost < cost[active]
            step[active] = np.where(better[:, None], new_step, step[active] / 3)
            rates[active[better]], cost[active[better]] = trial[better], new_cost[better]
        return rates, cost

    def search(self, rank: int) -> tuple[Array, float]:
        """The best rates and cost for the first fit, from the most promising of many starts.

        A growing mode can chase the few latest scans, so it must fit clearly better than a decaying one.
        """

        def ranked(rates: Array, costs: Array) -> Array:
            return np.argsort(costs + (rates[:, 0] > 1) * GROWTH_HANDICAP / len(self.points))

        starts = np.array(list(combinations(STARTS, rank)))
        costs = self.with_counts(np.repeat(self.counts[:1], len(starts), axis=0)).solve(starts).cost
        starts = starts[ranked(starts, costs)[:6]]
        rates, costs = self.with_counts(np.repeat(self.counts[:1], len(starts), axis=0)).descend(starts)
        best = ranked(rates, costs)[0]
        return rates[best], float(costs[best])

    def _cost_and_step(self, rates: Array, n_free: int | None) -> tuple[Array, Array]:
        fit = self.solve(rates)
        free = rates.shape[1] if n_free is None else n_free
        slopes = fit.design[:, :, :free] * self.times[:, :, None]
        slopes -= fit.design @ (fit.mixing @ slopes)
        modes = fit.coefficients[:, :free]
        whitened = np.linalg.solve(fit.covariance, modes.mT).mT
        gradient = (slopes.mT @ fit.residuals * whitened).sum(axis=2)
        hessian = (slopes.mT @ slopes) * (whitened @ modes.mT)
        if self.level is not None:  # what the background can mimic of a change in the rates costs nothing
            overlaps, means = slopes.mT @ fit.constant, modes @ self.level[:, None]
            spread = (fit.covariance @ self.level @ self.level)[:, None, None]
            mimicked = overlaps @ overlaps.mT / (fit.constant.mT @ fit.constant + 1e-9)
            hessian -= mimicked * (whitened @ modes.mT - means @ means.mT / spread)
        # A rate that presses on its bound stays there, and the others move without it.
        now = rates[:, :free]
        loose = ~(((now <= FASTEST_DECAY) & (gradient < 0)) | ((now >= FASTEST_GROWTH) & (gradient > 0)))
        hessian *= loose[:, :, None] & loose[:, None, :]
        hessian += np.eye(free) * (1e-9 * hessian + 1e-12)
        step = np.zeros_like(rates)
        step[:, :free] = np.linalg.solve(hessian, (gradient * loose)[:, :, None])[:, :, 0]
        reach = 1 + np.abs(rates) / 2
        return fit.cost, step / np.maximum(1, np.abs(step / reach).max(axis=1, keepdims=True))


def _allowed(rates: Array) -> Array:
    gaps = LEAST_GAP * np.arange(rates.shape[1])
    return np.minimum.accumulate(np.clip(rates, FASTEST_DECAY, FASTEST_GROWTH) + gaps, axis=1) - gaps
