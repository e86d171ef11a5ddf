"""A user's own judge of texts."""

import math
import time
from collections.abc import Collection, Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ...support.errors import InputError, JudgeError
from ...support.user_files import names_plugin
from ..judges.function import as_scores
from ..prompt import LETTERS
from .judge import Answer, TextJudge, Unanswered
from .prompts import Prompt

SPARE_SECONDS = 2.0
_SIZES = range(1, LETTERS + 1)


class OwnJudge(TextJudge):
    """A function of (query, *passages), or an object with some of `margins`, `single_scores` and `set_scores`.

    A function is shown pairs, unless its attribute `sizes` says otherwise. None or NaN is no answer.
    """

    _for_other_sizes = ": give your function an attribute `sizes`, or your object the method for them"

    def __init__(self, judge: Any, identity: dict[str, Any]) -> None:
        self._judge, self._identity = judge, identity
        taken = {size for size in _SIZES if hasattr(judge, _method(size))}
        if names_plugin(judge) or not (taken or callable(judge)):
            raise InputError(
                f"a judge of texts is llm_judge(...) or a function (query, first, second), not {judge!r:.60}"
            )
        stated = getattr(judge, "sizes", taken | ({2} if callable(judge) else set()))
        if not (isinstance(stated, Collection) and all(size in _SIZES for size in stated)):
            raise InputError(f"a judge's `sizes` lists numbers of passages, from 1 to {LETTERS}, not {stated!r:.60}")
        self._sizes = frozenset(map(int, stated)) & frozenset(_SIZES if callable(judge) else taken)
        if not self._sizes:
            raise InputError(f"the judge takes none of its `sizes`, {stated!r:.60}")
        self.batch_size = 256
        self._spare_seconds = SPARE_SECONDS

    @property
    def identity(self) -> dict[str, Any]:
        return self._identity

    @property
    def has_margins(self) -> bool:
        return getattr(self._judge, "has_margins", True)

    @property
    def sizes(self) -> frozenset[int]:
        return self._sizes

    def answer(self, prompts: Sequence[Prompt]) -> Iterator[dict[int, Answer | Unanswered]]:
        groups: dict[tuple[str, str] | None, dict[int, Prompt]] = {}
        for position, prompt in enumerate(prompts):
            self.check_size(size := len(prompt.passages))
            method = _method(size)
            groups.setdefault((method, prompt.query) if hasattr(self._judge, method) else None, {})[position] = prompt
        for key, group in groups.items():
            yield from [self._together(*key, group)] if key else self._one_at_a_time(group)

    def _together(self, method: str, query: str, prompts: dict[int, Prompt]) -> dict[int, Answer | Unanswered]:
        shown = [each.passages[0] if method == _method(1) else each.passages for each in prompts.values()]
        replies = list(getattr(self._judge, method)(query, shown))
        if len(replies) != len(prompts):
            raise JudgeError(f"the judge gave {len(replies)} replies to {len(prompts)} prompts")
        return {
            position: as_outcome(reply, prompts[position]) for position, reply in zip(prompts, replies, strict=True)
        }

    def _one_at_a_time(self, prompts: dict[int, Prompt]) -> Iterator[dict[int, Answer | Unanswered]]:
        """Each answer is handed over to be saved at once, unless the function is quicker than the disk.

        Once saving has taken SPARE_SECONDS more than asking, answers wait until they are worth the time of one save.
        """
        held: dict[int, Answer | Unanswered] = {}
        for position, prompt in prompts.items():
            started = time.perf_counter()
            try:
                held[position] = as_outcome(self._judge(*prompt), prompt)
            except BaseException as error:
                query, *shown = (repr(text[:60]) for text in prompt)
                error.add_note(f"Asked {query} about {' and '.join(shown)}. To count a tie and go on, return None.")
                yield held
                raise
            answered = time.perf_counter()
            self._spare_seconds += answered - started
            if self._spare_seconds >= 0 or position == next(reversed(prompts)):
                yield held
                held = {}
                self._spare_seconds = max(self._spare_seconds, 0) - (time.perf_counter() - answered)


def _method(size: int) -> str:
    return {1: "single_scores", 2: "margins"}.get(size, "set_scores")


def as_outcome(reply: Any, prompt: Prompt) -> Answer | Unanswered:
    if isinstance(reply, Unanswered):
        return reply
    is_set = len(prompt.passages) > 2 and isinstance(reply, list | tuple | np.ndarray) and np.ndim(reply) == 1
    for score in reply if is_set else [reply]:
        if score is None or (isinstance(score, Real) and math.isnan(score)):
            return Unanswered(f"the judge returned {'None' if score is None else 'NaN'}")
    return Answer(tuple(as_scores(reply, tuple(repr(text[:30]) for text in prompt.passages))), tokens=0)
