"""Numbers and dates as people type them. What is ambiguous is refused, never guessed."""

import re
from collections.abc import Sequence
from datetime import datetime

import pandas as pd
from dateutil import parser

from petpatterns.io.tables import TextTable

_NUMBER = r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d{1,2})?"
_MAYBE_THOUSANDS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
# Marks that can only be for thousands: spaces, apostrophes, a mark that recurs, or one before another kind.
_GROUPED = re.compile(
    r"([+-]?[1-9]\d{0,2}(?:(?P<mark>[,.'’\s])\d{3})(?:(?P=mark)\d{3})*)((?!(?P=mark))[.,]\d+)?"
)
_WRITE_DATES = "Write dates as 2024-01-31. A spreadsheet turns a year in a date cell into a day of 1905"
_DAY_AND_MONTH = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2\d{2,4}\b")


def _tidied(table: TextTable, column: str) -> pd.Series:
    return table.cells[column].dropna().astype(str).str.replace("−", "-").str.removeprefix("'")


def _ungrouped(text: pd.Series) -> pd.Series:
    def plain(cell: str) -> str:
        match = None if re.fullmatch(_NUMBER, cell) else _GROUPED.fullmatch(cell)
        return match[1].replace(match["mark"], "") + (match[3] or "").replace(",", ".") if match else cell

    return text.map(plain).astype(str)


def holds_numbers(table: TextTable, column: str) -> bool:
    """Whether most of the column's cells are numbers, so that any other is a slip."""
    text = _ungrouped(_tidied(table, column))
    return bool(text.empty or text.str.fullmatch(_NUMBER).mean() >= 0.5)


def numbers(table: TextTable, column: str) -> pd.Series:
    text = _ungrouped(_tidied(table, column))
    for line, cell in text[~text.str.fullmatch(_NUMBER)].items():
        raise table.error(line, column, f"'{cell}' is not a number", "Give a plain number, or leave it empty")
    commas, points = (text[text.str.contains(mark, regex=False)] for mark in ",.")
    grouped = text.str.fullmatch(_MAYBE_THOUSANDS)
    # A comma is a decimal mark if any cell shows it to be, or if semicolons separate the columns.
    decimal_commas = not grouped[commas.index].all() or (table.separator == ";" and points.empty)
    european = decimal_commas or (table.separator == ";" and grouped[points.index].all())
    doubtful = points if european else commas
    for line, cell in doubtful[grouped[doubtful.index]].items():
        problem = f"the mark in '{cell}' could stand for decimals or thousands"
        raise table.error(line, column, problem, "Use decimal points throughout, and no thousands mark")
    return text.str.replace(",", ".").astype(float).reindex(table.cells.index)


def years(table: TextTable, columns: Sequence[str]) -> pd.DataFrame:
    """Dates as fractional years. A month or a year alone stands for its middle."""
    text = {column: _tidied(table, column) for column in columns}
    numeric = [match for cells in text.values() for cell in cells if (match := _DAY_AND_MONTH.match(cell))]
    day_first = any(int(match[1]) > 12 or match[2] == "." for match in numeric)
    settled = day_first != any(int(match[3]) > 12 for match in numeric)

    def year(line: int, column: str, cell: str) -> float:
        match = _DAY_AND_MONTH.match(cell)
        if match and not settled and int(match[1]) != int(match[3]):
            raise table.error(
                line, column, f"'{cell}' could be day or month first", "Write dates as 2024-01-31"
            )
        try:
            middle = datetime(1, 7, 1 if len(cell) == 4 else 15)
            date, other = (
                parser.parse(cell, default=default, dayfirst=bool(match) and day_first, ignoretz=True)
                for default in (middle, middle.replace(month=1))
            )
            if len(cell) != 4 and date.month != other.month:  # such as 2015/16, in which it found no month
                date = datetime.min
        except (ValueError, OverflowError):
            date = datetime.min
        if not 1910 < date.year < 2200:
            raise table.error(line, column, f"'{cell}' is not a date", _WRITE_DATES)
        return 2000 + (date - datetime(2000, 1, 1)).days / 365.25

    parsed = {
        column: {line: year(line, column, cell) for line, cell in text[column].items()} for column in text
    }
    return pd.DataFrame(parsed, index=table.cells.index, dtype=float)
