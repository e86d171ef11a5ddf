"""What is finished of each setting, and on disk: one file a setting, named by its digest and replaced whole."""

import contextlib
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ...outputs.files import atomic_path
from ..setting import Setting
from .identity import Identities
from .shards import Shard, merged

FORMAT_VERSION = 1
_BYTES_WORTH_A_SECOND = 20e6  # about a tenth of a disk's speed


class Tally:
    """Which of a setting's trials are finished, and their sums. The two are saved together, so they always agree."""

    def __init__(self, setting: Setting, trials: range | None = None) -> None:
        self.setting, self.trials = setting, trials or range(setting.trials)
        self.finished: list[range] = []
        self.sums = np.zeros((), np.int64)

    @property
    def count(self) -> int:
        return sum(map(len, self.finished))

    def missing(self) -> list[range]:
        starts = [self.trials.start, *(trials.stop for trials in self.finished)]
        stops = [*(trials.start for trials in self.finished), self.trials.stop]
        return [range(start, stop) for start, stop in zip(starts, stops, strict=True) if start < stop]

    def add(self, shard: Shard) -> None:
        self.sums = np.add(self.sums, shard.sums, out=self.sums) if self.finished else shard.sums
        self.finished = merged([*self.finished, shard.trials])


class SavedTally(Tally):
    def __init__(self, setting: Setting, path: Path, thrifty: bool) -> None:
        super().__init__(setting)
        self.path, self._thrifty, self._unsaved_seconds = path, thrifty, 0.0
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as saved:
                if saved.zip.testzip() or saved["format_version"] != FORMAT_VERSION or saved["of"] != path.stem:
                    raise ValueError
                self.sums, self.finished = saved["sums"], [range(*bounds) for bounds in saved["finished"].tolist()]
        except FileNotFoundError:
            pass
        except Exception:  # zipfile and NumPy raise a dozen kinds
            warnings.warn(f"{path} is damaged, so its trials are run again", stacklevel=1)

    def add(self, shard: Shard) -> None:
        super().add(shard)
        self._unsaved_seconds += shard.seconds
        if not self._thrifty or self._unsaved_seconds > self.sums.nbytes / _BYTES_WORTH_A_SECOND:
            self._unsaved_seconds = 0.0
            bounds = np.array([(trials.start, trials.stop) for trials in self.finished])
            # A study that ends in the same folder removes it.
            with contextlib.suppress(FileNotFoundError), atomic_path(self.path) as scratch:
                np.savez(scratch, format_version=FORMAT_VERSION, of=self.path.stem, finished=bounds, sums=self.sums)


class Checkpoints:
    """Those of an output folder. If `thrifty`, trials are saved only once running them again would cost well more."""

    def __init__(self, out: str | Path, thrifty: bool = False) -> None:
        self._folder, self._thrifty = Path(out) / "checkpoints", thrifty
        self._identities = Identities()
        self._used: set[Path] = set()

    def tallies(self, settings: Sequence[Setting]) -> Iterator[SavedTally]:
        for setting in settings:
            self._used.add(path := self._folder / f"{self._identities.of(setting)}.npz")
            yield SavedTally(setting, path, self._thrifty)

    def remove(self) -> None:
        for path in self._used:
            path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # it holds something else too
            self._folder.rmdir()
