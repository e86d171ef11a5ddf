"""A user's own judge of texts."""

import itertools
import math
import time
from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any

from ...support.errors import InputError, JudgeError
from ...support.user_files import names_plugin
from ..judges.function import as_margin
from .judge import Answer, TextJudge, Unanswered
from .prompts import Prompt

SPARE_SECONDS = 2.0


class OwnJudge(TextJudge):
    """A function of (query, first, second), or an object with `margins(query, pairs)`. None or NaN is no answer."""

    def __init__(self, judge: Any, identity: dict[str, Any]) -> None:
        self._judge, self._identity = judge, identity
        self._batched = hasattr(judge, "margins")
        if names_plugin(judge) or not (self._batched or callable(judge)):
            raise InputError(
                f"a judge of texts is llm_judge(...) or a function (query, first, second), not {judge!r:.60}"
            )
        self.batch_size = 256
        self._spare_seconds = SPARE_SECONDS

    @property
    def identity(self) -> dict[str, Any]:
        return self._identity

    @property
    def has_margins(self) -> bool:
        return getattr(self._judge, "has_margins", True)

    def answer(self, prompts: Sequence[Prompt]) -> Iterator[dict[int, Answer | Unanswered]]:
        if not self._batched:
            yield from self._one_at_a_time(prompts)
            return
        for query, group in itertools.groupby(range(len(prompts)), lambda position: prompts[position].query):
            positions = list(group)
            replies = list(self._judge.margins(query, [prompts[position][1:] for position in positions]))
            if len(replies) != len(positions):
                raise JudgeError(f"the judge gave {len(replies)} replies to {len(positions)} prompts")
            yield {
                position: _answer(reply, prompts[position]) for position, reply in zip(positions, replies, strict=True)
            }

    def _one_at_a_time(self, prompts: Sequence[Prompt]) -> Iterator[dict[int, Answer | Unanswered]]:
        """Each answer is handed over to be saved at once, unless the function is quicker than the disk.

        Once saving has taken SPARE_SECONDS more than asking, answers wait until they are worth the time of one save.
        """
        held: dict[int, Answer | Unanswered] = {}
        for position, prompt in enumerate(prompts):
            started = time.perf_counter()
            try:
                held[position] = _answer(self._judge(*prompt), prompt)
            except BaseException as error:
                query, first, second = (repr(text[:60]) for text in prompt)
                error.add_note(f"Asked {query} about {first} and {second}. To count a tie and go on, return None.")
                yield held
                raise
            answered = time.perf_counter()
            self._spare_seconds += answered - started
            if self._spare_seconds >= 0 or position == len(prompts) - 1:
                yield held
                held = {}
                self._spare_seconds = max(self._spare_seconds, 0) - (time.perf_counter() - answered)


def _answer(reply: object, prompt: Prompt) -> Answer | Unanswered:
    if isinstance(reply, Unanswered):
        return reply
    if reply is None or (isinstance(reply, Real) and math.isnan(reply)):
        return Unanswered(f"the judge returned {'None' if reply is None else 'NaN'}")
    return Answer(as_margin(reply, repr(prompt.first[:30]), repr(prompt.second[:30])), tokens=0)
