"""Least-squares sums of exponentials with real rates, by variable projection from many starts at once."""

from dataclasses import dataclass
from itertools import combinations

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


@dataclass(frozen=True)
class RateProblem:
    points: Array  # rows × dimensions
    others: Array  # rows × further columns of the design
    times: Array  # rows, from 0 at the earliest scan to 1 at the latest

    def search(self, rank: int) -> tuple[Array, Array, float]:
        """The best rates, their coefficients, and the log of the mean squared residual.

        A growing mode can chase the few latest scans, so it must fit clearly better than a decaying one.
        """

        def ranked(rates: Array, costs: Array) -> Array:
            return np.argsort(costs + (rates[:, 0] > 1) * GROWTH_HANDICAP / len(self.points))

        starts = np.array(list(combinations(STARTS, rank)))
        rates, costs = self._descend(starts[ranked(starts, self._step(starts)[0])[:6]])
        best = ranked(rates, costs)[0]
        return rates[best], self._step(rates[best][None])[2][0], float(costs[best])

    def _descend(self, rates: Array) -> tuple[Array, Array]:
        cost, step, _ = self._step(rates)
        for _ in range(60):
            trial = _allowed(rates + step)
            if (np.abs(trial - rates) <= 1e-7 * (0.1 + np.abs(trial))).all():
                break
            new_cost, new_step, _ = self._step(trial)
            better = (new_cost < cost)[:, None]
            step, rates = np.where(better, new_step, step / 3), np.where(better, trial, rates)
            cost = np.minimum(cost, new_cost)
        return rates, cost

    def _step(self, rates: Array) -> tuple[Array, Array, Array]:
        """For each row of rates: the cost, a Gauss-Newton step, and the coefficients."""
        rank, others = rates.shape[1], np.broadcast_to(self.others, (len(rates), *self.others.shape))
        design = np.concatenate([decay(rates, self.times), others], axis=2)
        normal = design.mT @ design
        mixing = np.linalg.solve(normal + np.eye(normal.shape[1]) * (1e-12 * normal + 1e-30), design.mT)
        coefficients = mixing @ self.points
        residuals, modes = self.points - design @ coefficients, coefficients[:, :rank]
        slopes = design[:, :, :rank] * self.times[:, None]
        slopes -= design @ (mixing @ slopes)
        gradient = (slopes.mT @ residuals * modes).sum(axis=2)
        # A rate that presses on its bound stays there, and the others move without it.
        loose = ~(((rates <= FASTEST_DECAY) & (gradient < 0)) | ((rates >= FASTEST_GROWTH) & (gradient > 0)))
        hessian = (slopes.mT @ slopes) * (modes @ modes.mT) * (loose[:, :, None] & loose[:, None, :])
        hessian += np.eye(rank) * (1e-9 * hessian + 1e-30)
        step = np.linalg.solve(hessian, (gradient * loose)[:, :, None])[:, :, 0]
        step /= np.maximum(1, np.abs(step / (1 + np.abs(rates) / 2)).max(axis=1, keepdims=True))
        cost = np.log((residuals**2).mean(axis=(1, 2)) + 1e-18 * np.mean(self.points**2) + 1e-300)
        return cost, step, coefficients


def _allowed(rates: Array) -> Array:
    gaps = LEAST_GAP * np.arange(rates.shape[1])
    return np.minimum.accumulate(np.clip(rates, FASTEST_DECAY, FASTEST_GROWTH) + gaps, axis=1) - gaps
