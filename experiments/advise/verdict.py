"""Rerank, do not, or cannot tell; and what would settle it."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from ...sim.spanning import alternatives, is_open
from ...sim.stats import ALPHA
from ...support.repeating import current
from ..framework.study import Case
from .plans import Plan
from .sampling import CALLS_A_QUERY
from .trials import Trials

POWER = 0.8
_SURE = ndtri(1 - ALPHA / 2)
_SPREAD_TRIALS, _FEWEST_QUERIES, _LEAST_GAIN = 400, 20, 0.005
_WORD = re.compile(r"""(?:'[^']*'|"[^"]*"|\S)+""")  # of a command line, with its quotes
_REPLACED = ("--judge", "--world", "--calls", "--queries", "--out", "--format")  # flags that take one value


@dataclass(frozen=True)
class Verdict:
    rerank: bool | None
    most: float  # the most that any plan may gain
    queries: int | None = None  # labelled ones that would settle it; None if more trials would
    spread: float = math.nan  # of one query's gain
    gap: float = math.nan  # the distance from the least worthwhile gain that so many queries detect
    command: str = ""


def decide(best: Any, plans: Sequence[Plan], trials: Trials) -> Verdict:
    """`best` is the chosen plan's row."""
    case = trials.case
    least, tolerance = case.options["min_gain"] / 100, case.options["margin"] / 100
    if best.gain_low > least:
        return Verdict(True, best.gain_high)
    is_unknown = len(trials.judges) > 1 or is_open(case.judge, case.world)
    most = max(best.gain_high, _hoped_for(plans, trials)) if is_unknown else best.gain_high
    if most <= least + tolerance:
        return Verdict(False, most)
    if not (is_unknown or case.world.query_count):
        return Verdict(None, most)
    chosen = Plan(best.algorithm, best.oracle, best.depth, best.budget)
    # The chosen plan may vary little only because it does little.
    spread = max(_spread(plan, trials) for plan in (chosen, _deepest(plans)["bayes"]))
    # A gap of an eighth of the interval, either way, leaves at most a quarter of it unsettled.
    is_measured = not (is_open(case.judge, case.world) or getattr(case.judge, "extremes", ()))
    gap = max(abs(best.gain - least) * is_measured, (most - best.gain_low) / 8, tolerance, _LEAST_GAIN)
    queries = max(queries_needed(spread, gap), _FEWEST_QUERIES)
    return Verdict(None, most, queries, spread, gap, _command(case, queries))


def queries_needed(spread: float, gap: float) -> int:
    """For a paired test to find a mean gain of `gap` with chance POWER."""
    return math.ceil(((_SURE + ndtri(POWER)) * spread / gap) ** 2)


def _deepest(plans: Sequence[Plan]) -> dict[str, Plan]:
    """Of each family, the first of its deepest plans."""
    return {plan.family: plan for plan in sorted(reversed(plans), key=lambda plan: plan.depth)}


def _hoped_for(plans: Sequence[Plan], trials: Trials) -> float:
    """The gain with the best judge that is plausible. The chosen plan may be one that risks and wins nothing."""
    judges: list[Any] = list(trials.judges)
    if judges[1:]:
        judges.sort(key=lambda judge: math.atan2(judge.signal, judge.misread))
    judge, world = alternatives(judges[-1 - len(judges) // 40], trials.world)[-1]
    hopeful = replace(trials, judges=[judge], world=world, count=max(trials.count // 15, 2))
    deepest, budget = list(_deepest(plans).values()), trials.case.options["budget"]
    return max(float(outcome.mean()[0]) for outcome in hopeful.run(deepest, [[budget]] * len(deepest)))


def _spread(plan: Plan, trials: Trials) -> float:
    """Of the gain from one run on one query, with one judge."""
    few = replace(trials, judges=[trials.case.judge], count=max(_SPREAD_TRIALS, trials.world.query_count))
    (each,) = few.each([plan], [trials.case.options["budget"]], ["gain"])
    return float(np.sqrt(each["gain"].reshape(-1, few.count).var(axis=1, ddof=1).mean()))


def _command(case: Case, queries: int) -> str:
    """The user's own command line where there was one, with a real judge. Capitals stand for what is missing."""
    words = _WORD.findall(current()) if current().startswith("duelrank advise") else _as_flags(case)
    words = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    words = [
        word
        for before, word in zip(["", *words], words, strict=False)
        if not {before, word} & {*_REPLACED} and word != "--overwrite"
    ]
    has_texts = getattr(case.world, "passage_lengths", getattr(case.world, "lengths", None))
    needed = {"--run": "RUN", "--qrels": "QRELS"}
    needed |= {"--corpus": "COLLECTION"} if has_texts is None or not len(has_texts) else {}
    needed |= {} if "--base-url" in words else {"--model": "MODEL"}
    words += [part for flag, name in needed.items() if flag not in words for part in (flag, name)]
    calls = max(CALLS_A_QUERY * queries, 2 * sum(case.settings.get("sample", {}).values()))
    return " ".join([*words, "--calls", str(calls)])


def _as_flags(case: Case) -> list[str]:
    values = {"n": case.n, "k": case.k, "budget": case.options["budget"], "unit": case.unit}
    values |= {"max-rounds": case.options["max_rounds"], "min-gain": case.options["min_gain"] or None}
    return ["duelrank", "advise", *(f"--{name}={value}" for name, value in values.items() if value is not None)]
