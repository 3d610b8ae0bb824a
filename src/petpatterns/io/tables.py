"""Tables as people save them: CSV, TSV and xlsx, read as text with each row's line number."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer
import pandas as pd
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from petpatterns.core.errors import InputError
from petpatterns.core.names import column_key

MAX_BYTES, MAX_ROWS, MAX_CELLS = 50_000_000, 200_000, 10_000_000
_MISSING = {
    "",
    "n/a",
    "na",
    "n.a.",
    "nan",
    "null",
    "#n/a",
    "-",
    "--",
    "–",
    "—",
    ".",
    "?",
    "missing",
    "unknown",
}
_NAMES = ("subject", "tracer")  # a subject may well be called NA
_HEADER_WITHIN = 30  # rows


@dataclass(frozen=True)
class TextTable:
    path: Path
    cells: pd.DataFrame  # text, or NaN where missing; the index is the line number
    written: dict[str, str]  # each column's name as the file has it
    separator: str = ""

    def error(self, line: int, column: str, problem: str, fix: str) -> InputError:
        return InputError.at(self.path, problem, fix, f"line {line}, column '{self.written[column]}'")


def read_table(path: Path, names: Mapping[str, Sequence[str]], owner: str | None = None) -> TextTable:
    """Read a table whose header is the first row with a subject column.

    `names` gives the spellings of each known column, the preferred one first. A table about one
    subject, its `owner`, has a session column instead.
    """
    if not path.is_file():
        raise InputError.at(path, "there is no such file", "Correct the path")
    if path.stat().st_size > MAX_BYTES:
        raise _too_large(path)
    keys, known = (
        set(names["session" if owner else "subject"]),
        {key for own in names.values() for key in own},
    )
    try:
        readings = []
        for name, rows, separator in _readings(path):
            top = list(islice(rows, _HEADER_WITHIN))
            headers = [at for at, (_, row) in enumerate(top) if keys & set(map(column_key, row))]
            # The first row that names a subject column, unless it is a title that stands alone on its line.
            if headers := [at for at in headers if sum(map(bool, top[at][1])) > 1] or headers:
                header = top[headers[0]][1]
                likeness = sum(map(bool, header)) > 1, len(known & set(map(column_key, header))) > 1
                readings.append(_Reading(likeness, name, chain(top[headers[0] :], rows), separator))
        if not readings:
            fix = 'Name that column subject, or give its name in the study file: columns.subject = "..."'
            raise InputError.at(path, "there is no 'subject' column", fix)
        best, *rivals = [one for one in readings if one.likeness == max(other.likeness for other in readings)]
        if rivals and not best.separator:
            sheets = " and ".join(f"'{one.sheet}'" for one in (best, *rivals))
            raise InputError.at(path, f"the sheets {sheets} all fit", "Hide the others, or save one as CSV")
        return _table(path, best.rows, best.separator, names, owner)
    except InputError:
        raise
    except Exception as error:  # each format's reader has errors of its own
        raise InputError.at(path, f"it cannot be read ({error})", "Save it again as CSV or xlsx") from error


Rows = Iterator[tuple[int, list[str]]]


class _Reading(NamedTuple):
    likeness: tuple[bool, bool]  # whether its header has several columns, and several known ones
    sheet: str
    rows: Rows
    separator: str


def _too_large(path: Path) -> InputError:
    limits = f"{MAX_BYTES // 10**6} MB, {MAX_ROWS:,} rows or {MAX_CELLS:,} cells"
    return InputError.at(path, f"it is over the limit of {limits}", "Keep only what is needed")


def _readings(path: Path) -> Iterator[tuple[str, Rows, str]]:
    """Each way to see the file as rows: every visible sheet, or every separator."""
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        import openpyxl  # it streams, where calamine fills a grid as far as the last stray space

        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
            sheet.reset_dimensions()
            yield sheet.title, _filled(enumerate(sheet.iter_rows(values_only=True), 1)), ""
    elif path.suffix.lower() in (".xls", ".ods"):
        old = CalamineWorkbook.from_path(str(path))
        for own in (own for own in old.sheets_metadata if own.visible == SheetVisibleEnum.Visible):
            yield own.name, _filled(enumerate(old.get_sheet_by_name(own.name).to_python(False), 1)), ""
    else:
        encodings = ["utf_8", "utf_16", "cp1252"]
        text = str(
            charset_normalizer.from_bytes(path.read_bytes(), threshold=1, cp_isolation=encodings).best()
        )
        if (
            text.count("\n") > MAX_ROWS
            and sum(1 for _ in re.finditer(r"(?m)^[,;\t| ]*[^,;|\s]", text)) > MAX_ROWS
        ):
            raise _too_large(path)
        for separator in ",;\t|":
            reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
            yield "", _filled(_numbered(reader)), separator


def _numbered(reader: Any) -> Iterator[tuple[int, Any]]:
    return ((reader.line_num, row) for row in reader)


def _filled(rows: Iterable[tuple[int, Any]]) -> Rows:
    for line, row in rows:
        if row and any(cells := ["" if cell is None else _text(cell) for cell in row]):
            yield line, cells


def _text(cell: object) -> str:
    whole = isinstance(cell, float) and cell.is_integer()
    return f"{cell:.0f}" if whole else str(cell).replace("\u200b", "").replace("\ufeff", "").strip()


def _table(
    path: Path, rows: Rows, separator: str, names: Mapping[str, Sequence[str]], owner: str | None
) -> TextTable:
    header_line, header = next(rows)
    keys = [column_key(cell) for cell in header]
    for key in keys:
        if key and keys.count(key) > 1:
            raise InputError.at(path, f"two columns are named '{key}'", "Rename one", f"line {header_line}")
    for name, spellings in names.items():
        if found := [keys.index(spelling) for spelling in spellings if spelling in keys]:
            keys = [name if at == found[0] else "" if key == name else key for at, key in enumerate(keys)]

    records: dict[int, dict[str, str]] = {}
    for line, row in rows:
        if len(records) > min(MAX_ROWS, MAX_CELLS // len(keys)):
            raise _too_large(path)
        if row == header:
            continue
        if any(row[len(keys) :]):
            problem = f"it has {len(row)} cells under {len(keys)} column names"
            raise InputError.at(
                path, problem, f"Put a value that holds '{separator}' in quotes", f"line {line}"
            )
        if separator and any(
            cell.partition("\n")[2].count(separator) >= max(len(keys) - 1, 1) for cell in row
        ):
            raise InputError.at(
                path, "a quote opens and never closes", "Close it, or remove it", f"before line {line}"
            )
        records[line] = {
            key: cell
            for key, cell in zip(keys, row, strict=False)
            if key and cell and cell.casefold() not in (("n/a",) if key in _NAMES else _MISSING)
        }
    columns = [key for key in keys if key]
    cells = pd.DataFrame(list(records.values()), index=list(records), columns=columns, dtype=object)
    if owner:
        cells["subject"] = owner
    table = TextTable(path, cells.dropna(how="all"), dict(zip(keys, header, strict=True)), separator)
    for line in table.cells.index[table.cells["subject"].isna()]:
        raise table.error(line, "subject", "the row names no subject", "Fill it in, or delete the row")
    return table
