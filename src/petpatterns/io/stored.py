"""The formats that petpatterns writes: TSV, JSON and NPZ. Nothing is pickled."""

import io
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from petpatterns.core.image import Array

# A spreadsheet would run such text as a formula, so it is written behind an apostrophe.
_FORMULA = re.compile(r"^(?='*[=+\-@])")
_ESCAPED = re.compile(r"^'(?='*[=+\-@])")
_NAMES = ("subject", "session", "tracer", "region", "analysis", "name", "message", "site", "reason")


def _retyped(table: pd.DataFrame, pattern: re.Pattern[str], replacement: str) -> pd.DataFrame:
    def retype(cell: Any) -> Any:
        return pattern.sub(replacement, cell) if isinstance(cell, str) else cell

    text = [column for column, kind in table.dtypes.items() if kind.kind == "O"]
    return table.assign(**{column: table[column].map(retype) for column in text}).rename(columns=retype)


def tsv_text(table: pd.DataFrame) -> str:
    """The table as BIDS has it: n/a for what is missing, true and false in lower case."""
    flags = {name: table[name].map({True: "true", False: "false"}) for name in table.select_dtypes(bool)}
    table = _retyped(table.assign(**flags), _FORMULA, "'").replace({"": None})
    return table.to_csv(sep="\t", index=False, na_rep="n/a", lineterminator="\n")


def write_tsv(path: Path, table: pd.DataFrame) -> None:
    path.write_text(tsv_text(table), encoding="utf-8")


def read_tsv(path: Path) -> pd.DataFrame:
    text = path.read_text(encoding="utf-8")
    if not text.strip():
        return pd.DataFrame()
    as_text = dict.fromkeys(set(_NAMES) & set(text.partition("\n")[0].split("\t")), str)
    table = pd.read_csv(io.StringIO(text), sep="\t", dtype=as_text, na_values=["n/a"], keep_default_na=False)
    for name in {"session", "message"} & set(as_text):
        table[name] = table[name].astype(object).fillna("")
    return _retyped(table, _ESCAPED, "") if "'" in text else table


def json_text(values: Any) -> str:
    return json.dumps(values, indent=1, ensure_ascii=False, allow_nan=False) + "\n"


def write_json(path: Path, values: Any) -> None:
    path.write_text(json_text(values), encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_arrays(path: Any, arrays: Mapping[str, Any]) -> None:
    np.savez(path, **arrays)


def array_bytes(arrays: Mapping[str, Any]) -> bytes:
    write_arrays(buffer := io.BytesIO(), arrays)
    return buffer.getvalue()


def read_arrays(path: Path) -> dict[str, Array]:
    with np.load(path, allow_pickle=False) as arrays:
        return dict(arrays)
