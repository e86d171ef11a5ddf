"""Telling a function's chances, or its 0 and 1, from margins, for an algorithm that hears only who won.

Replies are read as margins, so a function that gives margins runs as ever. If they keep from 0 to 1, the highest is
asked for again with the two swapped, which would make a margin negative. If that shows them to be chances, the run
starts again on the replies already paid for.
"""

import math
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ..algorithms.plan import Plan
from ..algorithms.ranking import Ranking, follow
from ..oracles.judges.function import Batched, TimeUp, as_margin
from ..oracles.ledger import price
from ..oracles.prompt import Lengths

Pair = tuple[int, int]

_TELLING = 12  # replies above 0 and none below: as margins, in the order of a coin, that is one chance in 4,096


class _Misread(Exception):
    pass


def follow_function(plan: Plan, judge: Batched, n: int, scores: np.ndarray | None, lengths: Lengths | None) -> Ranking:
    """As `follow`. The ranking's costs, and the plan's limits, count every call that reached the function."""
    if judge.any_size or (plan.algorithm.algorithm.reads_margins and plan.oracle_for(judge) == "margin"):
        return follow(plan, judge, n, scores, lengths)
    reader = _Reader(plan, judge, lengths)
    while True:
        try:
            return reader.finish(follow(plan, replace(judge, function=reader.margins), n, scores, lengths))
        except _Misread:
            reader.start_again()


class _Reader:
    def __init__(self, plan: Plan, judge: Batched, lengths: Lengths | None) -> None:
        self._plan, self._judge, self._lengths = plan, judge, lengths
        self._paid: dict[Pair, list[float]] = defaultdict(list)
        self._used: Counter[Pair] = Counter()  # of those, in this run
        self._calls = self._tokens = self._batches = self._run_batches = self._positive = 0
        self._lowest, self._highest, self._highest_pair = math.inf, -math.inf, (0, 1)
        self._as_chances = self._checked = self._time_is_up = False
        self._detoured = False  # so the ledger does not know of all that was spent

    def margins(self, prompts: list[Pair]) -> Iterable[float]:
        if not (self._detoured or self._in_range or self._time_is_up):
            return self._judge.function(prompts)
        return self._read(prompts)

    def start_again(self) -> None:
        self._as_chances, self._detoured, self._run_batches = not self._as_chances, True, 0
        self._used.clear()

    def finish(self, ranking: Ranking) -> Ranking:
        self._reconsider(finished=True)
        if self._look_like_chances and not self._checked and self._calls >= _TELLING:
            warnings.warn(
                f"the judge's {self._calls} replies all lie from 0 to 1, and no call was left to tell chances from "
                "margins. They were read as margins: return a bool for a verdict, or log(p / (1 - p)) for a chance",
                stacklevel=4,
            )
        if not self._detoured:
            return ranking
        rounds = ranking.rounds + self._batches - self._run_batches
        return replace(ranking, calls=self._calls, tokens=self._lengths and self._tokens, rounds=rounds)

    @property
    def _in_range(self) -> bool:
        return self._lowest >= 0 and self._highest <= 1

    @property
    def _look_like_chances(self) -> bool:
        return self._in_range and self._lowest < 0.5 < self._highest

    def _read(self, prompts: list[Pair]) -> Iterator[float]:
        turns = []
        for prompt in prompts:
            turns.append((prompt, self._used[prompt]))
            self._used[prompt] += 1
        unpaid = [prompt for prompt, turn in turns if turn >= len(self._paid[prompt])]
        self._pay(self._affordable(unpaid) if self._detoured else unpaid)
        self._reconsider(finished=False)
        for at, (prompt, turn) in enumerate(turns):
            if turn >= len(self._paid[prompt]):
                raise TimeUp
            self._run_batches += at == 0
            yield self._paid[prompt][turn] - 0.5 * self._as_chances

    def _reconsider(self, finished: bool) -> None:
        telling = self._positive >= _TELLING
        if self._in_range and self._lowest <= 0.5 and not self._checked and (telling or finished):
            swapped = self._highest_pair[1], self._highest_pair[0]
            if not self._paid[swapped]:
                self._pay(self._affordable([swapped]))
                self._detoured |= bool(self._paid[swapped])
            self._checked = bool(self._paid[swapped]) or (
                telling and self._plan.oracle_for(self._judge) == "randomized"
            )
        if self._as_chances != (self._checked and self._look_like_chances):
            raise _Misread

    def _pay(self, prompts: list[Pair]) -> None:
        if not prompts or self._time_is_up:
            return
        replies, self._time_is_up = self._judge.replies_to(prompts)
        self._batches += bool(replies)
        for prompt, given in zip(prompts, replies, strict=False):
            self._paid[prompt].append(reply := as_margin(given, *prompt))
            self._calls, self._tokens = self._calls + 1, self._tokens + self._price(prompt)
            self._highest_pair = prompt if reply > self._highest else self._highest_pair
            self._lowest, self._highest = min(self._lowest, reply), max(self._highest, reply)
            self._positive += reply > 0

    def _affordable(self, prompts: list[Pair]) -> list[Pair]:
        if self._batches >= (self._plan.max_rounds or math.inf):
            return []
        in_tokens = self._plan.unit == "tokens"
        costs = np.cumsum([self._price(prompt) if in_tokens else 1 for prompt in prompts])
        return prompts[
            : np.count_nonzero(costs <= self._plan.budgets[0] - (self._tokens if in_tokens else self._calls))
        ]

    def _price(self, prompt: Pair) -> int:
        return int(price.py_func(self._lengths, prompt)) if self._lengths else 0  # pyright: ignore[reportFunctionMemberAccess]
