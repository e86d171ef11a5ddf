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
            guarded = _replace_in_text(table, f"^(?={_FORMULA})", "'")
            guarded.to_csv(
                file, sep="," if name.endswith(".csv") else "\t", index=False, lineterminator="\n", mode="wb"
            )


def unguard(table: pd.DataFrame) -> pd.DataFrame:
    """Drop the apostrophes with which `write_table` kept text from being run as a formula."""
    return _replace_in_text(table, f"^'(?={_FORMULA})", "")


def read_table(path: str | Path) -> pd.DataFrame:
    """Read back a CSV or Parquet table of an output folder."""
    if Path(path).suffix == ".parquet":
        return pd.read_parquet(path)
    ids: Any = dict.fromkeys(["query_id", "doc_id"], str)
    return unguard(pd.read_csv(path, dtype=ids, keep_default_na=False, na_values=[""]))


def _replace_in_text(table: pd.DataFrame, pattern: str, replacement: str) -> pd.DataFrame:
    regex = re.compile(pattern)
    changes = {}
    for name, column in table.items():
        if column.dtype.kind == "O":
            texts = column.astype(str).unique() if column.dtype == object else column.dropna().unique()
            if edits := {text: regex.sub(replacement, text) for text in map(str, texts) if regex.match(text)}:
                changes[name] = column.astype(object).map(lambda cell, edits=edits: edits.get(str(cell), cell))
    return table.assign(**changes)
