"""A reply as it is kept, and a table of them."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .judge import Answer, Unanswered
from .prompts import Prompt

Key = tuple[bytes, int]  # a prompt's digest and a replicate number
Names = tuple[str, ...]  # the query's id, then the candidates' in the order shown
COLUMNS = ["query_id", "first", "second", "shown", "margin", "time", "scores", "unanswered"]
_NUMBERS, _RARE = ("margin", "time"), ("shown", "scores", "unanswered")


class Request(NamedTuple):
    names: Names
    prompt: Prompt
    replicate: int = 0


class Judgement(NamedTuple):
    """It has a `margin` for a pair, `scores` as JSON for another prompt, or else the reason that it is `unanswered`."""

    margin: float | None
    tokens: int
    time: float  # seconds since 1970
    scores: str | None = None
    unanswered: str | None = None


def as_judgement(reply: Answer | Unanswered, time: float) -> Judgement:
    if isinstance(reply, Unanswered):
        reason = " ".join(reply.reason.encode(errors="replace").decode().split())
        return Judgement(None, 0, time, unanswered=reason or "no reason given")
    scores = reply.scores
    if len(scores) == 2:
        return Judgement(0.0 if scores[0] == scores[1] else float(scores[0] - scores[1]), reply.tokens, time)
    return Judgement(None, reply.tokens, time, json.dumps([float(score) for score in scores]))


def digest(texts: Sequence[str]) -> bytes:
    """Of a query and the passages shown with it."""
    return hashlib.sha256(json.dumps(texts).encode()).digest()[:16]


def name_cells(names: Names) -> tuple[str, ...]:
    """query_id, first, second and shown."""
    return (*names, "") if len(names) == 3 else (names[0], "", "", json.dumps(names[1:], ensure_ascii=False))


def cells_of(rows: Iterable[tuple[Names, Judgement]]) -> list[Any]:
    """The cells of each of COLUMNS, in little memory."""
    cells = [(*name_cells(names), each.margin, each.time, each.scores, each.unanswered) for names, each in rows]
    columns = zip(COLUMNS, zip(*cells, strict=True), strict=False)
    return [np.array(column, float) if name in _NUMBERS else column for name, column in columns]


def table_of_cells(parts: Sequence[Sequence[Sequence[Any]]], has_margins: bool) -> pd.DataFrame:
    """The table that `write_judgements` takes, from parts that hold COLUMNS. One that no row needs is left out."""
    table: Any = pd.DataFrame()
    for at, name in enumerate(COLUMNS):
        cells = [part[at] for part in parts if part]
        if name in _NUMBERS:
            table[name] = np.concatenate([np.empty(0), *(np.asarray(each, float) for each in cells)])
        elif name not in _RARE or any(map(any, cells)):
            table[name] = pd.Series([cell or "" for each in cells for cell in each], dtype=str)
    # Passages with one text may have one id, and nobody meets itself.
    repeats = (table["first"] == table["second"]) & (table["first"] != "")
    if "shown" in table:
        repeats |= np.array([len(set(ids)) < len(ids) for ids in (json.loads(each or "[]") for each in table["shown"])])
    if repeats.any():
        table = table[~repeats].reset_index(drop=True)
    table["time"] = table["time"].round(3)
    if not table["time"].any():  # a replay has no times of its own
        del table["time"]
    table = table[sorted(table.columns, key=_RARE.__contains__)]
    table.attrs["has_margins"] = has_margins
    return table
