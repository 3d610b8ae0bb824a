"""The report's section on the cohort."""

import pandas as pd

from petpatterns.drawing import wording
from petpatterns.drawing.parts import Section, Table
from petpatterns.drawing.wording import capital, known, number, p_value
from petpatterns.methods.contract import Stored


def section(stored: Stored) -> Section | None:
    tables = stored.tables
    items = [_cohort(tables["cohort"], tables.get("cohort_tests"))] if "cohort" in tables else []
    if "outcomes" in tables:
        rows = [
            [
                capital(wording.variable(key, unit=True)),
                n,
                f"{low:.4g} to {high:.4g}",
                number(mean),
                number(sd),
            ]
            for key, n, low, high, mean, sd in tables["outcomes"].itertuples(index=False)
        ]
        columns = ["Outcome", "n", "Range", "Mean", "SD"]
        items.append(Table("The outcomes among patients", columns, rows, "tables/outcomes.tsv"))
    return Section("cohort", "Cohort", items=items) if items else None


def _cohort(described: pd.DataFrame, tests: pd.DataFrame | None) -> Table:
    groups = list(described["subgroup"].unique())
    cells: dict[tuple[str, str], dict[str, str]] = {}
    for row in described.fillna({"level": ""}).to_dict("records"):
        text = f"{number(row['mean'])}\xa0±\xa0{number(row['sd'])}" if known(row["mean"]) else str(row["n"])
        cells.setdefault((row["variable"], row["level"]), {})[row["subgroup"]] = text
    contrasts: dict[str, dict[str, str]] = {}
    for row in [] if tests is None else tests.to_dict("records"):
        name = f"p, {row['first']} vs {row['second']}"
        contrasts.setdefault(name, {})[row["variable"]] = p_value(row["p_value"])
    order = list(described["variable"].unique())
    rows = [
        [
            capital(wording.variable(key, unit=True)) + (f": {level}" if level != "" else ""),
            *(cells[key, level].get(group, "–") for group in groups),
            *(
                p_values.pop(key, "") for p_values in contrasts.values()
            ),  # once for all of a variable's levels
        ]
        for key, level in sorted(cells, key=lambda cell: order.index(cell[0]))
    ]
    note = "Counts, or mean ± SD, at each person's first scan."
    if tests is not None:
        note += f" Uncorrected tests: {wording.listed(tests['test'])}."
    return Table("The cohort", ["", *map(capital, groups), *contrasts], rows, "tables/cohort.tsv", note)
