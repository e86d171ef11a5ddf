"""Shards on a Dask cluster."""

import functools
import logging
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from ...support.errors import DuelrankError, InputError, import_extra
from ...support.progress import say
from ..setting import Setting
from ..trials import Worker
from .identity import CODE
from .shards import Shard, run_for

_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 2


def _run_remotely(setting: Setting, trials: range, seconds: float, code: str, world: Any, judge: Any) -> Shard:
    if code != CODE:
        raise DuelrankError("a Dask worker runs other duelrank code, or another Numba, than this machine: update it")
    return run_for(Worker(replace(setting, world=world, judge=judge)), trials, seconds)


class Cluster:
    """Dask reruns a lost worker's shards elsewhere, and forgets those whose futures are dropped."""

    in_process = False

    def __init__(self, client: Any) -> None:
        self._client = client
        self._distributed = import_extra("distributed", "cluster")
        self._shared: dict[int, tuple[object, Any]] = {}
        self._slots, self._counted = -1, float("-inf")

    @property
    def slots(self) -> int:
        """Counted again as the sweep runs, since a job queue's workers come and go."""
        if time.monotonic() - self._counted > _RECOUNT_SECONDS:
            with self._reporting_loss():
                slots = sum(self._client.nthreads().values())
            if not slots and self._slots:
                say("Waiting for Dask workers.")
            self._slots, self._counted = slots, time.monotonic()
        return max(self._slots, 1)

    def submit(self, setting: Setting, trials: range, seconds: float) -> Any:
        # In a partial, Dask does not look inside the arguments.
        task = functools.partial(_run_remotely, replace(setting, world=None, judge=None), trials, seconds, CODE)
        with self._reporting_loss():
            return self._client.submit(task, self._share(setting.world), self._share(setting.judge), pure=False)

    def _share(self, value: object) -> Any:
        """Send a world or judge once. As a task, unlike scattered data, it survives the worker that holds it."""
        if id(value) not in self._shared:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # Dask's advice to scatter it
                self._shared[id(value)] = value, self._client.submit(lambda: value, pure=False)
        return self._shared[id(value)][1]

    def result(self, future: Any) -> Shard:
        with self._reporting_loss():
            return future.result()

    @contextmanager
    def _reporting_loss(self) -> Iterator[None]:
        advice = "run the sweep again to resume"
        try:
            yield
        except self._distributed.KilledWorker as error:
            raise DuelrankError(f"one shard outlived several Dask workers (too little memory?): {advice}") from error
        except Exception as error:
            if isinstance(error, CancelledError | OSError) or self._client.status != "running":
                raise DuelrankError(f"lost the Dask scheduler ({type(error).__name__}): {advice}") from error
            if isinstance(error, ModuleNotFoundError):
                raise DuelrankError(f"the Dask workers cannot import {error.name}: install it there") from error
            raise


@contextmanager
def open_cluster(scheduler: Any) -> Iterator[Cluster | None]:
    """`scheduler` is None, a Dask scheduler's address, or a Dask client or cluster. A caller's client stays open."""
    with ExitStack() as stack:
        if scheduler is not None and not hasattr(scheduler, "submit"):
            distributed = import_extra("distributed", "cluster")  # which sets its log level
            log = logging.getLogger("distributed")  # it would print tracebacks of what we report in a line
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL)
            try:
                if scheduler == "":  # Dask would start a cluster of its own
                    raise ValueError("the address is empty")
                scheduler = stack.enter_context(
                    distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
                )
            except (OSError, ValueError) as error:
                raise InputError(f"no Dask scheduler at {scheduler!r}: {error}") from None
        yield None if scheduler is None else Cluster(scheduler)
