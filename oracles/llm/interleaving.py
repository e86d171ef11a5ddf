"""Runs many queries against one judge, so that one batch serves them all.

Each query's algorithm has a thread, and one thread runs at a time, until it asks a round. A batch is formed only when
every query is waiting, so it depends on nothing but what is stored already: a run that was killed forms the very
batches that it would have formed, and rounds alike.
"""

import itertools
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

from .scheduler import Round, Scheduler

QUERIES_AT_ONCE = 64

Task = Callable[[Callable[[Round], None]], Any]  # it is given a function that settles a round


class _Stopped(Exception):
    """Unwinds a query's thread after a failure elsewhere."""


class _Query:
    def __init__(self, number: int) -> None:
        self.number, self.rounds, self.round = number, 0, Round([])
        self.turn: SimpleQueue[bool] = SimpleQueue()
        self.finished = False


def interleave(tasks: Sequence[Task], scheduler: Scheduler) -> list[Any]:
    """The tasks' results, in order."""
    futures: list[Future[Any]] = []
    todo, running, calling, turns = enumerate(tasks), list[_Query](), SimpleQueue[bool](), deque[SimpleQueue[bool]]()

    def work(query: _Query, task: Task) -> Any:
        def wait() -> None:
            if not query.turn.get():
                query.turn.put(False)  # for a task that catches this and asks again
                raise _Stopped

        def settle(round_: Round) -> None:
            query.round, query.rounds = round_, query.rounds + 1
            pass_turn()
            wait()

        try:
            wait()
            return task(settle)
        finally:
            query.finished = True
            pass_turn()

    def pass_turn() -> None:
        (turns.popleft() if turns else calling).put(True)

    with ThreadPoolExecutor(QUERIES_AT_ONCE, "duelrank-query") as threads:
        try:
            while True:
                for number, task in itertools.islice(todo, QUERIES_AT_ONCE - len(running)):
                    running.append(_Query(number))
                    futures.append(threads.submit(work, running[-1], task))
                if not running:
                    return [future.result() for future in futures]
                if not (ready := [query for query in running if not query.round.missing]):
                    # Those furthest behind go first: queries then end together, and the last batches are full too.
                    scheduler.serve_batch([query.round for query in sorted(running, key=lambda query: query.rounds)])
                    continue
                turns.extend(query.turn for query in ready)
                pass_turn()
                calling.get()
                for query in filter(lambda query: query.finished, ready):
                    futures[query.number].result()  # a failure ends the run now
                    running.remove(query)
                scheduler.post([query.round for query in ready if not query.finished])
        finally:
            turns.clear()
            for query in running:
                query.turn.put(False)
