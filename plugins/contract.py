"""The contract that the built-in algorithms, judges and worlds are tested against, for anyone's own."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from ..algorithms.plan import Plan, make_plan
from ..algorithms.ranking import Ranking, follow
from ..algorithms.registry import built_in
from ..oracles.judges.function import Batched
from ..oracles.judges.presets import PRESETS
from ..oracles.judges.recorded import Recorded
from ..oracles.oracle import ORACLES
from ..sim.engine import run_settings
from ..sim.setting import PAPER_BUDGETS, setting_for
from ..sim.tracing import trace
from ..sim.worlds import TrecDl
from ..support.errors import DuelrankError
from .algorithms import own_algorithm
from .declaring import find
from .samplers import OwnJudge, OwnWorld


class ContractError(DuelrankError, AssertionError):
    """A promise does not hold."""


def _require(holds: object, promise: str, case: object) -> None:
    if not holds:
        raise ContractError(f"broken promise: {promise}; with {case}")


def _watched(plan: Plan, margins: np.ndarray) -> tuple[Ranking, list[list[tuple[int, ...]]]]:
    """A run, and the batches of prompts that its judge got. Other prompts than pairs are scored by the rows' sums."""
    batches, strength = [], margins.sum(axis=1)

    def judge(prompts: list[tuple[int, ...]]) -> list[Any]:
        batches.append(prompts)
        return [margins[prompt] if len(prompt) == 2 else strength[list(prompt)].squeeze() for prompt in prompts]

    return follow(plan, Batched(judge, frozen=True, any_size=True), len(margins)), batches


def check_run(plan: Plan, n: int) -> None:
    """Under a judge that is biased, intransitive, and rounded so that it ties."""
    rng, (budget,) = np.random.default_rng(plan.seed), plan.budgets
    strength = rng.normal(size=n)
    margins = (np.subtract.outer(strength, strength) + rng.normal(rng.normal(), rng.uniform(0, 2), (n, n))).round(1)
    case = f"n={n}, k={plan.k}, oracle={plan.oracle}, budget={budget}, seed={plan.seed}"
    cut, cut_batches = _watched(plan, margins)
    whole, batches = _watched(replace(plan, budgets=(np.inf,)), margins)
    prompts = list(itertools.chain(*batches))
    pairwise = all(len(prompt) == 2 for prompt in prompts) and not plan.algorithm.algorithm.adapts
    again = follow(plan, Recorded(margins, as_margins=True), n) if pairwise else _watched(plan, margins)[0]
    _require(sorted(cut.order) == sorted(whole.order) == list(range(n)), "the result is a permutation", case)
    _require(cut == again, "a seed gives one result, live or recorded", case)
    _require(min(budget - 1, whole.calls) <= cut.calls <= budget, "calls reach the budget and do not pass it", case)
    _require(list(itertools.chain(*cut_batches)) == prompts[: cut.calls], "a budget only cuts a run short", case)
    _require(len(set(prompts)) == len(prompts) == whole.calls, "no prompt is paid for twice", case)
    _require(len(batches) == whole.rounds, "a round is one batch", case)


def _check_exact(plan: Plan, n: int) -> None:
    relevance = np.random.default_rng(plan.seed).integers(4, size=n)
    ranking, _ = _watched(replace(plan, budgets=(np.inf,)), np.subtract.outer(relevance, relevance))
    right = relevance[ranking.order[: plan.k]].tolist() == sorted(relevance, reverse=True)[: plan.k]
    case = f"k={plan.k}, oracle={plan.oracle}, relevance={relevance.tolist()}"
    _require(right, "a perfect judge gives the top k in order", case)


def check(plugin: Any, exact: bool = True, cases: int = 200) -> list[str]:
    """Test your own algorithm, judge or world as the built-in ones are tested, and return the promises that hold.

    Args:
        plugin: A marked function, or "file.py:name".
        exact: False excuses an algorithm from returning a perfect judge's top k exactly.
        cases: How many random cases to try.

    Raises:
        DuelrankError: At the first broken promise, with the case that breaks it.
    """
    own, held = find(None, plugin), []
    algorithm = own_algorithm(own, own.name, dict(own.given)) if own.kind == "algorithm" else built_in("mohajer")
    judge = OwnJudge(own) if own.kind == "judge" else PRESETS["like-flan-t5-xl"]
    world = OwnWorld(own) if own.kind == "world" else TrecDl()
    plans = [make_plan(algorithm, oracle, 10, PAPER_BUDGETS) for oracle in ORACLES]
    settings = [setting_for(plan, judge, world, n=30, trials=cases) for plan in plans]
    if own.kind == "algorithm":
        rng = np.random.default_rng(0)
        for seed, oracle in zip(range(cases), itertools.cycle(ORACLES)):
            n, k, budget = (int(value) for value in rng.integers([0, 1, 0], [4 + seed // 5, 15, 200]))
            check_run(plan := make_plan(algorithm, oracle, k, budget, seed=seed), n)
            if exact:
                _check_exact(plan, n)
        held += ["every run ends in a permutation within its budget", "a budget only cuts a run short"]
        held += ["a perfect judge gives the top k in order"] * exact
        held.append("with a perfect judge no budget is worse than the first stage")
        perfect = [replace(each, judge=PRESETS["perfect"], budgets=tuple(range(0, 200, 5))) for each in settings]
        for table in (curve.table() for curve in run_settings(perfect, show=False)):
            harmed = table.loc[table["gain"] < -3 * table["ndcg_se"], "budget"].tolist()
            _require(not harmed, held[-1], f"budgets {harmed}")
    if own.kind == "judge" and own.frozen:
        repeating = make_plan(built_in("mohajer:repeats=3", as_published=True), "one-way", 10, None)
        calls = trace(setting_for(repeating, judge, world, n=30)).calls
        held.append("a frozen judge repeats itself")
        _require(np.all(calls.groupby(["first", "second"])["margin"].nunique() == 1), held[-1], "three repeats")
    held.append("a seed gives one table on any number of threads")
    for one, three in zip(*(list(run_settings(settings, threads, show=False)) for threads in (1, 3)), strict=True):
        _require(
            one.table().equals(three.table()), held[-1], "1 and 3: take random numbers only from duel.random or draw"
        )
    return held
