"""Part 3: what position bias does to the top k under each oracle, and where randomized beats bidirectional."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ....algorithms.registry import PAPER_ALGORITHMS, PAPER_ORACLES
from ....api.plans import resolve_algorithm
from ....sim.report import COSTS
from ....sim.setting import Setting
from ....sim.stats import estimate, ratio
from ....sim.trials import Worker
from ...framework.contenders import newer_rankers
from ...framework.rows import fewer, interval, tested, trials_for, with_holm
from ...framework.study import Case, Tables
from .judges import own_judge, unbiased, varied

ORACLES = ("randomized", "bidirectional", "one-way")
MAPPED = ("mohajer", "pac", "heap")
_MOST_FOR_ALL_PAIRS = 300


def equal_budgets(case: Case) -> tuple[float, ...]:
    """In the paper's setting, 200 and 300 calls, and no budget."""
    return case.budget_for(2 * case.n), case.budget_for(3 * case.n), math.inf


def rankers_and_oracles(case: Case) -> list[tuple[str, str]]:
    beside = ["all-pairs"] * (case.n <= _MOST_FOR_ALL_PAIRS) + newer_rankers(case.n, case.k)[:1]
    return [
        (algorithm, oracle)
        for algorithm in dict.fromkeys([*PAPER_ALGORITHMS, *beside, *case.algorithms])
        for oracle in [*ORACLES, *["margin"] * resolve_algorithm(algorithm).algorithm.reads_margins]
    ]


def top_k_tables(case: Case, grid: Sequence[tuple[str, str]]) -> Tables:
    """Each ranker run to completion, less the same ranker and oracle on the same trials without position bias.

    `mean_change` averages that over the paper's six rankers, and so gives one test where queries are too few for many.
    """
    plain_judge, settings = unbiased(own_judge(case)), []
    for algorithm, oracle in grid:
        setting = case.setting(algorithm, oracle, budgets=None, trials=trials_for(case, algorithm))
        settings += [setting, replace(setting, judge=plain_judge)]
    curves, rows, changes, weights = case.run(settings), [], {}, None
    for (algorithm, oracle), biased, plain in zip(grid, curves, curves, strict=True):
        if algorithm in PAPER_ALGORITHMS:
            changes.setdefault(oracle, []).append((biased.by_group() - plain.by_group())[:, 0])
            weights = biased.weights
        row = {"algorithm": algorithm, "oracle": oracle, "ndcg": biased.mean(), "ndcg_unbiased": plain.mean()}
        row |= tested("change", biased.minus(plain)) | interval("recall_change", biased.minus(plain, "recall"))
        rows.append(pd.DataFrame(row | {cost: biased.mean(cost) for cost in COSTS}))
    members = [_compare_members(*settings[at : at + 2]) for at in range(0, len(settings), 2)]
    means = [
        {"oracle": oracle} | tested("change", estimate(np.mean(own, axis=0), weights))
        for oracle, own in changes.items()
    ]
    return {
        "top_k": with_holm(pd.concat(rows, ignore_index=True)).join(pd.DataFrame(members)),
        "mean_change": pd.DataFrame(means),
    }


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


def oracles_table(case: Case) -> pd.DataFrame:
    """Randomized less bidirectional, on the same trials and budget."""
    return _advantages(case, [({}, case.judge)])


def oracle_map(case: Case) -> pd.DataFrame:
    """The same over bias and noise."""
    cells = itertools.product(sorted(case.options["biases"]), sorted(case.options["noises"]))
    return _advantages(
        case, [({"bias": bias, "noise": noise}, varied(own_judge(case), bias, noise)) for bias, noise in cells]
    )


def _advantages(case: Case, judges: Sequence[tuple[dict[str, float], Any]]) -> pd.DataFrame:
    grid = [
        ({"as_published": as_published, "algorithm": algorithm, **labels}, judge)
        for as_published, algorithm in itertools.product((True, False), dict.fromkeys([*MAPPED, *case.algorithms]))
        if resolve_algorithm(algorithm, as_published).as_published == as_published
        for labels, judge in judges
    ]
    settings = []
    for labels, judge in grid:
        there = replace(case, judge=judge, trials=trials_for(case, labels["algorithm"], 2))
        shared = {"budgets": equal_budgets(case), "as_published": labels["as_published"]}
        settings += [there.setting(labels["algorithm"], oracle, **shared) for oracle in PAPER_ORACLES]
    curves, rows = case.run(settings), []
    for (labels, _), both, coin in zip(grid, curves, curves, strict=True):
        row = labels | {"budget": coin.setting.budgets}
        for curve, metric in itertools.product((coin, both), ("ndcg", *COSTS)):
            row[f"{metric}_{curve.setting.oracle}"] = curve.mean(metric)
        rows.append(pd.DataFrame(row | tested("advantage", coin.minus(both))))
    return with_holm(pd.concat(rows, ignore_index=True))
