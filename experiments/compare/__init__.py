"""Runs and algorithms side by side: their quality, their cost, and which differences are significant."""

import math
from dataclasses import dataclass, replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import pandas as pd

from ...api.settings import covered, judge_or_default, own_run, resolve_judge, resolve_world
from ...corpora.trec import read_qrels
from ...oracles.ledger import UNITS
from ...outputs.folder import Output
from ...outputs.manifest import hash_of, plain
from ...sim.assumptions import assumptions
from ...sim.collection import Collection, load_world
from ...sim.engine.identity import Identities, digest
from ...sim.worlds import WORLDS, World
from ...support.errors import InputError
from ...support.limits import MAX_K, whole
from ...support.repeating import repeatable
from ...support.specs import Option, known, split_spec
from ...support.user_files import names_plugin
from ..framework.cases import described
from ..framework.study import Result
from .analysis import analyse
from .report import report
from .runs import choose_queries, judge_run, read_system
from .simulated import TRIALS, measure, plan
from .systems import FIRST_STAGE, as_data, distinct, sort_systems


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """What `compare` returns: a `Result` that holds each system's quality and cost, and the paired tests.

    `tables` also holds "per_query" for real queries, and "target" if one was given. NDCG runs from 0 to 1 in them.
    """

    @property
    def results(self) -> pd.DataFrame:
        """A row for each system and budget."""
        return self.tables["results"]

    @property
    def differences(self) -> pd.DataFrame:
        """A row for each pair of systems and budget: `system` less `other`."""
        return self.tables["differences"]


@repeatable
def compare(
    systems: Any = (),
    qrels: Any = None,
    *,
    runs: Any = (),
    algorithms: Any = (),
    names: Any = None,
    oracles: Any = None,
    judge: Any = None,
    world: Any = None,
    n: int | None = None,
    k: int = 10,
    cutoff: int | None = None,
    budgets: Any = None,
    unit: str = "calls",
    target: float | None = None,
    missing: str = "zero",
    trials: int | None = None,
    seed: int = 0,
    as_published: bool = False,
    threads: int | None = None,
    progress: bool = True,
    out: str | Path | None = None,
    overwrite: bool = False,
) -> Comparison:
    """Compare runs, algorithms or both by NDCG and cost, with paired tests. docs/compare.md has the method.

    Where there is a `world`, its first stage is compared too.

    Args:
        systems: A list, or a dict by name, of runs and algorithms. A run is a file, a DataFrame, nested dicts, what
            `rerank_lists` returned or a folder that `duelrank rerank` wrote. An algorithm is a name, or your own.
        qrels: The relevance labels, as a file, a DataFrame, nested dicts or an `ir_datasets` id. With them, `world`
            may be just the first stage's run, or be left out if the judge is "flan-t5-large-dl19".
        runs: More systems, all taken as runs.
        algorithms: More systems, all taken as algorithms.
        names: A name for each system, in the order given: `systems`, then `runs`, then `algorithms`.
        oracles: The oracles to run each algorithm under. By default, the one that suits it.
        budgets: The most calls or tokens for each query: one number, or several. By default there is no limit.
        target: An NDCG, as 0.6 or 60. The report gives the budget at which each algorithm reaches it.
        missing: With "zero", a run scores 0 on a query that it lacks. With "skip", that query is left out for all.
        trials: Simulated queries for each algorithm, by default 10,000. Real queries share them.
        out: A folder for the tables, the figures, the report and a page that holds them all.
        overwrite: Write to `out` even if it holds the result of other settings.

    `judge`, `world`, `n`, `cutoff`, `threads` and `progress` are as for `simulate`.
    `k`, `unit`, `seed` and `as_published` are as for `rank`.
    """
    k = whole("k", k, 1, MAX_K)
    cutoff = k if cutoff is None else whole("cutoff", cutoff, 1, MAX_K)
    target, unit = _checked_target(target), known("unit", unit, UNITS)
    known("way to treat missing queries", missing, ("zero", "skip"))
    simulating = qrels is None or judge is not None or world is not None
    given_runs, given_algorithms = sort_systems(systems, runs, algorithms, names, simulating)
    only = {"judge": judge, "oracles": oracles, "n": n, "budgets": budgets, "trials": trials}
    if not given_algorithms and (unused := [name for name, value in only.items() if value is not None]):
        raise InputError(f"{unused[0]} applies to algorithms, and none was given")

    judged = None if qrels is None else read_qrels(as_data(qrels))
    lists = _world(world, judge, judged, bool(given_algorithms))
    settings: dict[str, Any] = {"k": k, "cutoff": cutoff, "target": target, "missing": missing}
    settings |= {"qrels": _source(qrels), "runs": {each.name: _source(each.source) for each in given_runs}}
    if isinstance(lists, Collection):
        judged = lists.qrels
        settings |= {"world": str(lists), "collection": hash_of(lists.run, lists.qrels)}
    elif lists is not None:
        settings["world"] = str(world or "trec-dl")
    if given_runs and judged is None:
        raise InputError("runs need qrels, and algorithms beside them need a world of real queries")
    judged_runs = [read_system(each, judged, cutoff) for each in given_runs]

    if given_algorithms and lists is not None:
        judge = judge_or_default(judge, lists)
        resolved = resolve_judge(judge)
        answered, n = covered(resolved, lists, n, [each.source for each in given_algorithms])
        queries, notes = choose_queries(judged_runs, judged, missing, lists, answered)
        if isinstance(answered, Collection) and queries != answered.query_ids:
            answered = answered.only(queries)
        how = {"n": n, "k": k, "cutoff": cutoff, "budgets": budgets, "unit": unit, "seed": seed}
        how |= {"trials": TRIALS if trials is None else trials, "as_published": as_published}
        planned = plan(given_algorithms, oracles, resolved, answered, **how)
        settings["judge"] = fspath(judge) if isinstance(judge, str | PathLike) else "the given judge"
        settings |= how | {name: getattr(planned[0][1], name) for name in ("budgets", "trials")}
        settings |= {"judge_parameters": described(resolved), "assumes": assumptions(resolved, answered)}
    else:
        if isinstance(lists, Collection):
            judged_runs.insert(0, judge_run(FIRST_STAGE, lists, cutoff, cost=0))
        planned, (queries, notes) = [], choose_queries(judged_runs, judged, missing, lists, lists)
    scored = [each.scored(queries) for each in judged_runs]
    if len(scored) + len(planned) < 2:
        raise InputError("give at least two runs with qrels, or an algorithm")

    labels = distinct([name for name, _ in planned] + [each.name for each in scored])
    content = digest([queries, scored, *(Identities().of(setting) for _, setting in planned)])
    settings = plain({"systems": labels, **settings, "queries": len(queries), "content": content})
    if out is not None:
        Output(out, "compare", settings, overwrite)  # refuse before the work, not after

    scored = [*measure(planned, target, threads, progress), *scored]
    scored = [replace(each, name=label) for each, label in zip(scored, labels, strict=True)]
    tables = analyse(scored, queries, planned[0][1].budgets if planned else (math.inf,), unit, target)
    comparison = Comparison("compare", settings, tables, report(tables, settings, notes))
    if out is not None:
        comparison.save(out, overwrite)
    return comparison


def _checked_target(target: float | None) -> float | None:
    """Above 1 it is in points."""
    if target is None:
        return None
    number = Option(0.0, 0, 100).parse("target", target)
    return number / 100 if number > 1 else number


def _world(world: Any, judge: Any, qrels: pd.DataFrame | None, is_needed: bool) -> World | None:
    """With qrels, `world` may be just the first stage's run, or be left to a recording that brings its own."""
    if qrels is None:
        return resolve_world("trec-dl" if world is None else world) if is_needed or world is not None else None
    if isinstance(world, Collection):
        return Collection(world.run, qrels, world.name, world.selves)
    if isinstance(world, World) or names_plugin(world) or (isinstance(world, str) and split_spec(world)[0] in WORLDS):
        raise InputError("a synthetic world has its own relevances: give it or qrels, not both")
    if world is None and is_needed and not own_run(judge):
        raise InputError("algorithms need lists to rerank: give --run, or in Python world=load_world(run, qrels)")
    source = judge if world is None else as_data(world)
    return None if source is None else load_world(source, qrels)


def _source(given: Any) -> Any:
    """For the manifest, whose last digest covers what is not a file."""
    return Path(given) if isinstance(given, str | PathLike) else None if given is None else type(given).__name__
