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

    def bad_numbers(self, name: str, values: np.ndarray, cells: pa.Array) -> np.ndarray:
        if name in self.hints:
            return np.zeros(0, bool)
        bad = np.isnan(values) if name in self.optional else ~np.isfinite(values)
        if name in self.optional and bad.any():
            bad &= pc.not_equal(cells.cast(pa.string()).fill_null(""), "").to_numpy(zero_copy_only=False)
        return bad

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
