"""Who belongs to a subgroup."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from pandas.api.types import is_numeric_dtype

from petpatterns.core.errors import InputError, offer
from petpatterns.core.image import Array
from petpatterns.core.names import column_key
from petpatterns.methods.settings import Range

ONSET_YEARS = 2
EARLY_YEARS = 3
BY_DURATION = ("onset", "early", "moderate")


def column(visits: pd.DataFrame, name: str) -> pd.Series:
    if (key := column_key(name)) not in visits:
        raise InputError(f"The clinical table has no column '{name}'. {offer(key, visits.columns)}.")
    return visits[key]


def numeric_column(visits: pd.DataFrame, name: str) -> pd.Series:
    values = column(visits, name)
    numbers = pd.to_numeric(values, errors="coerce").astype(float)
    if (text := values[values.notna() & numbers.isna()]).size:
        raise InputError(f"The column '{name}' must hold numbers here, and holds '{text.iloc[0]}'.")
    return numbers


def members(
    visits: pd.DataFrame,
    subgroup: str | Mapping[str, Any],
    with_controls: bool = False,
    scanned: Array | None = None,
) -> pd.Series:
    """Which visits belong. `with_controls` adds the controls to a choice among the patients.

    A patient has one stage, that of their first `scanned` visit, and takes part only while still in it.
    """
    patient, control = visits["group"] == "patient", visits["group"] == "control"
    if not isinstance(subgroup, str):
        chosen = patient | (control & with_controls)
        if "group" in map(column_key, subgroup):
            chosen = visits["group"].notna()
        for name, wanted in subgroup.items():
            # Controls have no duration, so a limit on it chooses among the patients alone.
            exempt = control & with_controls & column(visits, name)[control].isna().all()
            chosen = chosen & (_matches(visits, name, wanted) | exempt)
        return chosen
    if subgroup in BY_DURATION:
        years = numeric_column(visits, "duration")
        first = (
            (years if scanned is None else years.where(scanned)).groupby(visits["subject"]).transform("first")
        )
        stage = {
            "onset": years <= ONSET_YEARS,
            "early": years <= EARLY_YEARS,
            "moderate": (years > EARLY_YEARS) & ~(first <= EARLY_YEARS),
        }
        return (patient & stage[subgroup]) | (control & (with_controls or subgroup == "onset"))
    groups = {"patients": patient, "controls": control, "everyone": visits["group"].notna()}
    return groups[subgroup] | (control & with_controls)


def _matches(visits: pd.DataFrame, name: str, wanted: Range | list[float | str]) -> pd.Series:
    if isinstance(wanted, Range):
        low = -float("inf") if wanted.min is None else wanted.min
        return numeric_column(visits, name).between(low, float("inf") if wanted.max is None else wanted.max)
    values = column(visits, name)
    if is_numeric_dtype(values):
        return values.isin(pd.to_numeric(pd.Series(wanted), errors="coerce").dropna())
    return values.str.casefold().isin([label(value).casefold() for value in wanted])


def label(value: float | str) -> str:
    """A category's name, the same whether its column was read as numbers or as text."""
    return value if isinstance(value, str) else f"{value:.15g}"
