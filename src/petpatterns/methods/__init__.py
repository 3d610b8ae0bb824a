"""The methods, in the order of the report. `contract.py` says what each one provides."""

from petpatterns.methods import cohort, course, pc_lasso, pca, trial
from petpatterns.methods.contract import Fitting

METHODS = [cohort.METHOD, pc_lasso.METHOD, course.METHOD, trial.METHOD, pca.METHOD]


def fittings() -> dict[str, Fitting]:
    """The methods that a study file can ask for, by the name of their table there."""
    return {method.fitting.settings.kind: method.fitting for method in METHODS if method.fitting}
