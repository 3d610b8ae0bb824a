"""Least-squares exponentials through one number a scan, such as a region's mean."""

from typing import NamedTuple

import numpy as np

from petpatterns.core.image import Array
from petpatterns.numerics.rate_fit import RateProblem, decay


class Exponentials(NamedTuple):
    rates: Array
    amplitudes: Array  # at duration 0
    offset: float
    aic: float

    def at(self, years: Array) -> Array:
        return decay(self.rates, years) @ self.amplitudes + self.offset


def fit_exponentials(years: Array, values: Array, count: int, offset: bool = False) -> Exponentials:
    n_rows, first, span = len(years), years.min(), np.ptp(years)
    ones = np.ones(n_rows)
    # In one dimension the log-determinant is the log of the mean squared residual.
    problem = RateProblem(
        values[:, None], ones, np.ones((n_rows, int(offset))), (years[None] - first) / span, ones[None]
    )
    scaled, cost = problem.search(count)
    coefficients = problem.solve(scaled[None]).coefficients[0, :, 0]
    amplitudes = coefficients[:count] * decay(scaled / span, np.array([-first]))[0]
    aic = n_rows * (cost + np.log(2 * np.pi) + 1) + 2 * (2 * count + offset + 1)
    return Exponentials(scaled / span, amplitudes, float(coefficients[count:].sum()), float(aic))
