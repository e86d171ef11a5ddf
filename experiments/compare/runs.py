"""Scoring finished runs, and choosing the queries on which all systems are compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...api.reranking import Reranked
from ...corpora.columns import is_path
from ...outputs.folder import RUN_FILE
from ...outputs.manifest import MANIFEST, read_manifest
from ...outputs.tables import read_table
from ...sim.collection import Collection, load_world
from ...sim.report import COSTS
from ...support.errors import InputError
from .analysis import Scored
from .systems import System, as_data
from .unjudged import unjudged_marks


@dataclass(frozen=True)
class JudgedRun:
    name: str
    by_query: Any  # a frame by query_id: ndcg, unjudged and the costs, which are NaN if unknown
    notes: tuple[str, ...] = ()

    def scored(self, queries: Sequence[str]) -> Scored:
        rows = self.by_query.reindex(queries)
        means = {name: float(rows[name].mean()) for name in (*COSTS, "unjudged")}
        ndcg = rows["ndcg"].fillna(0).to_numpy(float)[:, None]
        return Scored(self.name, ndcg, means | {"missing": int(rows["ndcg"].isna().sum())})


def read_system(system: System, qrels: Any, cutoff: int) -> JudgedRun:
    source, costs = _run_and_costs(system.source)
    run = judge_run(system.name, load_world(source, qrels, name=system.name), cutoff)
    return run if costs is None else with_costs(run, costs)


def judge_run(name: str, world: Collection, cutoff: int, cost: float = np.nan) -> JudgedRun:
    query = np.repeat(np.arange(world.query_count), np.diff(world.starts))
    top = np.arange(len(query)) - world.starts[query] < cutoff
    unjudged = np.bincount(query[top], unjudged_marks(world, cutoff)[top]) / np.bincount(query[top])
    ndcg = world.ndcg(dict(zip(world.query_ids, world.candidates(cutoff), strict=True)), cutoff)
    by_query = pd.DataFrame({"ndcg": ndcg, "unjudged": unjudged, **dict.fromkeys(COSTS, cost)})
    return JudgedRun(name, by_query, _left_out(name, world))


def with_costs(run: JudgedRun, costs: Any) -> JudgedRun:
    """From the results of `rerank`, where calls that took no tokens were calls whose tokens nobody counted."""
    costs = costs.set_index("query_id").reindex(index=run.by_query.index, columns=list(COSTS)).astype(float)
    if costs["calls"].sum() and not costs["tokens"].sum():
        costs["tokens"] = np.nan
    return replace(run, by_query=run.by_query.assign(**costs))


def choose_queries(
    runs: Sequence[JudgedRun], qrels: Any, missing: str, world: Any, answered: Any
) -> tuple[list[str], list[str]]:
    """The world's queries that the judge has `answered`, or else any run's; and sentences on those left out."""
    if qrels is None:
        return [], []
    judged = list(qrels["query_id"].unique())
    held = [set(run.by_query.index) for run in runs]
    listed = set(world.query_ids) if world else set().union(*held)
    queries = answered.query_ids if world else [query for query in judged if query in listed]
    kept = [query for query in queries if missing == "zero" or all(query in own for own in held)]
    if runs and not kept:
        raise InputError("no judged query is in every run")
    for run, own in zip(runs, held, strict=True):
        if own.isdisjoint(kept):
            raise InputError(f"{run.name} has none of the queries that are compared, such as {kept[0]}")
    reasons = {
        f"in {'no list of the first stage' if world else 'no run'}": len(judged) - len(listed),
        "that the judge has no answers for": len(listed) - len(queries),
        "that some run lacks": len(queries) - len(kept),
    }
    notes = [f"Left out {count:,} judged {_queries(count)} {why}." for why, count in reasons.items() if count]
    own_notes = [*(_left_out(str(world), world) if world else ()), *(note for run in runs for note in run.notes)]
    return kept, notes + list(dict.fromkeys(own_notes))


def _run_and_costs(source: Any) -> tuple[Any, pd.DataFrame | None]:
    """What `rerank` made knows its cost."""
    if isinstance(source, Reranked):
        costs = {name: [getattr(ranking, name) for ranking in source.rankings] for name in COSTS}
        return source.run, pd.DataFrame({"query_id": [str(each.query_id) for each in source.lists], **costs})
    if is_path(source):
        path = Path(source).expanduser()
        folder = path.parent if path.name == RUN_FILE else path
        if (folder / MANIFEST).is_file() and (folder / RUN_FILE).is_file():
            has_costs = read_manifest(folder).get("command") == "rerank" and (folder / "results.csv").is_file()
            return folder / RUN_FILE, read_table(folder / "results.csv") if has_costs else None
    return as_data(source), None


def _left_out(name: str, world: Collection) -> tuple[str, ...]:
    count, selves = world.unjudged_queries, world.selves
    notes = {
        f"Left out {count:,} {_queries(count)} of {name} with no judgements.": count,
        f"Left out the query itself from the candidates of {selves:,} {_queries(selves)} of {name}.": selves,
    }
    return tuple(note for note, applies in notes.items() if applies)


def _queries(count: int) -> str:
    return "query" if count == 1 else "queries"
