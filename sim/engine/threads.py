"""Shards on this machine's threads."""

import os
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any

from ...support.limits import MAX_THREADS, whole
from ..setting import Setting
from ..trials import Worker
from .shards import Shard, run_for


def thread_count(threads: int | None) -> int:
    if threads is not None:
        return whole("threads", threads, 1, MAX_THREADS)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Threads:
    in_process = True

    def __init__(self, threads: int | None) -> None:
        self.slots = thread_count(threads)
        self._pool, self._for_python = ThreadPoolExecutor(self.slots), ThreadPoolExecutor(1)
        self._busy: set[Worker] = set()
        self._closed = False
        self._spare: tuple[Setting, Worker] | None = None  # from the last shard, for the next

    def submit(self, setting: Setting, trials: range, seconds: float) -> Any:
        spare, self._spare = self._spare, None
        worker = spare[1] if spare and spare[0] is setting else Worker(setting)  # compiles here, where Ctrl-C reaches
        pool = self._for_python if setting.in_python else self._pool
        return pool.submit(lambda: (self._run(worker, trials, seconds), (setting, worker)))

    def _run(self, worker: Worker, trials: range, seconds: float) -> Shard:
        self._busy.add(worker)
        try:
            if self._closed:
                raise CancelledError
            return run_for(worker, trials, seconds)
        finally:
            self._busy.remove(worker)

    def result(self, future: Any) -> Shard:
        shard, self._spare = future.result()
        return shard

    def close(self) -> None:
        """Stop at once, even inside a trial."""
        self._closed = True
        while busy := self._busy.copy():
            for worker in busy:
                worker.cancel()
            time.sleep(0.001)
        self._pool.shutdown()
        self._for_python.shutdown()
