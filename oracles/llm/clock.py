"""A run's deadline. Work that may outlast it has a thread of its own, and is left to finish there."""

import math
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from numbers import Real
from typing import Any

from ...support.errors import DuelrankError, InputError

POLL_SECONDS = 0.05  # for a stop from another thread


class Clock:
    def __init__(self, deadline: Any = None) -> None:
        is_number = isinstance(deadline, Real) and not isinstance(deadline, bool)
        if deadline is not None and not (is_number and float(deadline) >= 0):
            raise InputError(f"deadline must be a number of seconds from now, at least 0, not {deadline!r:.40}")
        self.stop = threading.Event()
        self.cut_short = False
        self._end = math.inf if deadline is None else time.monotonic() + float(deadline)
        self._worker = None if self._end == math.inf else ThreadPoolExecutor(1, "duelrank-judge")

    def call(self, function: Callable[..., Any], *arguments: Any) -> None:
        """It is not called once the run has stopped, nor waited for past the deadline."""
        if self._is_up():
            self.cut_short = True
        elif self._worker is None:
            function(*arguments)
        else:
            self.cut_short = not self._wait(self._worker.submit(copy_context().run, function, *arguments))

    def finish(self, function: Callable[[], Any]) -> None:
        """Call it after all the rest, however late that is."""
        if self._worker is None:
            function()
            return
        last = self._worker.submit(function)
        self._worker.shutdown(wait=False)
        self._wait(last)

    def _wait(self, work: Future[Any]) -> bool:
        try:
            while not work.done():
                if self._is_up():
                    work.add_done_callback(_warn_of_failure)
                    return False
                wait([work], min(POLL_SECONDS, self._end - time.monotonic()))
        except BaseException:  # Ctrl-C too
            self.stop.set()
            raise
        work.result()
        return True

    def _is_up(self) -> bool:
        if self._worker and time.monotonic() >= self._end:
            self.stop.set()
        return self.stop.is_set()


def _warn_of_failure(work: Future[Any]) -> None:
    if isinstance(error := work.exception(), DuelrankError):
        warnings.warn(f"after the deadline: {error}", stacklevel=1)
