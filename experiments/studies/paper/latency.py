"""Quality against latency. Rounds follow one another, and each takes as many batches as its calls fill."""

import numpy as np
import pandas as pd

from ....sim.stats import Estimate
from ....support.limits import MAX_BUDGETS
from ....support.specs import with_options
from ....support.tidy import records
from ...framework.contenders import newer_rankers
from ...framework.rows import fewer, interval, tested, with_holm
from ...framework.study import Case, Tables
from .scores import Grouped, main_worlds, run_all
from .tables import CELLS, Cell, measured, plan

BUDGETS_BY_N = np.array([0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 7, 10])

_RIVALS_CALLS = 500  # some are dear to simulate
_MOST_BATCH = 100
_TIMED_CALLS = 200_000  # of one ranker; a run's batches vary little
_LIMITS = (10, 20, 50, 100)  # batches
_LEADER = ("algorithm", "oracle", "budget", "seconds", "ndcg")


def count_batches(calls: np.ndarray, rounds: np.ndarray, size: int) -> np.ndarray:
    """From each trial's calls and rounds at every budget from 0 up, its batches at each."""
    earlier = np.roll(calls, 1, axis=1)
    begins = np.diff(rounds, axis=1, prepend=0) > 0
    in_round = np.ceil((calls - np.maximum.accumulate(earlier * begins, axis=1)) / size)
    return np.where(begins, in_round, np.diff(in_round, axis=1, prepend=0)).cumsum(axis=1)


def latency_tables(case: Case) -> Tables:
    case = case.in_calls()  # batches are of calls
    rivals = newer_rankers(case.n, case.k)
    if (size := case.options["batch_size"]) > 1:  # bayes asks one question a round unless it is told otherwise
        rivals.insert(1, with_options(rivals[0], batch=min(size, case.n, _MOST_BATCH)))
    others = [(False, case.setting(spec).oracle, spec) for spec in (*rivals, *case.algorithms)]
    budgets = np.unique(np.minimum(2 * np.ceil(BUDGETS_BY_N * case.n / 2), MAX_BUDGETS - 2)).astype(int)
    shorter, tables, ndcg = np.unique(np.minimum(budgets, _RIVALS_CALLS)), [], []
    for cell in dict.fromkeys(CELLS + others):
        rows, scores = _measure(case, cell, shorter if cell[2] in rivals else budgets)
        tables.append(rows)
        ndcg += [scores[at] for at in range(len(rows))]
    table = pd.concat(tables, ignore_index=True)
    return case.labelled({"latency": table, "latency_leaders": _leaders(case, table, ndcg)})


def _measure(case: Case, cell: Cell, budgets: np.ndarray) -> tuple[pd.DataFrame, Grouped]:
    worlds, trials = main_worlds(case), fewer(case.trials, 10)  # alike for all, and so paired
    scores = run_all(case, worlds, {0: plan(cell, budgets=budgets.tolist())}, trials)[0]
    every = {0: plan(cell, budgets=range(budgets[-1] + 1))}
    timed = run_all(case, worlds, every, min(max(trials // 10, 20), _TIMED_CALLS // budgets[-1]), each_trial=True)[0]
    counts = zip(timed["calls"].values, timed["rounds"].values, strict=True)
    batches = [count_batches(calls, rounds, case.options["batch_size"]) for calls, rounds in counts]
    extra = (Grouped(batches, timed["calls"].weights) - timed["rounds"])[budgets].estimate  # beyond one a round
    # Rounds are known from all the trials. The two samples overlap, so their errors are added in full.
    rounds, seconds = scores["rounds"].estimate, case.options["seconds_per_call"]
    total = Estimate(rounds.mean + extra.mean, rounds.se + extra.se, min(rounds.degrees, extra.degrees))
    table = pd.DataFrame(plan(cell, budget=budgets, **measured(scores), **interval("batches", total)))
    table["calls_over_batch_size"] = table["calls"] / case.options["batch_size"]
    return table.assign(seconds=seconds * total.mean, seconds_unbatched=seconds * table["calls"]), scores["ndcg"]


def _leaders(case: Case, table: pd.DataFrame, ndcg: list[Grouped]) -> pd.DataFrame:
    """The best sound ranker within each limit on mean latency, and its lead over the next that differs."""
    sound = (
        table.assign(row=table.index).query("not as_published").sort_values(["ndcg", "calls"], ascending=[False, True])
    )
    rows = []
    for limit in _LIMITS:
        in_time = sound.loc[sound["batches"].round(6) <= limit]  # a mean of tens may be 10.000000000000004
        within = records(in_time.drop_duplicates("algorithm").drop_duplicates(["ndcg", "calls"]))
        if len(within) > 1:
            best, second = within[:2]
            rows.append(
                {"limit_seconds": limit * case.options["seconds_per_call"]}
                | {name: getattr(best, name) for name in _LEADER}
                | {"runner_up": second.algorithm}
                | tested("lead", (ndcg[best.row] - ndcg[second.row]).estimate)
            )
    columns = ["limit_seconds", *_LEADER, "runner_up", "lead", "lead_low", "lead_high", "p_value"]
    return with_holm(pd.DataFrame(rows, columns=columns))
