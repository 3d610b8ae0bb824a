"""Users' arrays as floats, or the reason that they are refused."""

from collections.abc import Collection
from typing import Any

import numpy as np

from petpatterns.core.errors import InputError, offer
from petpatterns.core.image import Array


def numbers(values: Any, name: str, n_rows: int | None = None) -> Array:
    try:
        array = np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {name} must be numbers: {error}.") from error
    if n_rows is not None and array.shape[:1] != (n_rows,):
        raise InputError(f"The {name} must have one row for each of the {n_rows} scans, not {array.shape}.")
    if not np.isfinite(array).all():
        row = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0, 0]
        raise InputError(f"Row {row} of the {name} holds NaN or infinity. Leave that scan out.")
    return array


def voxel_rows(values: Any) -> Array:
    voxels = numbers(values, "voxels")
    if voxels.ndim != 2 or not voxels.size:
        raise InputError(f"The voxels must be a matrix of scans × voxels, not of shape {voxels.shape}.")
    if len(voxels) > 1 and (voxels == voxels[0]).all():
        raise InputError("Every scan has the same voxel values, so there is no pattern to find.")
    return voxels


def varying(values: Any, name: str, n_rows: int) -> Array:
    """One number a scan, not all the same."""
    column = columns(values, name, n_rows)
    if column.shape[1] != 1:
        raise InputError(f"The {name} must be one number a scan, not {column.shape[1]}.")
    if np.ptp(column) == 0:
        raise InputError(f"The {name} is constant: every scan has {column[0, 0]:g}. It needs to vary.")
    return column[:, 0]


def columns(values: Any, name: str, n_rows: int) -> Array:
    """Scans × columns, with no columns for None."""
    return np.empty((n_rows, 0)) if values is None else numbers(values, name, n_rows).reshape(n_rows, -1)


def codes(labels: Any, name: str, n_rows: int) -> Array:
    """Labels numbered from 0 in order of appearance. With None, each row is its own."""
    if labels is None:
        return np.arange(n_rows)
    labels = np.asarray(labels)
    if labels.shape != (n_rows,):
        raise InputError(f"The {name} must be one label for each of the {n_rows} scans, not {labels.shape}.")
    if any(str(label) in ("nan", "None", "<NA>") for label in labels):
        raise InputError(f"Some of the {name} are missing. Give every scan its label.")
    seen: dict[str, int] = {}
    return np.array([seen.setdefault(str(label), len(seen)) for label in labels], int)


def require_subjects(subjects: Array, needed: int, purpose: str) -> None:
    if (found := len(np.unique(subjects))) < needed:
        raise InputError(f"Too few subjects: {purpose} needs at least {needed}, and has {found}.")


def require_choice(value: str, known: Collection[str], name: str) -> None:
    if value not in known:
        raise InputError(f"There is no {name} '{value}'. {offer(str(value), known)}.")


def require_count(value: Any, least: int, name: str, most: int = 100) -> None:
    if not isinstance(value, int | np.integer) or not least <= value <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")


def validated(estimator: Any, *data: Any, **options: Any) -> Any:
    """scikit-learn's checks of an estimator's data, with our kind of error."""
    from sklearn.utils.validation import validate_data

    try:
        return validate_data(estimator, *data, dtype=np.float64, **options)
    except ValueError as error:
        raise InputError(str(error)) from error
