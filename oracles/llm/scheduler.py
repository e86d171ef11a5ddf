"""Runs many queries against one judge, so that one batch serves them all.

Each query's algorithm has a thread, which sleeps while it waits for a round. The calling thread alone talks to the
judge and the store. It forms a batch only when every query is waiting, so a batch depends on nothing but what is
stored already: a run that was killed forms the very batches that it would have formed, and rounds alike.
"""

import itertools
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Generic, NamedTuple, TypeVar

from ...corpora.lists import CandidateList
from .judge import Answer, TextJudge, Unanswered
from .judgement import Judgement, Key, Names, Request, digest
from .prompts import Prompt
from .reuse import Reuse
from .store import Store
from .unanswered import Tally

QUERIES_AT_ONCE = 64
POLL_SECONDS = 0.02
NAMES_HELD = 10_000

Ask = Callable[[Sequence[Request]], list[Judgement]]
Result = TypeVar("Result")


class _Stopped(Exception):
    """Unwinds a query's thread after a failure elsewhere."""


class _VerdictsOnly(Exception):
    """A server's first reply had no margin, though the algorithms were started as if it would."""


@dataclass(eq=False)
class _Query:
    number: int
    rounds: int = 0
    keys: list[Key] = field(default_factory=list)
    missing: dict[Key, Request] = field(default_factory=OrderedDict)  # a dict is slow to empty from the front
    found: dict[Key, Judgement] = field(default_factory=dict)
    replies: SimpleQueue[list[Judgement] | None] = field(default_factory=SimpleQueue)


class _Finished(NamedTuple):
    result: object
    error: BaseException | None


class Scheduler(Generic[Result]):
    """`on_answers` hears how many prompts were just answered: those paid for, and those that came free."""

    def __init__(
        self, judge: TextJudge, store: Store, lists: Sequence[CandidateList], on_answers: Callable[[int, int], object]
    ) -> None:
        self.paid = 0  # prompts that reached the judge
        self._judge, self._store, self._lists, self._on_answers = judge, store, lists, on_answers
        self._register()

    def run(self, tasks: Sequence[Callable[[Ask], Result]]) -> list[Result]:
        """Call each task with a function that asks a round, and return their results in order."""
        try:
            return self._run(tasks)
        except _VerdictsOnly:
            return self._run(tasks)

    def _register(self) -> None:
        self._has_margins = self._judge.has_margins
        self._judge_number = self._store.register(self._judge.identity, self._has_margins)
        self._reuse = Reuse(self._judge, self._judge_number, self._store)
        self._reuse.look_ahead(self._lists)

    def _run(self, tasks: Sequence[Callable[[Ask], Result]]) -> list[Result]:
        self._inbox: SimpleQueue[tuple[_Query, Sequence[Request] | _Finished]] = SimpleQueue()
        self._queries: set[_Query] = set()
        self._awake = 0
        self._names: list[tuple[Names, bytes]] = []
        self._reused: dict[Key, Judgement] = {}
        self.tally = Tally(len(self._lists))
        results: dict[int, Result] = {}
        queue = enumerate(tasks)
        with ThreadPoolExecutor(QUERIES_AT_ONCE, "duelrank-query") as threads:
            try:
                while True:
                    for number, task in itertools.islice(queue, QUERIES_AT_ONCE - len(self._queries)):
                        self._queries.add(query := _Query(number))
                        self._awake += 1
                        threads.submit(self._work, query, task)
                    if self._awake:
                        self._receive(results)
                    elif self._queries:
                        self._serve_batch()
                    else:
                        break
            finally:
                for query in self._queries:
                    query.replies.put(None)
        self._save()
        return [results[number] for number in range(len(results))]

    def _work(self, query: _Query, task: Callable[[Ask], Result]) -> None:
        def ask(requests: Sequence[Request]) -> list[Judgement]:
            self._inbox.put((query, requests))
            if (reply := query.replies.get()) is None:
                query.replies.put(None)  # for a task that catches this and asks again
                raise _Stopped
            return reply

        try:
            self._inbox.put((query, _Finished(task(ask), None)))
        except BaseException as error:
            self._inbox.put((query, _Finished(None, error)))

    def _receive(self, results: dict) -> None:
        query, message = self._inbox.get()
        self._awake -= 1
        if isinstance(message, _Finished):
            self._queries.remove(query)
            if message.error:
                raise message.error
            results[query.number] = message.result
            return
        query.rounds += 1
        query.keys = [(digest(request.prompt), request.replicate) for request in message]
        query.missing = OrderedDict(zip(query.keys, message, strict=True))
        query.found = {}
        self._names += [(request.names, key[0]) for key, request in zip(query.keys, message, strict=True)]
        stored = self._store.get(self._judge_number, query.missing)
        reused = self._reuse.find({key: each.prompt for key, each in query.missing.items() if key not in stored})
        self._reused |= reused
        if len(self._names) > NAMES_HELD:
            self._save()
        self._deliver(query, stored | reused)
        self._on_answers(0, len(query.keys) - len(query.missing))

    def _serve_batch(self) -> None:
        # Those furthest behind go first: queries then end together, and the last batches are full too.
        waiting = sorted(self._queries, key=lambda query: (query.rounds, query.number))
        with self._store.claim(self._judge_number, _distinct_keys(waiting), self._judge.batch_size) as keys:
            if not keys:
                time.sleep(POLL_SECONDS)  # another thread or process is asking all that we need
            stored = self._store.get(self._judge_number, keys)
            unpaid = [key for key in keys if key not in stored]
            prompts = [next(query.missing[key].prompt for query in waiting if key in query.missing) for key in unpaid]
            self._on_answers(0, self._share(waiting, stored))
            if self._judge_changed():  # in another thread
                raise _VerdictsOnly
            if prompts:
                self._pay(waiting, unpaid, prompts)

    def _pay(self, waiting: list[_Query], keys: list[Key], prompts: list[Prompt]) -> None:
        self._reuse.explain()
        for replies in self._judge.answer(prompts):
            fresh = {keys[position]: reply for position, reply in replies.items()}
            changed = self._judge_changed()
            self._save(fresh)
            self.paid += len(fresh)
            if changed:
                raise _VerdictsOnly
            delivered = self._share(waiting, self._store.get(self._judge_number, fresh))
            self._on_answers(len(fresh), delivered - len(fresh))
            self.tally.check_so_far()

    def _judge_changed(self) -> bool:
        if changed := self._judge.has_margins != self._has_margins:
            self._reused.clear()
            self._register()
        return changed

    def _share(self, waiting: list[_Query], judgements: Mapping[Key, Judgement]) -> int:
        delivered = 0
        for query in waiting:
            if wanted := {key: judgement for key, judgement in judgements.items() if key in query.missing}:
                self._deliver(query, wanted)
                delivered += len(wanted)
        return delivered

    def _deliver(self, query: _Query, judgements: Mapping[Key, Judgement]) -> None:
        query.found.update(judgements)
        for key, judgement in judgements.items():
            self.tally.add(query.missing.pop(key).names, judgement)
        if not query.missing:
            self._awake += 1
            query.replies.put([query.found[key] for key in query.keys])

    def _save(self, fresh: Mapping[Key, Answer | Unanswered] | None = None) -> None:
        """Each commit waits for the disk, so what cost nothing goes in with what was paid for."""
        self._store.put(self._judge_number, {**self._reused, **(fresh or {})}, self._names)
        self._reused.clear()
        self._names.clear()


def _distinct_keys(queries: list[_Query]) -> Iterator[Key]:
    seen = set()
    for query in queries:
        for key in query.missing:
            if key not in seen:
                seen.add(key)
                yield key
