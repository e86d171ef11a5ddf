"""Running a user's `async` judge for a thread that waits."""

import asyncio
import functools
import os
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextvars import ContextVar
from typing import TypeVar

from ...support.errors import JudgeError
from .stopping import stop_signal

AT_ONCE = 64
POLL_SECONDS = 0.1  # for a loop that was closed under us
LOOP: ContextVar[asyncio.AbstractEventLoop] = ContextVar("loop")  # that of a caller who awaits

Result = TypeVar("Result")


def as_they_come(calls: Sequence[Callable[[], Awaitable[Result]]]) -> Iterator[list[Result]]:
    """Start the calls in order, several at once. Those in flight are waited for even after a stop or a failure.

    After a stop it yields now and then, so that a caller with no use for them can close it, which cancels them.
    """
    loop, stop, failed = LOOP.get(None) or _own_loop(os.getpid()), stop_signal(), list[BaseException]()

    async def make(call: Callable[[], Awaitable[Result]]) -> list[Result]:
        return [] if stop.is_set() or failed else [await call()]

    todo, flying = list(reversed(calls)), set[Future[list[Result]]]()
    try:
        while not loop.is_closed():
            while todo and len(flying) < AT_ONCE and not (stop.is_set() or failed):
                flying.add(asyncio.run_coroutine_threadsafe(make(todo.pop()), loop))
            if not flying:
                break
            done, flying = wait(flying, POLL_SECONDS, FIRST_COMPLETED)
            results = []
            for each in done:
                if each.cancelled():
                    failed += [] if stop.is_set() else [JudgeError("a call to the judge was cancelled")]
                elif error := each.exception():
                    failed.append(error)
                else:
                    results += each.result()
            if results or stop.is_set():
                yield results
            if stop.is_set() and not loop.is_running():
                break
    finally:
        for each in flying if loop.is_running() else ():  # nobody wants them any more
            each.cancel()
    if failed:
        raise failed[0]
    if loop.is_closed() and not stop.is_set():
        raise JudgeError("the event loop closed while the judge was running")


_starting = threading.Lock()


def _own_loop(process: int) -> asyncio.AbstractEventLoop:
    with _starting:
        return _start_loop(process)


@functools.cache
def _start_loop(process: int) -> asyncio.AbstractEventLoop:
    """One for good, since a judge's client is tied to the first loop that uses it. A forked child needs its own."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="duelrank-loop", daemon=True).start()
    return loop
