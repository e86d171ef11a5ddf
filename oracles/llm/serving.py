"""One way to put tasks' questions to a judge, live or recorded, with progress shown."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from tqdm import tqdm

from ...corpora.lists import CandidateList
from ...support.errors import InputError
from ..judges.function import TimeUp
from .clock import Clock
from .interleaving import interleave
from .judge import Cut, TextJudge
from .judgement import Judgement, Request
from .keeping import InMemory, InStore
from .replay import Replay
from .scheduler import Round, Scheduler, VerdictsOnly
from .sharing import line_for
from .store import Store
from .unanswered import Tally

StorePath = str | os.PathLike[str] | None
Ask = Callable[[Sequence[Request]], Iterator[Judgement]]  # it raises TimeUp at the first that came too late


class Service:
    """One run's use of a judge, for these lists."""

    def __init__(
        self, lists: Sequence[CandidateList], judge: TextJudge | Replay, store: StorePath, bar: tqdm, clock: Clock
    ) -> None:
        self._lists, self._judge, self._store, self._bar, self._clock = lists, judge, store, bar, clock
        self.tally = Tally(len(lists))
        self.cuts: dict[str, Cut] = {}  # by query, where there are any
        self._kept: InMemory | InStore = InMemory(lists)
        self._scheduler: Scheduler | None = None

    @property
    def paid(self) -> int:
        """The prompts that reached the judge."""
        return self._scheduler.paid if self._scheduler else 0

    def run(self, tasks: Sequence[Callable[[Ask], Any]]) -> list[Any]:
        """Call one task for each list, or one for them all, with a function that asks a round."""
        opened = ExitStack()
        try:
            self._clock.call(self._open, opened)
            try:
                results = self._run(tasks)
            except VerdictsOnly:
                results = self._run(tasks)
        finally:
            self._clock.finish(opened.close)
        self.tally.check_whole()
        return results

    def _open(self, opened: ExitStack) -> None:
        if isinstance(judge := self._judge, Replay):
            return
        if self._store is not None:
            judge.recall((store := opened.enter_context(Store(self._store))).judges().values())
            self._kept = InStore(store, self._lists)
            opened.callback(self._kept.keep, {})  # what came free since the last answer
        self.cuts = _inspect(self._lists, judge)
        answer = judge.answer
        if judge.takes_turns:
            opened.enter_context((line := line_for(judge)).joined())
            answer = partial(line.answer, judge)
        self._scheduler = Scheduler(judge, answer, self._kept, self.tally, self._clock.stop, self._show)

    def _run(self, tasks: Sequence[Callable[[Ask], Any]]) -> list[Any]:
        def run(number: int, settle: Callable[[Round], None]) -> Any:
            result = tasks[number](partial(_ask, settle))
            self._kept.finish(self._lists[number])
            return result

        # Threads are dear. They pay where queries can share a batch of the judge's, or a commit of the store's.
        if len(tasks) > 1 and self._scheduler and (self._judge.batches_queries or self._store is not None):
            return interleave([partial(run, number) for number in range(len(tasks))], self._scheduler)
        return [run(number, partial(self._clock.call, self._settle)) for number in range(len(tasks))]

    def _settle(self, round_: Round) -> None:
        if self._scheduler:
            self._scheduler.settle(round_)
        elif isinstance(self._judge, Replay):
            for at, request in enumerate(round_.requests):
                round_.replies[at] = judgement = self._judge.judgement(request.names)
                self.tally.add(request.names, judgement)
            self._show(len(round_.requests), 0)

    def _show(self, paid: int, free: int) -> None:
        """Stored answers leave the total. Counted as work done, they would make the time left look short."""
        if not self._bar.disable:
            self._bar.total = max(self._bar.total - free, self._bar.n + paid)
            self._bar.update(paid)


def _ask(settle: Callable[[Round], None], requests: Sequence[Request]) -> Iterator[Judgement]:
    settle(round_ := Round(requests))
    for reply in round_.replies:
        if reply is None:
            raise TimeUp
        yield reply


def _inspect(lists: Sequence[CandidateList], judge: TextJudge) -> dict[str, Cut]:
    cuts = {}
    for each in lists:
        try:
            cuts[each.query_id] = judge.inspect(each.query, dict(zip(each.doc_ids, each.passages, strict=False)))
        except InputError as error:
            raise InputError(f"query {each.query_id}: {error}") from None
    if cut := [query_id for query_id, each in cuts.items() if each.query]:
        which = f"{len(cut):,} of {len(lists):,} queries, such as {cut[0]}" if len(lists) > 1 else "the query"
        warnings.warn(f"the judge will see only the start of {which}", stacklevel=2)
    return {query_id: each for query_id, each in cuts.items() if any(each)}
