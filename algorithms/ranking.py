"""Ranking one list."""

import functools
import math
import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..oracles.judges.judge import Judge
from ..oracles.ledger import NO_BUDGET
from ..oracles.prompt import Lengths
from ..support.errors import InputError
from .plan import Plan
from .posterior import Posterior
from .running import Runner, play_and_order

_REUSED_UP_TO_N = 256  # setting up takes longer than ranking a short list, and a long one's memory should go
_idle = threading.local()


@dataclass(frozen=True)
class Ranking:
    """What `rank` returns: the candidates in order, and what finding that order cost.

    Attributes:
        order: The numbers of all the candidates, best first. They count from 0 in first-stage order.
        calls: How many prompts were put to the judge.
        rounds: In how many rounds. The prompts of one round can be answered at the same time.
        algorithm: The algorithm that ran, with its settings. It tells what "auto" stood for.
        oracle: Likewise the oracle.
        tokens: The tokens of all the calls, or None if the candidates' lengths are not known.
    """

    order: list[int]
    calls: int
    rounds: int
    algorithm: str
    oracle: str
    tokens: int | None
    k: int = field(repr=False)
    posterior: Posterior | None = field(repr=False, compare=False)
    own_scores: np.ndarray = field(repr=False, compare=False)
    given: list[Any] | None = field(default=None, repr=False, compare=False)  # the items, in first-stage order

    def _repr_html_(self) -> str:
        from ..outputs.markdown import as_html, escaped, table  # only a notebook needs it

        rows = enumerate(zip(self.order[: self.k], getattr(self, "ids", self.items), strict=False), 1)
        lines = [[rank, escaped(f"{name!s:.100}"), was + 1, f"{self.scores[was]:.4g}"] for rank, (was, name) in rows]
        cost = f"{self.calls:,} calls{f', {self.tokens:,} tokens' if self.tokens else ''} and {self.rounds:,} rounds"
        title = f"The top {len(lines):,} of {len(self.order):,}, by {escaped(self.algorithm)} in {cost}."
        return as_html(f"{title}\n\n{table(['Rank', 'Candidate', 'First-stage rank', 'Score'], lines)}")

    @functools.cached_property
    def items(self) -> list[Any]:
        """All the items that were ranked, best first. If only a count was given, they are the numbers in `order`."""
        return list(self.order) if self.given is None else [self.given[number] for number in self.order]

    @functools.cached_property
    def scores(self) -> np.ndarray:
        """A score for each candidate, by its number. They are finite, and fall strictly along `order`.

        They are the algorithm's own where it keeps any, as `bayes` does. Each other candidate is 1 below the last.
        """
        own = np.pad(self.own_scores, (0, len(self.order) - len(self.own_scores)), constant_values=np.nan)
        scores, last = np.empty(len(own)), own[np.isfinite(own)].max(initial=0) + len(own) + 1
        for candidate in self.order:
            score = own[candidate] if math.isfinite(own[candidate]) else last - 1
            scores[candidate] = last = min(score, math.nextafter(last, -math.inf))
        return scores

    @functools.cached_property
    def top_k_probability(self) -> np.ndarray | None:
        """By candidate number, its chance of being among the k most relevant. Only `bayes` and `mixed` give it."""
        return self.posterior and self.posterior.top_k_probability(self.k)


def follow(
    plan: Plan, judge: Judge, n: int, scores: np.ndarray | None = None, lengths: Lengths | None = None
) -> Ranking:
    """Rank n candidates by a plan with one budget. `scores` are the first stage's."""
    if plan.unit == "tokens" and lengths is None:
        raise InputError("a budget in tokens needs the candidates' lengths")
    plan = plan.beyond_pairs() if getattr(judge, "any_size", False) else plan
    oracle = plan.oracle_for(judge)
    setting = (plan.algorithm, oracle, plan.k, plan.unit, plan.max_rounds, judge.frozen, n)
    # Taken, not borrowed: a judge may itself call `rank`.
    last, runner = _idle.__dict__.pop("last", (None, None))
    if runner is None or last != setting:
        runner = Runner(plan, judge, n)
    else:
        runner.use(judge)
    ledger = runner.ledger
    runner.job.set(seed=plan.seed)
    ledger.budgets[0] = min(plan.budgets[0], NO_BUDGET)
    runner.duel.first_stage_scores_size = 0
    if scores is not None:
        runner.duel.set(first_stage_scores=scores)
    if lengths is not None:
        ledger.set(**vars(lengths))
    runner.run(play_and_order, runner.job)
    order, tokens = runner.order(n).tolist(), lengths and ledger.tokens
    ranking = Ranking(
        order,
        ledger.calls,
        runner.rounds,
        plan.algorithm.spec,
        oracle,
        tokens,
        plan.k,
        runner.posterior(),
        runner.scores(),
    )
    if n <= _REUSED_UP_TO_N:
        runner.release_judge()
        _idle.last = setting, runner
    return ranking
