"""Many trials of each algorithm under each oracle, as one table."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..algorithms.plan import checked_budgets
from ..algorithms.registry import PAPER_ALGORITHMS, PAPER_ORACLES
from ..sim.engine import run_settings
from ..sim.setting import PAPER_BUDGETS, setting_for
from ..support.errors import InputError
from .plans import resolve_algorithm, resolve_plan
from .settings import resolve_judge, resolve_world


def simulate(
    algorithms: Any = PAPER_ALGORITHMS,
    oracles: str | Iterable[str] | None = None,
    judge: Any = "like-flan-t5-xl",
    world: Any = "trec-dl",
    n: int = 100,
    k: int = 10,
    cutoff: int | None = None,
    budgets: Any = PAPER_BUDGETS,
    trials: int = 1_000_000,
    seed: int = 0,
    as_published: bool = False,
    threads: int | None = None,
    progress: bool = True,
    unit: str = "calls",
) -> pd.DataFrame:
    """One row for each algorithm, oracle and budget, all on the same trials. docs/simulator.md lists the columns.

    `world` is a spec or `load_world(run, qrels)`. A budget of None is no limit, and appears as inf. With no
    `oracles`, an algorithm that reads margins gets `auto`, and any other the paper's two.
    """
    judge, world, budgets = resolve_judge(judge), resolve_world(world), checked_budgets(budgets)
    named = None if oracles is None else _names("oracles", oracles)
    settings = [
        setting_for(
            resolve_plan(algorithm, oracle, k, budgets, unit, seed, as_published), judge, world, n, cutoff, trials
        )
        for algorithm in _names("algorithms", algorithms)
        for oracle in named or default_oracles(algorithm)
    ]
    distinct = {(each.algorithm.spec, each.algorithm.algorithm.kernel, each.oracle): each for each in settings}

    def measure(**changes: Any) -> pd.DataFrame:
        curves = run_settings([replace(each, **changes) for each in distinct.values()], threads, show=progress)
        return pd.concat([curve.table() for curve in curves], ignore_index=True)

    table = measure()
    if extremes := getattr(judge, "extremes", ()):
        ndcg = [table["ndcg"], *(measure(judge=other)["ndcg"] for other in extremes)]
        return table.assign(ndcg_least=np.min(ndcg, axis=0), ndcg_most=np.max(ndcg, axis=0))
    return table


def default_oracles(algorithm: Any) -> tuple[str, ...]:
    return ("auto",) if resolve_algorithm(algorithm).algorithm.reads_margins else PAPER_ORACLES


def as_list(items: Any) -> list[Any]:
    return list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]


def _names(kind: str, names: Any) -> list[Any]:
    if not (names := as_list(names)):
        raise InputError(f"give at least one of {kind}")
    return names
