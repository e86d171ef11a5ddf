"""Tables as CSV, TSV and Parquet, with text that a spreadsheet will not run."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from .files import atomic_file

# A spreadsheet runs a cell that starts like this, unless an apostrophe leads. Plain numbers are harmless.
_FORMULA = r"(?![+-]?[0-9.]+$)'*[=+\-@\t\r]"


def write_table(table: pd.DataFrame, path: str | Path) -> None:
    """Write Parquet, CSV or (for any other suffix) TSV, compressed as the name says."""
    name = re.sub(r"\.(gz|bz2|xz|zst|lz4)$", "", Path(path).name.lower())
    with atomic_file(path) as file:
        if name.endswith(".parquet"):
            table.to_parquet(file, index=False)
        else:
            separator = "," if name.endswith(".csv") else "\t"
            guarded(table).to_csv(file, sep=separator, index=False, lineterminator="\n", mode="wb")


def guarded(table: pd.DataFrame) -> pd.DataFrame:
    """With an apostrophe before any text, in a cell or the header, that a spreadsheet would run as a formula."""
    return _replace_in_text(table, f"^(?={_FORMULA})", "'")


def unguard(table: pd.DataFrame) -> pd.DataFrame:
    """Drop the apostrophes that `guarded` added."""
    return _replace_in_text(table, f"^'(?={_FORMULA})", "")


def read_table(path: str | Path) -> pd.DataFrame:
    """Read back a CSV or Parquet table of an output folder."""
    if Path(path).suffix == ".parquet":
        return pd.read_parquet(path)
    ids: Any = dict.fromkeys(["query_id", "doc_id", "system", "other"], str)
    return unguard(pd.read_csv(path, dtype=ids, keep_default_na=False, na_values=[""]))


def _replace_in_text(table: pd.DataFrame, pattern: str, replacement: str) -> pd.DataFrame:
    regex = re.compile(pattern)
    changed = table.copy(deep=False)
    for name, column in table.items():
        if column.dtype.kind == "O":
            texts = column.astype(str).unique() if column.dtype == object else column.dropna().unique()
            if edits := {text: regex.sub(replacement, text) for text in map(str, texts) if regex.match(text)}:
                changed[name] = column.astype(object).map(lambda cell, edits=edits: edits.get(str(cell), cell))
    return changed.rename(columns={name: regex.sub(replacement, name) for name in table if isinstance(name, str)})
