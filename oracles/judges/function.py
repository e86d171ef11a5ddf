"""A Python function as the judge."""

import itertools
import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ...native.kernels import Callback
from ...support.errors import JudgeError
from .judge import JudgeState, lacking, seat


class TimeUp(Exception):
    """A `Batched` function may raise this, even between a round's replies, to end the run with its order so far."""


def as_margin(reply: object, *prompt: object) -> float:
    """A judge's reply as a number. True and False say whether the first shown wins."""
    if isinstance(reply, np.ndarray) and reply.ndim == 0:
        reply = reply.item()
    if isinstance(reply, bool | np.bool_):
        return 1.0 if reply else -1.0
    if not isinstance(reply, float | Real) or math.isnan(reply):
        shown = "NaN" if isinstance(reply, Real) else repr(reply)
        raise JudgeError(f"the judge's reply to ({', '.join(map(str, prompt))}) is {shown}, not a margin or a bool")
    return float(reply)


def as_scores(reply: Any, prompt: tuple[object, ...]) -> list[float]:
    """A score for each candidate shown. One number answers a single prompt, or a pair."""
    if len(prompt) <= 2:
        return [as_margin(reply, *prompt), 0.0][: len(prompt)]
    if np.shape(reply) != (len(prompt),):
        raise JudgeError(f"the judge's reply to {prompt} is {reply!r:.60}, not a score for each")
    return [as_margin(score, *prompt) for score in reply]


@dataclass(frozen=True)
class Batched:
    """A judge for `rank` that answers a whole round at once, so that it can batch its work.

    A prompt is a tuple of candidates in the order shown: their numbers, or the items that `rank` was given.

    Attributes:
        function: Takes the list of a round's prompts that are not yet paid for, and returns or yields a reply to each.
            The reply to `(first, second)` is a margin, above 0 if the first is better, or a bool that says so.
        has_margins: False if only the sign of a reply means anything.
        frozen: True if a prompt always gets the same reply, so that none need be paid for twice.
        any_size: True if it also answers `(one,)`, with a score that is above 0 if that one is relevant, and tuples
            of three or more, with a score for each.
        sizes: With `any_size`, the only sizes of prompt that it takes, such as `{1, 2}`. `mixed` keeps to those.
    """

    function: Callable[[list[Any]], Iterable[Any]]
    has_margins: bool = True
    frozen: bool = False
    any_size: bool = False
    sizes: Collection[int] | None = None

    in_python = True

    def replies_to(self, prompts: list[Any]) -> tuple[list[Any], bool]:
        """The function's, and whether its time was up. If so they may be fewer."""
        replies = []
        try:
            replies.extend(self.function(list(prompts)))
        except TimeUp:
            return replies[: len(prompts)], True
        if len(replies) != len(prompts):
            raise JudgeError(f"the judge gave {len(replies)} replies to {len(prompts)} prompts")
        return replies, False

    def attach(self, judge: JudgeState, n: int, errors: list[BaseException]) -> object:
        log = judge.held["log"]

        def answer() -> None:
            shown, scores, ends = log.shown, log.scores, log.ends[log.heard : log.size + 1]
            prompts = [tuple(shown[start:end]) for start, end in itertools.pairwise(ends)]
            replies, gave_up = self.replies_to(prompts)
            if gave_up:
                judge.gave_up, log.heard = True, log.heard + len(replies)
            for at, score in enumerate(itertools.chain.from_iterable(map(as_scores, replies, prompts)), ends[0]):
                scores[at] = score

        callback, lacks = Callback(answer, errors), lacking(self.sizes) if self.sizes else 0
        seat(judge, callback.address, batches=True, any_size=self.any_size, lacks=lacks)
        return callback


def one_at_a_time(function: Callable[[int, int], Any]) -> Batched:
    """A function of (first, second) as a judge. A bad reply stops it before the next prompt is paid for."""
    return Batched(lambda prompts: (as_margin(function(*prompt), *prompt) for prompt in prompts))
