"""What a sweep keeps only on request: a row for every trial, and one trial's calls."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ...sim.curve import Curve
from ...sim.engine import Engine
from ...sim.engine.checkpoints import Tally
from ...sim.report import COSTS
from ...sim.setting import Setting
from ...sim.spanning import parts_of
from ...sim.tracing import Trace
from .grid import Grid

MAX_TRIAL_ROWS = 2_000_000_000
_ROWS_AT_ONCE = 50_000
_METRICS = {"ndcg": float, "gain": float, "recall": float, "exact": bool} | dict.fromkeys(COSTS, int)


def write_trials(grid: Grid, engine: Engine, path: Path) -> None:
    """Run the trials again, unsummed, and stream their rows to Parquet. `setting` joins them to the results."""
    columns = {"setting": int, "trial": int, "query_id": None, "budget": float, **_METRICS}
    schema = pa.schema({name: pa.from_numpy_dtype(kind) if kind else pa.string() for name, kind in columns.items()})
    parts = [(number, at, part) for number, own in enumerate(grid.settings) for at, part in enumerate(parts_of(own))]
    total, index = sum(part.trials for *_, part in parts), -1
    pieces = (piece for *_, part in parts for piece in _pieces(part))
    with pq.ParquetWriter(path, schema) as writer, closing(engine.complete(pieces, "Writing trials", total)) as done:
        for piece in done:
            index += piece.trials.start == 0
            number, at, part = parts[index]
            rows = _trial_rows(piece.setting, piece.trials, piece.sums)
            rows["trial"] = rows["trial"] + at * part.trials
            writer.write_table(pa.table({"setting": np.full(len(rows["trial"]), number), **rows}, schema))


def _pieces(setting: Setting) -> Iterator[Tally]:
    """With as many groups as trials, each group's sums are one trial's."""
    trials = range(setting.trials)
    size = max(1, min(len(trials), _ROWS_AT_ONCE // len(setting.budgets)))
    return (Tally(replace(setting, groups=size), trials[start : start + size]) for start in trials[::size])


def _trial_rows(setting: Setting, trials: range, sums: np.ndarray) -> dict[str, Any]:
    curve = Curve(setting, sums[: len(trials)])
    numbers = np.repeat(trials, len(setting.budgets))
    query_ids = getattr(setting.world, "query_ids", None)
    return {
        "trial": numbers,
        "query_id": pa.array(query_ids).take(numbers % len(query_ids)) if query_ids else pa.nulls(len(numbers)),
        "budget": np.tile(np.array(setting.budgets, float), len(trials)),
        **{metric: curve.by_group(metric).ravel().astype(kind) for metric, kind in _METRICS.items()},
    }


def trace_table(traces: list[Trace]) -> pd.DataFrame:
    """One row for each call. Candidates are numbered from 0 in first-stage order; -1 is not of a pair."""
    tables = []
    for number, found in enumerate(traces):
        calls, relevance = found.calls.copy(), np.append(found.relevance, np.nan)
        for side in ("first", "second"):
            calls[f"{side}_relevance"] = relevance[calls[side].to_numpy(int)]
        for name in ("shown", "scores"):
            calls[name] = [" ".join(map(str, values)) for values in calls.pop(name)]
        calls.insert(0, "call", np.arange(1, len(calls) + 1))
        calls.insert(0, "setting", number)
        tables.append(calls)
    return pd.concat(tables, ignore_index=True)


def returned_table(grid: Grid, traces: list[Trace]) -> pd.DataFrame:
    """One row for each setting, with the top k that its trial returned."""
    rows = [
        (number, len(found.order), found.rounds, " ".join(map(str, found.order[: setting.k])))
        for number, (setting, found) in enumerate(zip(grid.settings, traces, strict=True))
    ]
    return pd.DataFrame(rows, columns=["setting", "candidates", "rounds", "top"])
