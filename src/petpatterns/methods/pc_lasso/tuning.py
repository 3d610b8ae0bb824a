"""Held-out error along a penalty path, for many splits and outcomes at once."""

import numpy as np

from petpatterns.core.image import Array
from petpatterns.methods.pc_lasso.gram_pca import BATCH_ELEMENTS
from petpatterns.methods.pc_lasso.penalised import solve
from petpatterns.methods.pc_lasso.terms import Terms


class PathErrors:
    """The held-out sum of squares is quadratic in the coefficients, so no prediction is ever formed.

    Two classes are scored here by the linear fit to 0 and 1. Its λ is on the logistic fit's scale, since
    both bound the same covariance between a term and the residuals.
    """

    def __init__(self, terms: Terms, test: Array, tolerance: float) -> None:
        sets = terms.sets
        tested = terms.values.mT * test[:, None]
        self.terms = terms
        self.tolerance = tolerance
        self.curvature = tested @ terms.values
        self.slope = 2 * (tested - tested @ sets.basis @ (sets.basis.mT * sets.weights[:, None]))

    def __call__(self, outcomes: Array, top: Array, path: tuple[Array, Array]) -> Array:
        """Splits × steps × outcomes: the sum of squares, less that with no term at all.

        `top` is λmax, as splits × outcomes.
        """
        shares, l2 = (part[None, None, :, None] for part in path)
        targets = (self.terms.projector @ outcomes)[:, :, None]
        slopes = (self.slope @ outcomes)[:, :, None]
        errors = np.empty((len(targets), shares.size, outcomes.shape[1]))
        step = max(1, BATCH_ELEMENTS // (targets[0].size * shares.size))
        for start in range(0, len(targets), step):
            batch = slice(start, start + step)
            l1 = shares * top[batch, None, None]
            beta = solve(self.terms.gram[batch], targets[batch], l1, l2, self.tolerance)
            pull = (self.curvature[batch] @ beta.reshape(*beta.shape[:2], -1)).reshape(beta.shape)
            pull -= slopes[batch]
            np.einsum("bksp,bksp->bsp", beta, pull, out=errors[batch])
        return errors
