"""Running settings in shards, on this machine's threads or on Dask, with checkpoints or without."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass

import numpy as np

from ...support.progress import progress, say
from ..curve import Curve
from ..setting import Setting
from .checkpoints import Checkpoints, Tally
from .cluster import Cluster
from .dispatch import Dispatch, Executor
from .threads import Threads


@dataclass(frozen=True)
class Engine:
    """Where trials run and are saved. None of it changes a result."""

    threads: int | None = None
    show: bool = True
    cluster: Cluster | None = None
    checkpoints: Checkpoints | None = None

    def __call__(self, settings: Sequence[Setting]) -> Iterator[np.ndarray]:
        tallies = self.checkpoints.tallies if self.checkpoints else lambda settings: map(Tally, settings)
        total, done = sum(setting.trials for setting in settings), sum(tally.count for tally in tallies(settings))
        if done and self.show:
            say(f"Resuming: {done:,} of {total:,} trials are already done.")
        return (tally.sums for tally in self.complete(tallies(settings), "Simulating", total, done))

    def complete(self, tallies: Iterator[Tally], description: str, total: int, done: int = 0) -> Generator[Tally]:
        """Run the trials that each lacks, and yield them in order."""
        bar = progress(total=total, initial=done, description=description, show=self.show)
        with bar, self.executor() as executor:
            yield from Dispatch(executor, tallies).run(bar.update)

    def executor(self) -> AbstractContextManager[Executor]:
        return nullcontext(self.cluster) if self.cluster else closing(Threads(self.threads))


def run_settings(
    settings: Sequence[Setting], threads: int | None = None, backend: Engine | None = None, show: bool = True
) -> Iterator[Curve]:
    """Each setting's curve, in order, as it finishes. Keep only what you need of each, and memory stays flat."""
    sums = (backend or Engine(threads, show))(settings)
    return (Curve(setting, own) for own, setting in zip(sums, settings, strict=True))
