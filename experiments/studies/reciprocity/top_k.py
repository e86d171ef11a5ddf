"""Part 3: what position bias does to the top k under each oracle, and where randomized beats bidirectional."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pandas as pd

from ....algorithms.registry import PAPER_ALGORITHMS, PAPER_ORACLES
from ....api.plans import resolve_algorithm
from ....sim.report import COSTS
from ....sim.setting import Setting
from ....sim.stats import ratio
from ....sim.trials import Worker
from ...framework.contenders import newer_rankers
from ...framework.rows import fewer, interval, tested, trials_for, with_holm
from ...framework.study import Case
from .judges import own_judge, unbiased, varied

ORACLES = ("randomized", "bidirectional", "one-way")
MAPPED = ("mohajer", "pac", "heap")
_MOST_FOR_ALL_PAIRS = 300


def equal_budgets(case: Case) -> tuple[float, ...]:
    """In the paper's setting, 200 and 300 calls, and no budget."""
    return case.budget_for(2 * case.n), case.budget_for(3 * case.n), math.inf


def top_k_table(case: Case) -> pd.DataFrame:
    """Each ranker run to completion, less the same ranker and oracle on the same trials without position bias."""
    beside = ["all-pairs"] * (case.n <= _MOST_FOR_ALL_PAIRS) + newer_rankers(case.n, case.k)[:1]
    grid = [
        (algorithm, oracle)
        for algorithm in dict.fromkeys([*PAPER_ALGORITHMS, *beside, *case.algorithms])
        for oracle in [*ORACLES, *["margin"] * resolve_algorithm(algorithm).algorithm.reads_margins]
    ]
    judges = own_judge(case), unbiased(own_judge(case))
    settings = [
        case.setting(algorithm, oracle, judge=judge, budgets=None, trials=trials_for(case, algorithm))
        for algorithm, oracle in grid
        for judge in judges
    ]
    curves, rows = case.run(settings), []
    for (algorithm, oracle), biased, plain in zip(grid, curves, curves, strict=True):
        row = {"algorithm": algorithm, "oracle": oracle, "ndcg": biased.mean(), "ndcg_unbiased": plain.mean()}
        row |= tested("change", biased.minus(plain)) | interval("recall_change", biased.minus(plain, "recall"))
        rows.append(pd.DataFrame(row | {cost: biased.mean(cost) for cost in COSTS}))
    members = [_compare_members(*settings[at : at + 2]) for at in range(0, len(settings), 2)]
    return with_holm(pd.concat(rows, ignore_index=True)).join(pd.DataFrame(members))


def _compare_members(biased: Setting, plain: Setting) -> dict[str, float]:
    """The share of the top k that the two have in common, and how much lower the first stage put the biased one's."""
    trials = np.arange(max(fewer(biased.trials, 10), biased.world.query_count))
    workers = Worker(biased), Worker(plain)
    shared, deeper = np.ones(len(trials)), np.zeros(len(trials))
    for trial in trials.tolist():
        for worker in workers:
            worker.run(trial, trial + 1)
        one, other = (worker.runner.order(worker.query.k).tolist() for worker in workers)
        shared[trial], deeper[trial] = len({*one} & {*other}) / len(one), (sum(one) - sum(other)) / len(one)
    groups = trials % biased.groups
    return interval("shared", ratio(groups, shared)) | interval("rank_shift", ratio(groups, deeper))


def oracle_map(case: Case) -> pd.DataFrame:
    """Randomized less bidirectional, on the same trials and budget, over bias and noise."""
    grid = [
        (as_published, algorithm, bias, noise)
        for as_published, algorithm in itertools.product((True, False), dict.fromkeys([*MAPPED, *case.algorithms]))
        if resolve_algorithm(algorithm, as_published).as_published == as_published
        for bias, noise in itertools.product(sorted(case.options["biases"]), sorted(case.options["noises"]))
    ]
    settings = []
    for as_published, algorithm, bias, noise in grid:
        there = replace(case, judge=varied(own_judge(case), bias, noise), trials=trials_for(case, algorithm, 2))
        shared = {"budgets": equal_budgets(case), "as_published": as_published}
        settings += [there.setting(algorithm, oracle, **shared) for oracle in PAPER_ORACLES]
    curves, rows = case.run(settings), []
    for (as_published, algorithm, bias, noise), both, coin in zip(grid, curves, curves, strict=True):
        row = {"as_published": as_published, "algorithm": algorithm, "bias": bias, "noise": noise}
        row["budget"] = coin.setting.budgets
        for curve, metric in itertools.product((coin, both), ("ndcg", *COSTS)):
            row[f"{metric}_{curve.setting.oracle}"] = curve.mean(metric)
        rows.append(pd.DataFrame(row | tested("advantage", coin.minus(both))))
    return with_holm(pd.concat(rows, ignore_index=True))
