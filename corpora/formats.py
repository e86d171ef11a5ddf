"""What a kind of table holds, and the names that people give to its columns."""

import functools
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute

from ..support.errors import InputError

pc: Any = pyarrow.compute  # its functions are generated on import, out of a type checker's sight

QUERY_ID = ("queryid", "qid", "topicid", "questionid", "qno", "queryno", "topic", "query")
DOC_ID = ("docid", "docno", "corpusid", "documentid", "passageid", "pid", "chunkid", "did", "doc", "document")
SCORE = ("score", "sim", "similarity", "relevancescore", "similarityscore", "retrievalscore", "bm25", "bm25score")
DISTANCE = ("distance", "dist")  # a score that is lower for the better candidate
RANK = ("rank",)


@dataclass(frozen=True)
class Format:
    description: str
    aliases: Mapping[str, tuple[str, ...]]  # each column's names in a header, as lower-case letters and digits
    required: tuple[tuple[str, ...], ...]  # a header has one column of each group; only the first present is read
    headerless: Mapping[int, Mapping[str, int]]  # the columns' positions, by the number of cells in a line
    numeric: tuple[str, ...]
    optional: tuple[str, ...] = ()  # these may have empty cells, which read as NaN if numeric, and infinities
    hints: tuple[str, ...] = ()  # optional and numeric, and any cell that is no number reads as NaN
    nested: tuple[str, str] | None = None  # the column that {query: {doc: value}} fills, and {query: [doc]}

    def positions(self, header: Iterable[Any]) -> dict[str, int] | None:
        """Where each column to be read stands, if this is a header."""
        names = [bare(cell) for cell in header]
        found = {
            column: names.index(alias)
            for column, aliases in self.aliases.items()
            for alias in reversed(aliases)  # so that the first alias present wins
            if alias in names
        }
        wanted = [next((column for column in group if column in found), "") for group in self.required]
        return {name: found[name] for name in [*wanted, *self.optional] if name in found} if all(wanted) else None

    def checked(
        self, where: object, columns: dict[str, pa.Array], lines: np.ndarray | None = None, separator: str = ""
    ) -> pa.Table:
        """Ids as text, numbers as floats, and "line". Cells of a text file come with their lines and separator."""

        def check(name: str, bad: Any, cause: str) -> None:
            if (name in self.numeric or name not in self.optional) and (rows := np.flatnonzero(bad)).size:
                row, cell = rows[0], columns[name][rows[0]].as_py()
                cause = "is missing" if cell in (None, "") else f"{cell!r:.40} {cause}"
                cause += " (write a decimal point, and no commas)" if isinstance(cell, str) and "," in cell else ""
                ids = [f"{key} {table[key][row]}" for key in ("query_id", "doc_id") if key in table and key != name]
                place = f"{where}, {'line' if separator else 'row'} {table['line'][row]}"
                raise InputError(f"{place}: {name} {cause}" + (f" ({', '.join(ids)})" if ids else ""))

        count = len(next(iter(columns.values())))
        table: dict[str, Any] = {"line": np.arange(1, count + 1, dtype=np.uint32) if lines is None else lines}
        for name, cells in columns.items():
            if pa.types.is_nested(cells.type):
                raise InputError(f"{where}: expected one {name} in each row, found {cells[0].as_py()!r:.40}")
            if pa.types.is_dictionary(cells.type):
                cells = cells.dictionary_decode()
            is_float = pa.types.is_floating(cells.type)
            if name in self.numeric:
                is_number = is_float or pa.types.is_integer(cells.type) or pa.types.is_boolean(cells.type)
                cells = cells.cast(pa.float64() if is_number else pa.string(), safe=False)
                # Spreadsheets save with semicolons where the comma is the decimal mark.
                values = table[name] = as_numbers(cells, separator == ";", bool(separator) and name in self.hints)
                if name not in self.optional:
                    check(name, ~np.isfinite(values), "is not a finite number")
                elif name not in self.hints and np.isnan(values).any():
                    filled = pc.not_equal(cells.cast(pa.string()).fill_null(""), "")
                    check(name, np.isnan(values) & np.asarray(filled), "is not a finite number")
                continue
            if is_float:  # what pandas makes of whole numbers beside a gap
                values = cells.to_numpy(zero_copy_only=False)
                inexact = ~(abs(values) * np.finfo(values.dtype).eps < 2) | (values != np.round(values))
                check(name, inexact, "is no id: keep ids as text")
                cells = cells if inexact.any() else cells.cast(pa.int64())
            table[name] = cells if separator else pc.utf8_trim_whitespace(cells.cast(pa.string()).fill_null(""))
            check(name, pc.binary_length(table[name]).to_numpy() == 0, "is missing")
        return pa.table(table)


@functools.lru_cache(1024)
def bare(name: Any) -> str:
    """A column's name or a key, so that Doc ID, doc_id and docId are one."""
    return re.sub(r"[\W_]", "", str(name).lower())


def as_numbers(cells: pa.Array, decimal_comma: bool = False, often_whole: bool = False) -> np.ndarray:
    """NaN where a cell holds no number."""
    if often_whole:  # these parse in half the time
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.uint32()).to_numpy().astype(float)
    try:
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        spelled = cells.to_pandas().str.replace("\N{MINUS SIGN}", "-")
        if decimal_comma:
            spelled = spelled.str.replace(",", ".")
        return np.asarray(pd.to_numeric(spelled, errors="coerce"), float)
