"""The course as a scikit-learn estimator. It validates and stores; the mathematics is elsewhere."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from petpatterns.core.image import Array
from petpatterns.methods.course.cohort_dmd import CohortDMD, checked_rank, checked_years
from petpatterns.methods.course.exact_dmd import exact_dmd, oscillation_notes, snapshots
from petpatterns.numerics import arguments
from petpatterns.numerics.resampling import FEWEST_DRAWS, MAX_BOOTSTRAP


class ProgressionDMD(BaseEstimator):
    """image(t) = Σ amplitudes_[k] × modes_[k] × exp(rates_[k] × (t − origin_)) over disease duration.

    Parameters
    ----------
    rank : int or "auto"
        The number of modes.
    method : {"cohort", "exact"}
        The exact one is the published procedure, which has no intervals.
    n_bootstrap : int
        Resamples of the subjects for the intervals. 0 skips them.
    random_state : int or None

    Attributes
    ----------
    rates_, rate_intervals_ : arrays of shape (rank,) and (rank, 2)
        Per year, slowest first. A mode that is absent or oscillates has a rate of NaN.
    modes_, amplitudes_ : arrays of shape (rank, voxels) and (rank,)
    identified_ : array of shape (rank,)
        Which rates the data determine. For any other, `fit` warns with the reason.

    Examples
    --------
    >>> matrix = load("results").matrix("DTBZ", "caudate", "better")
    >>> ProgressionDMD(rank=1).fit(matrix.values, matrix.rows["duration"]).rate_intervals_.shape
    (1, 2)
    """

    def __init__(
        self,
        rank: int | str = 2,
        method: str = "cohort",
        n_bootstrap: int = 1000,
        random_state: int | None = 0,
    ) -> None:
        self.rank = rank
        self.method = method
        self.n_bootstrap = n_bootstrap
        self.random_state = random_state

    def fit(self, X: Any, years: Any, groups: Any = None, covariates: Any = None, units: Any = 1.0) -> Self:
        """Fit X (scans × voxels), in which `groups` names each scan's subject.

        With `covariates` (scans × columns), the course is that at their means. The rates are fitted to each
        voxel over its `units`, so that joined tracers weigh alike.
        """
        arguments.require_choice(self.method, ("cohort", "exact"), "method")
        arguments.require_count(self.n_bootstrap, 0, "n_bootstrap", MAX_BOOTSTRAP)
        X = arguments.voxel_rows(arguments.validated(self, X))
        years, subjects = checked_years(years, len(X)), arguments.codes(groups, "groups", len(X))
        covariates = arguments.columns(covariates, "covariates", len(X))
        rank = checked_rank(self.rank, self.method == "exact", covariates)
        self.rate_intervals_: Array | None = None
        if rank and self.method == "exact":
            self.course_, self.eigenvalues_ = exact_dmd(*snapshots(X, years), rank)
            self.identified_, self.notes_ = ~np.isnan(self.course_.rates), oscillation_notes(self.course_)
        else:
            rng = np.random.default_rng(self.random_state)
            self.solution_ = model = CohortDMD(X, years, subjects, covariates, rank, rng, units)
            self.course_, self.identified_, self.notes_ = model.course, model.identified, model.notes
            self.covariate_effects_ = model.effects
            count = self.n_bootstrap if self.n_bootstrap >= FEWEST_DRAWS else 0
            # A fresh generator, so that two fits to the same subjects resample them alike.
            self.draws_ = model.bootstrap(count, np.random.default_rng(self.random_state))
            if count:
                self.rate_intervals_ = model.rate_intervals(self.draws_[0])
        self.rates_, self.origin_ = self.course_.rates, self.course_.origin
        self.modes_, self.amplitudes_ = self.course_.modes, self.course_.amplitudes
        self.rank_ = len(self.rates_)
        for note in self.notes_:
            warnings.warn(note, stacklevel=2)
        return self

    def predict(self, years: Any) -> Array:
        """The expected image at each duration, as years × voxels."""
        check_is_fitted(self)
        return self.course_.at(arguments.numbers(years, "durations").ravel())
