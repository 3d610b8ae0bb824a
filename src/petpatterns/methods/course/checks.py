"""The arguments of a course, or the reason why they cannot be fitted."""

from typing import Any

import numpy as np
import pandas as pd

from petpatterns.core.errors import InputError
from petpatterns.core.image import Array
from petpatterns.numerics import arguments

MAX_RANK = 4
FEWEST_FOLLOWED = 4  # in each arm


def years(given: Any, n_rows: int) -> Array:
    values = arguments.varying(given, "duration", n_rows)
    if values.min() < 0:
        raise InputError(
            f"A duration is negative ({values.min():g}). Count years from a time before every scan."
        )
    return values


def floor(given: Any, shape: tuple[int, ...]) -> Array:
    values = arguments.numbers(0 if given is None else given, "floor")
    if values.shape not in ((), shape[1:], shape):
        raise InputError(
            f"The floor must be a number, or of shape {shape[1:]} or {shape}, not {values.shape}."
        )
    return np.broadcast_to(values, shape)


def rank(given: int | str, exact: bool, covariates: Array, arms: Any) -> int | None:
    """The rank, or None to choose it."""
    if exact and (given == "auto" or covariates.size or arms is not None):
        raise InputError(
            "The published DMD needs a stated rank, and takes no covariates or arms. Use the recommended one."
        )
    if given == "auto":
        return None
    arguments.require_count(given, 1, "rank")
    if not exact and int(given) > MAX_RANK:
        raise InputError(f"A cohort can separate at most {MAX_RANK} exponentials, not {given}.")
    return int(given)


def arms(given: Any, subjects: Array, years: Array) -> Array:
    """Each subject's arm: 1 for the higher value, else 0."""
    if np.shape(given) != subjects.shape or pd.isna(given).any():
        raise InputError(f"The arms need one value for each of the {len(subjects)} scans.")
    codes, names = pd.factorize(np.asarray(given), sort=True)
    if len(names) != 2:
        shown = ", ".join(map(str, names[:5]))
        raise InputError(f"Comparing paces needs two groups, not {len(names)}: {shown}.")
    own = pd.DataFrame({"arm": codes, "years": years}).groupby(subjects)
    if (own["arm"].nunique() > 1).any():
        raise InputError("A subject is in both groups. Give each subject one value at all their visits.")
    arm, followed = own["arm"].first().to_numpy(), (own["years"].nunique() > 1).to_numpy()
    for code, name in enumerate(names):
        if (count := (followed & (arm == code)).sum()) < FEWEST_FOLLOWED:
            raise InputError(
                f"Comparing paces needs {FEWEST_FOLLOWED} patients with repeat scans in each group, and "
                f"'{name}' has {count}."
            )
    return arm
