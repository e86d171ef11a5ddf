"""Many trials of each algorithm under each oracle, as one table."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..algorithms.plan import checked_budgets
from ..algorithms.registry import PAPER_ALGORITHMS, PAPER_ORACLES
from ..oracles.judges.judge import Judge, offers_more_than_pairs
from ..oracles.ledger import UNITS
from ..sim.answers import Recording
from ..sim.assumptions import assumptions
from ..sim.differences import table_of
from ..sim.engine import Engine
from ..sim.setting import PAPER_BUDGETS, Setting, setting_for
from ..sim.spanning import run_spanning
from ..sim.worlds import World
from ..support.errors import InputError
from ..support.specs import known
from .plans import resolve_algorithm, resolve_plan
from .settings import covered, judge_or_default, own_run, resolve_judge, resolve_world

_TRIALS = 1_000_000
# In tokens: from enough to show 100 passages once, to about the paper's 500 pairs.
_USUAL_BUDGETS = {"calls": PAPER_BUDGETS, "tokens": range(15_000, 120_001, 15_000)}


def simulate(
    algorithms: Any = PAPER_ALGORITHMS,
    oracles: str | Iterable[str] | None = None,
    judge: Any = None,
    world: Any = "trec-dl",
    n: int | None = None,
    k: int = 10,
    cutoff: int | None = None,
    budgets: Any = "auto",
    trials: int | None = None,
    seed: int = 0,
    as_published: bool = False,
    threads: int | None = None,
    progress: bool = True,
    unit: str = "calls",
    paired: bool = False,
) -> pd.DataFrame:
    """Measure algorithms' quality and cost over many trials. A trial is one query, ranked once by each algorithm.

    Args:
        algorithms: One or several: names with any settings, as `rank` lists them, or your own. By default, the six
            of arXiv:2605.14236.
        oracles: One or several, as `rank` lists them. By default an algorithm that reads margins gets "auto", and
            any other both "bidirectional" and "randomized".
        judge: Who answers. A synthetic judge's name, with any settings, as in "like-flan-t5-xl:bias=1"; a `Fit` or
            its file; real answers, as `load_judge` takes or returns them; or your own. By default, on your own
            lists, the range of real judges that there is evidence for, and otherwise "like-flan-t5-xl".
        world: Where the queries come from: "trec-dl" or "gaussian", which are synthetic; `load_world(run, qrels)`;
            or your own.
        n: How many candidates of each query to rerank. By default 100, or as deep as a recording goes.
        cutoff: NDCG's cutoff. By default, k.
        budgets: The most that a query may cost: one number, or several. None is no limit, and appears as inf.
            "auto" is 100 to 500 calls, or 15,000 to 120,000 tokens.
        trials: How many trials. By default a million, or with a recording 1,000 for each query.
        threads: How many threads to use; by default, one for each core. It does not change the result.
        progress: Show a progress bar.
        paired: Add columns with each row's paired differences from the best algorithm.

    `k`, `seed`, `as_published` and `unit` are as for `rank`.

    Returns:
        A row for each algorithm, oracle and budget, all measured on the same trials. docs/simulator.md lists the
            columns, and `report` lays them out for reading.
    """
    judge = resolve_judge(judge_or_default(judge, world))
    algorithms, budgets = _names("algorithms", algorithms), budgets_in(unit, budgets)
    world, n = covered(judge, resolve_world(world), n, algorithms)
    trials = default_trials(judge, world) if trials is None else trials
    named = None if oracles is None else _names("oracles", oracles)
    settings = [
        setting_for(
            resolve_plan(algorithm, oracle, k, budgets, unit, seed, as_published), judge, world, n, cutoff, trials
        )
        for algorithm in algorithms
        for oracle in named or default_oracles(algorithm)
    ]
    check_answerable(settings)
    distinct = {(each.algorithm.spec, each.algorithm.algorithm.kernel, each.oracle): each for each in settings}

    def measure(paired: bool = False, **changes: Any) -> pd.DataFrame:
        curves = run_spanning([replace(each, **changes) for each in distinct.values()], Engine(threads, progress))
        return table_of(curves, paired)

    table = measure(paired)
    if extremes := getattr(judge, "extremes", ()):
        tables = [table, *(measure(judge=other) for other in extremes)]
        for metric in ["ndcg", *["gain"] * ("gain_least" in table)]:
            for end, furthest in {f"{metric}_least": np.min, f"{metric}_most": np.max}.items():
                table[end] = furthest([each.get(end, each[metric]) for each in tables], axis=0)
    table.attrs["assumes"] = assumptions(judge, world)
    return table


def budgets_in(unit: str, budgets: Any = "auto") -> tuple[float, ...]:
    usual = _USUAL_BUDGETS[known("unit", unit, UNITS)]
    return checked_budgets(usual if isinstance(budgets, str) and budgets == "auto" else budgets)


def default_trials(judge: Judge, world: World) -> int:
    """A recording is frozen, so its trials redraw only the algorithm's coins."""
    return min(1_000 * world.query_count, _TRIALS) if isinstance(judge, Recording) else _TRIALS


def check_answerable(settings: Iterable[Setting]) -> None:
    """Refuse, before any trial, an algorithm whose prompts its judge cannot answer."""
    for each in {id(each.judge): each for each in settings if each.algorithm.algorithm.shows != (2,)}.values():
        if not offers_more_than_pairs(each.judge, 2):
            spec = each.algorithm.spec
            raise InputError(f"{spec} shows one candidate or several at a time, but this judge answers only pairs")


def files_by_run(
    files: dict[str, list[Any]], judges: Iterable[Any], dashes: str = "", needs_qrels: bool = True
) -> list[dict[str, Any]]:
    """The arguments of `load_world` for each run. Qrels with no run go with a shipped recording's own candidates."""
    runs = files.get("run", [judge for judge in judges if own_run(judge)] * ("qrels" in files))
    for name, own in (({"qrels": []} if needs_qrels else {}) | files).items():
        if (own or runs) and not (runs and len(own) in (1, len(runs))):
            run, other = f"{dashes}run", dashes + (name.replace("_", "-") if dashes else name)
            raise InputError(f"give {run} together with {other}: one {other} for each run, or one for all")
    return [{name: own[at % len(own)] for name, own in files.items()} | {"run": run} for at, run in enumerate(runs)]


def default_oracles(algorithm: Any) -> tuple[str, ...]:
    return ("auto",) if resolve_algorithm(algorithm).algorithm.reads_margins else PAPER_ORACLES


def as_list(items: Any) -> list[Any]:
    return list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]


def _names(kind: str, names: Any) -> list[Any]:
    if not (names := as_list(names)):
        raise InputError(f"give at least one of {kind}")
    return names
