"""What is finished of each setting, on disk: one file a setting, named by its digest and replaced whole."""

import contextlib
import warnings
from pathlib import Path

import numpy as np

from ..outputs import atomic_path
from ..sim.setting import Setting
from .sweep_shards import Shard

FORMAT_VERSION = 1
_BYTES_WORTH_A_SECOND = 20e6  # about a tenth of a disk's speed


class Tally:
    """One setting's finished trials and their sums. The two are saved together, so they always agree."""

    def __init__(self, setting: Setting, path: Path | None) -> None:
        self.setting, self._path = setting, path
        self.finished: list[range] = []
        self.sums = np.zeros((), np.int64)
        self._unsaved_seconds = 0.0
        if path:
            self._load(path)

    @property
    def count(self) -> int:
        return sum(map(len, self.finished))

    def missing(self) -> list[range]:
        starts = [0, *(trials.stop for trials in self.finished)]
        stops = [*(trials.start for trials in self.finished), self.setting.trials]
        return [range(start, stop) for start, stop in zip(starts, stops, strict=True) if start < stop]

    def add(self, shard: Shard, thrifty: bool = False) -> None:
        """If `thrifty`, trials are saved only once running them again would cost well more than that."""
        self.sums = self.sums + shard.sums
        self.finished = merged([*self.finished, shard.trials])
        self._unsaved_seconds += shard.seconds
        if self._path and (not thrifty or self._unsaved_seconds > self.sums.nbytes / _BYTES_WORTH_A_SECOND):
            self._unsaved_seconds = 0.0
            bounds = np.array([(trials.start, trials.stop) for trials in self.finished])
            # A study that ends in the same folder removes it.
            with contextlib.suppress(FileNotFoundError), atomic_path(self._path) as scratch:
                np.savez(scratch, format_version=FORMAT_VERSION, of=self._path.stem, finished=bounds, sums=self.sums)

    def _load(self, path: Path) -> None:
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as saved:
                if saved.zip.testzip() or saved["format_version"] != FORMAT_VERSION or saved["of"] != path.stem:
                    raise ValueError
                self.sums, self.finished = saved["sums"], [range(*bounds) for bounds in saved["finished"].tolist()]
        except FileNotFoundError:
            pass
        except Exception:  # zipfile and NumPy raise a dozen kinds
            warnings.warn(f"{path} is damaged, so its trials are run again", stacklevel=1)


def merged(ranges: list[range]) -> list[range]:
    """In order, with neighbours joined."""
    joined: list[range] = []
    for trials in sorted(filter(None, ranges), key=lambda trials: trials.start):
        if joined and joined[-1].stop == trials.start:
            trials = range(joined.pop().start, trials.stop)
        joined.append(trials)
    return joined
