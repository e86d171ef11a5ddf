"""The paper's own tables: NDCG by budget, runs to completion, the sweep over k, and paired tests."""

import itertools
import math
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from ....algorithms.registry import PAPER_ALGORITHMS, PAPER_ORACLES
from ....api.plans import resolve_algorithm
from ....sim.report import COSTS
from ....sim.stats import ALPHA
from ....sim.worlds import World
from ...framework import published
from ...framework.rows import interval, tested, trials_for, with_holm
from ...framework.study import Case
from .scores import (
    ACTIVE,
    SORTS,
    Scores,
    has_paper_sizes,
    main_worlds,
    matches_table_1,
    published_name,
    run_all,
)

Cell = tuple[bool, str, str]  # as published, oracle, algorithm
Grid = dict[Cell, Scores]

CELLS: list[Cell] = list(itertools.product((True, False), PAPER_ORACLES, PAPER_ALGORITHMS))
WANTED_POWER = 0.8

_SPREAD_TRIALS = 2_000


def budgets_of(case: Case) -> list[float]:
    """Table 1's, in proportion to n, and then no budget."""
    return [
        *sorted({case.budget_for(budget * case.n // published.N) for budget in published.TABLE_1_BUDGETS}),
        math.inf,
    ]


def plan(cell: Cell, **more: Any) -> dict[str, Any]:
    return {"as_published": cell[0], "oracle": cell[1], "algorithm": cell[2], **more}


def run_grid(case: Case, worlds: list[World], budgets: Any, trials: int) -> Grid:
    """The paper's twelve in both modes, and the user's own rankers, on fewer trials, with the sound defaults."""
    grid = run_all(case, worlds, {cell: plan(cell, budgets=budgets) for cell in CELLS}, trials)
    for algorithm in case.algorithms:
        oracles = [*PAPER_ORACLES, *["margin"] * resolve_algorithm(algorithm).algorithm.reads_margins]
        cells = [cell for oracle in oracles if (cell := (False, oracle, algorithm)) not in grid]
        fewer = trials * trials_for(case, algorithm) // case.trials
        grid |= run_all(case, worlds, {cell: plan(cell, budgets=budgets) for cell in cells}, fewer)
    return grid


def measured(scores: Scores) -> dict[str, Any]:
    return interval("ndcg", scores["ndcg"].estimate) | {cost: scores[cost].estimate.mean for cost in COSTS}


def table_1(case: Case, grid: Grid) -> pd.DataFrame:
    rows = [
        pd.DataFrame(plan(cell, budget=budgets_of(case), **measured(scores), published=_table_1_row(case, cell)))
        for cell, scores in grid.items()
    ]
    return _with_residual(pd.concat(rows, ignore_index=True))


def _table_1_row(case: Case, cell: Cell) -> Any:
    """It ran as published, so only such rows have a published figure."""
    return np.append(published.TABLE_1[cell[1:]], np.nan) / 100 if cell[0] and matches_table_1(case) else np.nan


def _with_residual(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(residual=table["ndcg"] - table["published"])


def published_model(case: Case) -> str:
    """Of the paper's two models, the one to set beside the judge."""
    return "flan-t5-large" if "flan-t5-large" in case.settings["judge"] else "flan-t5-xl"


def to_completion(case: Case, grid: Grid) -> pd.DataFrame:
    """On each world by itself. `grid` already holds the main ones."""
    rows, seen, main = [], Counter[str](), main_worlds(case)
    for world in case.worlds:
        if world in main:
            trials = case.trials // len(main)
            own = {cell: {key: one[key].on(main.index(world))[-1:] for key in one} for cell, one in grid.items()}
        else:
            trials = case.trials // len(case.worlds)
            own = run_grid(case, [world], None, trials)
        known = published_name(world)
        name = known or (str(world) if world.query_count else "synthetic")
        seen[name] += 1
        first_stage = run_all(case, [world], {0: {"algorithm": "first-stage", "budgets": 0}}, trials)[0][
            "ndcg"
        ].estimate
        label = {"collection": name + f" ({seen[name]})" * (seen[name] > 1), "first_stage": first_stage.mean}
        rows += [label | plan(cell) | measured(one) | _completed(case, known, cell) for cell, one in own.items()]
    return _with_residual(pd.concat(map(pd.DataFrame, rows), ignore_index=True))


def _completed(case: Case, collection: str | None, cell: Cell) -> dict[str, float]:
    if not (cell[0] and has_paper_sizes(case)):
        return {"published": np.nan, "published_calls": np.nan}
    figures = dict(zip(published.COLLECTIONS, published.TO_COMPLETION[published_model(case), *cell[1:]], strict=True))
    return {
        "published": figures.get(str(collection), np.nan) / 100,
        "published_calls": published.CALLS.get(cell[1:], np.nan),
    }


def sweep_k(case: Case) -> pd.DataFrame:
    """NDCG@k at the middle one of Table 1's budgets and with none, and each ranker's lead over `heap`."""
    ks, budgets = (
        sorted({min(k, case.n) for k in (case.k, *case.options["ks"])}),
        [case.budget_for(3 * case.n), math.inf],
    )
    plans = {(k, cell): plan(cell, k=k, budgets=budgets) for k in ks for cell in CELLS}
    worlds, trials = main_worlds(case), trials_for(case, "heap", 8)
    grid = run_all(case, worlds, plans, trials)
    stages = run_all(case, worlds, {k: {"algorithm": "first-stage", "k": k, "budgets": 0} for k in ks}, trials)
    rows = [
        {"k": k}
        | plan(cell, budget=budgets, **measured(scores))
        | interval("gain", (scores["ndcg"] - stages[k]["ndcg"]).estimate)
        | tested("over_heap", (scores["ndcg"] - grid[k, (*cell[:2], "heap")]["ndcg"]).estimate)
        for (k, cell), scores in grid.items()
    ]
    table = pd.concat(map(pd.DataFrame, rows), ignore_index=True)
    return with_holm(table.assign(p_value=table["p_value"].where(table["algorithm"] != "heap")))


def significance(case: Case, grid: Grid) -> pd.DataFrame:
    """Each active ranker against each sort, and each ranker's two oracles against each other, at each budget.

    Enough trials make any difference significant. So `power` is the chance that an experiment of the paper's kind, one
    run on each of `queries` queries, would find it.
    """
    worlds, budgets = main_worlds(case), budgets_of(case)
    trials = min(case.trials, _SPREAD_TRIALS)
    singles = run_all(case, worlds, {cell: plan(cell, budgets=budgets) for cell in CELLS}, trials, each_trial=True)
    queries = sum(world.query_count for world in worlds) or published.TABLE_1_QUERIES
    rows = []
    for one, other in _contrasts():
        difference = (grid[one]["ndcg"] - grid[other]["ndcg"]).estimate
        variance = np.mean(
            [part.var(axis=0, ddof=1) for part in (singles[one]["ndcg"] - singles[other]["ndcg"]).values], axis=0
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            effect = np.abs(difference.mean) / np.sqrt(variance)
            needed = np.ceil(((ndtri(1 - ALPHA / 2) + ndtri(WANTED_POWER)) / effect) ** 2)
        row = plan(one, rival_oracle=other[1], rival=other[2], budget=budgets) | tested("difference", difference)
        row["published"] = _table_1_row(case, one) - _table_1_row(case, other)
        power = ndtr(effect * math.sqrt(queries) - ndtri(1 - ALPHA / 2))
        rows.append(pd.DataFrame(row | {"queries": queries, "power": power, "queries_needed": np.maximum(needed, 2)}))
    return with_holm(pd.concat(rows, ignore_index=True))


def _contrasts() -> list[tuple[Cell, Cell]]:
    rankers = [(one, (*one[:2], sort)) for one in CELLS if one[2] in ACTIVE for sort in SORTS]
    return rankers + [(one, (one[0], "bidirectional", one[2])) for one in CELLS if one[1] == "randomized"]
