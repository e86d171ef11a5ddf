"""A reply as it is kept, and a table of them."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from .judge import Answer, Unanswered
from .prompts import Prompt

Key = tuple[bytes, int]  # a prompt's digest and a replicate number
Names = tuple[str, ...]  # the query's id, then the candidates' in the order shown
COLUMNS = ["query_id", "first", "second", "shown", "margin", "time", "scores", "unanswered"]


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
    scores = [float(score) for score in reply.scores]
    if len(scores) == 2:
        return Judgement(0.0 if scores[0] == scores[1] else scores[0] - scores[1], reply.tokens, time)
    return Judgement(None, reply.tokens, time, json.dumps(scores))


def digest(texts: Sequence[str]) -> bytes:
    """Of a query and the passages shown with it."""
    return hashlib.sha256(json.dumps(texts).encode()).digest()[:16]


def name_cells(names: Names) -> tuple[str, ...]:
    """query_id, first, second and shown."""
    return (*names, "") if len(names) == 3 else (names[0], "", "", json.dumps(names[1:], ensure_ascii=False))


def judgements_table(rows: Iterable[tuple[Names, Judgement]], has_margins: bool) -> pd.DataFrame:
    """The table that `write_judgements` takes."""
    cells = [(*name_cells(names), each.margin, each.time, each.scores, each.unanswered) for names, each in rows]
    return table_of_cells(cells, has_margins)


def table_of_cells(cells: Sequence[tuple[Any, ...]], has_margins: bool) -> pd.DataFrame:
    """From rows of COLUMNS. A column that no row needs is left out."""
    table: Any = pd.DataFrame(cells, columns=COLUMNS).astype({"margin": float, "time": float})
    # Passages with one text may have one id, and nobody meets itself.
    table = table[(table["first"] != table["second"]) | (table["shown"] != "")].reset_index(drop=True)
    table["time"] = table["time"].round(3)
    if not table["time"].any():  # a replay has no times of its own
        del table["time"]
    for name in ("shown", "scores", "unanswered"):
        if (column := table.pop(name).fillna("")).ne("").any():
            table[name] = column.astype(str)
    table.attrs["has_margins"] = has_margins
    return table
