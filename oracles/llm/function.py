"""A user's own judge of texts."""

import inspect
import math
import time
import weakref
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from ...support.errors import InputError, JudgeError
from ...support.user_files import names_plugin
from ..judges.function import as_scores
from ..prompt import LETTERS
from .awaiting import as_they_come
from .judge import Answer, TextJudge, Unanswered
from .prompts import Prompt
from .stopping import stop_signal

SPARE_SECONDS = 2.0
_SIZES = range(1, LETTERS + 1)

Outcomes = dict[int, Answer | Unanswered]
_Call = tuple[str | None, dict[int, Prompt]]  # the object's method, if any, and prompts by position


class OwnJudge(TextJudge):
    """A function of (query, *passages), or an object with some of `margins`, `single_scores` and `set_scores`.

    A function is shown pairs, unless its attribute `sizes` says otherwise. None or NaN is no answer.
    Any of them may be `async`, and is then called several times at once.
    """

    _for_other_sizes = ": give your function an attribute `sizes`, or your object the method for them"

    def __init__(self, judge: Any, identity: dict[str, Any]) -> None:
        self._judge, self._identity = judge, identity
        self._methods = {size: _method(size) for size in _SIZES if hasattr(judge, _method(size))}
        taken = set(self._methods)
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
        called = [judge, type(judge).__call__, *(getattr(judge, name) for name in self._methods.values())]
        self.batch_size, self.batches_queries = 256, any(map(inspect.iscoroutinefunction, called))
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

    def answer(self, prompts: Sequence[Prompt]) -> Iterator[Outcomes]:
        """Each call's answers are handed over to be saved at once, unless the judge is quicker than the store.

        Once saving has taken SPARE_SECONDS more than asking, answers wait until they are worth the time of one save.
        """
        stop, calls, held, pending = stop_signal(), self._calls(prompts), Outcomes(), None
        while calls and not stop.is_set():
            started = time.perf_counter()
            try:
                if inspect.isawaitable(reply := self._make(calls[0])):
                    pending = reply
                    break
                held |= self._read(calls.popleft(), reply)
            except BaseException:
                yield held
                raise
            answered = time.perf_counter()
            self._spare_seconds += answered - started
            if self._spare_seconds >= 0 or not calls:
                yield held
                held = {}
                self._spare_seconds = max(self._spare_seconds, 0) - (time.perf_counter() - answered)
        if held:
            yield held
        if pending is not None:
            awaited = [partial(self._await, calls.popleft(), pending), *(partial(self._await, each) for each in calls)]
            if inspect.iscoroutine(pending):  # or Python would warn of one that a stop kept from starting
                weakref.finalize(awaited[0], pending.close)
            for arrived in as_they_come(awaited):
                yield {position: outcome for each in arrived for position, outcome in each.items()}

    def _calls(self, prompts: Sequence[Prompt]) -> deque[_Call]:
        """One for each query and method of an object, or else for each prompt."""
        calls: dict[object, _Call] = {}
        for position, prompt in enumerate(prompts):
            self.check_size(size := len(prompt) - 1)
            method = self._methods.get(size)
            calls.setdefault((method, prompt.query) if method else position, (method, {}))[1][position] = prompt
        return deque(calls.values())

    def _make(self, call: _Call) -> Any:
        method, prompts = call
        first = next(iter(prompts.values()))
        if method:
            shown = [each[1] if method == _method(1) else each.passages for each in prompts.values()]
            return getattr(self._judge, method)(first.query, shown)
        try:
            return self._judge(*first)
        except BaseException as error:
            _name_prompt(error, first)
            raise

    def _read(self, call: _Call, reply: Any) -> Outcomes:
        method, prompts = call
        replies = list(reply) if method else [reply]
        if len(replies) != len(prompts):
            raise JudgeError(f"the judge gave {len(replies)} replies to {len(prompts)} prompts")
        return {position: _outcome(reply, prompts[position]) for position, reply in zip(prompts, replies, strict=True)}

    async def _await(self, call: _Call, begun: Any = None) -> Outcomes:
        reply = self._make(call) if begun is None else begun
        try:
            reply = await reply if inspect.isawaitable(reply) else reply
        except Exception as error:
            _name_prompt(error, next(iter(call[1].values())))
            raise
        return self._read(call, reply)


def _name_prompt(error: BaseException, prompt: Prompt) -> None:
    query, *shown = (repr(text[:60]) for text in prompt)
    error.add_note(f"Asked {query} about {' and '.join(shown)}. To count a tie and go on, return None.")


def _method(size: int) -> str:
    return {1: "single_scores", 2: "margins"}.get(size, "set_scores")


def _outcome(reply: Any, prompt: Prompt) -> Answer | Unanswered:
    if isinstance(reply, float | int) and len(prompt) == 3 and not (isinstance(reply, bool) or math.isnan(reply)):
        return Answer((float(reply), 0.0), 0)  # the usual case, spared the checks below
    if isinstance(reply, Unanswered):
        return reply
    is_set = len(prompt.passages) > 2 and isinstance(reply, list | tuple | np.ndarray) and np.ndim(reply) == 1
    scores: Any = reply if is_set else [reply]
    for score in scores:
        if score is None or (isinstance(score, Real) and math.isnan(score)):
            return Unanswered(f"the judge returned {'None' if score is None else 'NaN'}")
    return Answer(tuple(as_scores(reply, tuple(repr(text[:30]) for text in prompt.passages))), tokens=0)
