"""One way to put tasks' questions to a judge, live or recorded, with progress shown."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from tqdm import tqdm

from ...corpora.lists import CandidateList
from ...support.errors import InputError
from .judge import Cut, TextJudge
from .judgement import Judgement, Request
from .replay import Replay
from .scheduler import Ask, Scheduler
from .store import Store
from .unanswered import Failure, Tally

StorePath = str | os.PathLike[str] | None
Result = TypeVar("Result")


@dataclass(frozen=True)
class Served(Generic[Result]):
    results: list[Result]
    paid: int  # prompts that reached the judge
    unanswered: list[Failure]
    cuts: dict[str, Cut]  # by query, where there are any


def serve(
    tasks: Sequence[Callable[[Ask], Result]],
    lists: Sequence[CandidateList],
    judge: TextJudge | Replay,
    store: StorePath,
    bar: tqdm,
) -> Served[Result]:
    """Run tasks that ask about these lists."""
    if isinstance(judge, Replay):
        tally, paid, cuts = Tally(len(lists)), 0, {}

        def ask(requests: Sequence[Request]) -> list[Judgement]:
            advance(bar, done=len(requests))
            judgements = judge.judgements([request.names for request in requests])
            for request, judgement in zip(requests, judgements, strict=True):
                tally.add(request.names, judgement)
            return judgements

        results = [task(ask) for task in tasks]
    else:
        with Store(store) as kept:
            judge.recall(kept.judges().values())
            cuts = _inspect(lists, judge)
            # Stored answers leave the total. Counted as work done, they would make the time left look short.
            scheduler = Scheduler(judge, kept, lists, lambda paid, free: advance(bar, done=paid, more=-free))
            results, tally, paid = scheduler.run(tasks), scheduler.tally, scheduler.paid
    tally.check_whole()
    return Served(results, paid, tally.failures, cuts)


def advance(bar: tqdm, done: int = 0, more: int = 0) -> None:
    """Count work as done, and correct the total, which is an estimate."""
    with bar.get_lock():
        bar.total = max(bar.total + more, bar.n + done)
        if done:
            bar.update(done)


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
