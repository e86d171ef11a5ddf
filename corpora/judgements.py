"""Judgements files: one row for each prompt put to a judge."""

import json
import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..outputs.tables import unguard, write_table
from ..support.errors import InputError
from .columns import Columns, read_columns
from .formats import QUERY_ID, Format, as_numbers, bare, pc

Source = str | Path | pd.DataFrame

_ALIASES = {
    "query_id": QUERY_ID,
    "first": ("first",),
    "second": ("second",),
    "shown": ("shown",),
    "margin": ("margin",),
    "scores": ("scores",),
    "winner": ("winner",),
    "unanswered": ("unanswered",),
    "time": ("time", "timestamp", "tstamp"),
    "weight": ("weight",),
    # A table of battles ranks its players once, whatever question each battle was about.
    "left": ("modela", "left", "playera", "systema"),
    "right": ("modelb", "right", "playerb", "systemb"),
    "league": ("queryid", "qid"),
}
JUDGEMENTS = Format(
    description="a header naming query_id, first, second, and margin or winner (or model_a, model_b and winner)",
    aliases=_ALIASES,
    required=(
        ("query_id", "left"),
        ("first", "left", "shown"),
        ("second", "right", "shown"),
        ("margin", "winner", "scores"),
    ),
    headerless={},
    numeric=("margin", "weight"),
    optional=tuple(_ALIASES),
)
ONE_LEAGUE = "all"
VERDICTS = {
    **dict.fromkeys(("first", *_ALIASES["left"], "a"), 1.0),
    **dict.fromkeys(("second", *_ALIASES["right"], "b"), -1.0),
    **dict.fromkeys(("tie", "draw", "tiebothbad", "bothbad"), 0.0),
}
_OF_ONE = {"yes": 1.0, "no": -1.0, "tie": 0.0}
_RARE = ["shown", "scores", "unanswered"]


def read_judgements(source: Source) -> pd.DataFrame:
    """The pairs that the judge answered, in the file's order: query_id, first, second, margin, and any time in seconds.

    Verdicts become margins of 1, -1 and 0, and `attrs["has_margins"]` is then False. Repeated prompts are kept.
    """
    return answered_pairs(read_prompts(source))


def read_prompts(source: Source) -> pd.DataFrame:
    """As `read_judgements`, with every row. Three more columns of text appear if any row needs them.

    A prompt that is not a pair has its ids in `shown` and its reply in `scores`, each a JSON list. A verdict is a score
    of 1 among zeros; on one candidate, 1 or -1. `unanswered` says why a prompt has no reply. Such rows have no margin.
    """
    if isinstance(source, pd.DataFrame) and "margin" in source and pd.api.types.is_bool_dtype(source["margin"]):
        source = source.assign(winner=np.where(source["margin"].astype(bool), "first", "second")).drop(columns="margin")
    columns = read_columns(source, JUDGEMENTS, "the judgements")
    table, present = columns.table, columns.table.column_names
    frame = _texts(columns)
    is_pair, answered = frame["shown"].eq("").to_numpy(), frame["unanswered"].eq("").to_numpy()
    for name in ("query_id", "first", "second"):
        columns.refuse(frame[name].eq("") & (is_pair | (name == "query_id")), f"{name} is missing")
    same = is_pair & frame["first"].eq(frame["second"])
    columns.refuse(same, lambda row: f"document {frame['first'][row]} is compared with itself")
    if "weight" in present:
        weights = np.nan_to_num(table["weight"].to_numpy(), nan=1)
        columns.refuse(weights != weights[0], "the weights differ: write one row for each judgement")

    has_margins = "margin" in present or "winner" not in present
    if has_margins:
        margins = table["margin"].to_numpy() if "margin" in present else np.nan
        columns.refuse(is_pair & answered & np.isnan(margins), "margin is missing")
    else:
        margins = _verdicts(columns, frame, is_pair & answered)
    frame.insert(3, "margin", np.where(is_pair & answered, margins, np.nan))
    if "time" in present and pc.any(pc.not_equal(table["time"], "")).as_py():
        frame.insert(4, "time", _seconds(columns))
    shown, scores = _other_sizes(columns, frame, has_margins)
    frame = frame.assign(shown=shown, scores=scores)
    frame = frame.drop(columns=["winner", *(name for name in _RARE if frame[name].eq("").all())])
    frame.attrs["has_margins"] = has_margins and columns.attrs.get("has_margins", True)
    return frame


def answered_pairs(prompts: pd.DataFrame, warn: bool = True) -> pd.DataFrame:
    """A tie that stood in for a missing reply is no answer of the judge's."""
    if not set(_RARE) & set(prompts.columns):
        return prompts
    if warn and (count := count_unanswered(prompts)):
        warnings.warn(f"{count:,} of {len(prompts):,} prompts went unanswered, and are left out", stacklevel=3)
    return prompts.dropna(subset="margin").drop(columns=_RARE, errors="ignore").reset_index(drop=True)


def count_unanswered(prompts: pd.DataFrame) -> int:
    return int(np.count_nonzero(prompts["unanswered"] != "")) if "unanswered" in prompts else 0


def write_judgements(frame: pd.DataFrame, path: str | Path) -> None:
    """Write TSV, or CSV or Parquet if the name says so. Replies become winners if `attrs["has_margins"]` is False."""
    if "margin" in frame:
        margins = frame["margin"].to_numpy(float)
        excused = frame.filter(["shown", "unanswered"]).ne("").to_numpy(bool).any(axis=1)
        if (np.isnan(margins) & ~excused).any():
            raise InputError(f"{path}: a margin is not a number")
        if not frame.attrs.get("has_margins", True):
            winners = np.select([margins > 0, margins < 0, margins == 0], ["first", "second", "tie"], "")
            if "scores" in frame:
                winners = np.where(frame["scores"] == "", winners, frame["scores"].map(_winner))
            frame = frame.assign(margin=winners).rename(columns={"margin": "winner"})
            frame = frame.drop(columns="scores", errors="ignore")
    write_table(frame, path)


def _texts(columns: Columns) -> Any:
    table = columns.table
    sources = {name: name for name in ("query_id", "first", "second", "winner", *_RARE)}
    is_battles = "left" in table.column_names and "first" not in table.column_names
    if is_battles:
        sources |= {"query_id": "league", "first": "left", "second": "right"}
    found = {name: table[source] for name, source in sources.items() if source in table.column_names}
    frame = pd.DataFrame({name: cells.to_pandas() for name, cells in found.items()})
    if columns.shards[0].unit == "line" and any(pc.any(pc.starts_with(each, "'")).as_py() for each in found.values()):
        frame = unguard(frame)
    absent = {name: ONE_LEAGUE if name == "query_id" and is_battles else "" for name in sources if name not in found}
    frame = frame.assign(**absent).filter(list(sources))
    frame.loc[frame["first"].ne("") | frame["second"].ne(""), "shown"] = ""
    return frame


def _verdicts(columns: Columns, frame: pd.DataFrame, needed: np.ndarray) -> np.ndarray:
    """A winner is named by its side, or by its id."""
    winners: Any = frame["winner"]
    columns.refuse(needed & winners.eq(""), "winner is missing")
    by_side = winners.map({word: VERDICTS.get(bare(word), np.nan) for word in winners.unique()}).to_numpy(float)
    by_id = np.select([winners == frame["first"], winners == frame["second"]], [1.0, -1.0], np.nan)
    unread = needed & np.isnan(by_side) & np.isnan(by_id)
    columns.refuse(unread, lambda row: f"winner {winners[row][:40]!r} is not one of first, second, tie or the two ids")
    # One reading must fit the whole file, since an id may be "b".
    readings = [margins for margins in (by_side, by_id) if not np.isnan(margins[needed & (by_side != 0)]).any()]
    if len(readings) == 1:
        return np.where(np.isnan(readings[0]), 0, readings[0])
    unclear = abs(by_side - by_id) > 0 if readings else np.isnan(by_side)
    columns.refuse(needed & unclear, "winners are named both by side and by id: write first, second or tie")
    return by_side


def _other_sizes(columns: Columns, frame: pd.DataFrame, has_margins: bool) -> tuple[Any, Any]:
    """The columns `shown` and `scores`, checked and in one spelling."""
    rows = frame[frame["shown"] != ""]
    if rows.empty:
        return "", ""
    shown, scores = [""] * len(frame), [""] * len(frame)
    cells = (rows[name].tolist() for name in ("shown", "scores" if has_margins else "winner", "unanswered"))
    for row, listed, reply, unanswered in zip(rows.index, *cells, strict=True):
        ids = [str(name) for name in _json_list(listed, (str, int))]
        if len(ids) in (0, 2) or len(set(ids)) < len(ids):
            advice = 'a JSON list of different ids, such as ["a", "b", "c"]; a pair goes under first and second'
            raise columns.error(row, f"shown {listed[:40]!r} is not {advice}")
        shown[row] = json.dumps(ids, ensure_ascii=False)
        if unanswered:
            continue
        values = _json_list(reply, (int, float)) if has_margins else _scores(reply.lower(), len(ids))
        if len(values) != len(ids) or any(map(math.isnan, values)):
            winners = "yes, no or tie" if len(ids) == 1 else f"a place from 1 to {len(ids)}, or tie"
            expected = f"scores as a JSON list of {len(ids)}" if has_margins else f"a winner that is {winners}"
            raise columns.error(row, f"expected {expected}, found {reply[:40]!r}")
        scores[row] = json.dumps([float(value) for value in values])
    return shown, scores


def _json_list(text: str, kinds: tuple[type, ...]) -> list[Any]:
    try:
        items = json.loads(text)
    except ValueError:
        return []
    return items if isinstance(items, list) and all(type(item) in kinds for item in items) else []


def _scores(winner: str, size: int) -> list[float]:
    if size == 1:
        return [_OF_ONE.get(winner, math.nan)]
    scores = [float(winner == str(place)) for place in range(1, size + 1)]
    return scores if any(scores) or winner == "tie" else []


def _winner(text: str) -> str:
    scores = _json_list(text, (int, float))
    if len(scores) < 2:
        return next((word for word, sign in _OF_ONE.items() if [sign] == np.sign(scores).tolist()), "")
    return "tie" if scores.count(max(scores)) > 1 else str(scores.index(max(scores)) + 1)


def _seconds(columns: Columns) -> np.ndarray:
    cells = columns.table["time"]
    seconds = as_numbers(cells.combine_chunks())
    if np.isnan(seconds[0]):
        stamps = pd.to_datetime(cells.to_pandas(), format="ISO8601", utc=True, errors="coerce")
        seconds = (stamps - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(float)
    advice = "write all times as seconds, or all as dates like 2026-01-31T09:30:00Z"
    columns.refuse(~np.isfinite(seconds), lambda row: f"cannot read the time {cells[row].as_py()[:40]!r}: {advice}")
    return seconds
