"""Clinical columns as numbers, coded the same way when a model is fitted and when it is used."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from petpatterns.core.errors import InputError
from petpatterns.core.image import Array
from petpatterns.core.names import column_key
from petpatterns.methods.subgroups import label, numeric_column

Coding: TypeAlias = dict[str, list[str] | None]  # column → its categories, or None for a number


def coding_of(rows: pd.DataFrame, names: Iterable[str], hold_out: str | None = None) -> Coding:
    """Text is a category, and so are `site` and the held-out column even if they are numbered."""
    coding: Coding = {}
    for key in map(column_key, names):
        if is_numeric_dtype(rows[key]) and key not in ("site", column_key(hold_out or "")):
            coding[key] = None
            continue
        coding[key] = levels = sorted(set(rows[key].map(label)))
        if len(levels) > max(2, len(rows) // 2):
            raise InputError(
                f"The column '{key}' is read as {len(levels)} categories for {len(rows)} scans. "
                "If it is meant to hold numbers, correct the cells that do not."
            )
    return coding


def encoded(rows: pd.DataFrame, coding: Coding) -> pd.DataFrame:
    """A column for each number, and one for each category but the first."""
    columns: dict[str, Array] = {}
    for key, levels in coding.items():
        if key == "site" and levels:  # any other, or none, is taken as an average one
            names = rows.reindex(columns=[key])[key].map(label).to_numpy(str)
            for level in levels[1:]:
                columns[f"{key}={level}"] = np.where(np.isin(names, levels), names == level, 1 / len(levels))
            continue
        missing = rows[key].isna() if key in rows else np.ones(len(rows), bool)
        if missing.any():
            subject = rows["subject"][missing].iloc[0]
            raise InputError(
                f"The model needs '{key}', and {subject} has none. Add it to the clinical table."
            )
        if levels is None:
            columns[key] = numeric_column(rows, key).to_numpy()
            continue
        values = rows[key].map(label)
        if unseen := sorted(set(values) - set(levels)):
            raise InputError(f"The model has not seen {key} '{unseen[0]}'. It knows: {', '.join(levels)}.")
        columns |= {f"{key}={level}": (values == level).to_numpy(float) for level in levels[1:]}
    return pd.DataFrame(columns, index=rows.index, dtype=float)
