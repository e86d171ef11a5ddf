"""`--out` folders, which never lose another run."""

import json
import os
import secrets
import signal
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from .. import __version__
from ..support.errors import InputError
from ..support.repeating import current
from .figures import save
from .files import atomic_path, naming, sync
from .manifest import FORMAT_VERSION, MANIFEST, first_change, own_python, plain, read_manifest
from .page import PAGE, is_page, write_page
from .report import LATEX, REPORT, Report
from .tables import write_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RUN_FILE = "reranked.run"  # in the folder of `rerank`


class Output:
    """An `--out` folder. Make it before the work starts: it refuses a folder that holds a different run.

    `settings` is everything that decides the results, the seed included, and nothing else (no thread count, no key).
    """

    def __init__(self, folder: str | Path, command: str, settings: Mapping[str, Any], overwrite: bool = False) -> None:
        self.folder = Path(folder)
        self.overwrite = overwrite
        self.identity = {"command": command, "version": __version__, "settings": plain(settings)}
        if files := own_python(self.identity["settings"]):
            self.identity["settings"]["own_code"] = plain({path.name: path for path in files})
        self._own_files()
        place = self.folder.absolute()
        nearest = next(path for path in (place, *place.parents) if os.path.lexists(path))
        if not nearest.is_dir():
            what = "a file" if nearest.exists() else "a broken link"
            raise InputError(f"cannot write to {self.folder}: {nearest} is {what}, not a folder")
        with naming(self.folder), tempfile.TemporaryDirectory(prefix=".partial-", dir=nearest) as name:
            probe = Path(name, *(part for part in place.relative_to(nearest).parts if part != ".."))
            probe.mkdir(parents=True, exist_ok=True)
            (probe / MANIFEST).write_bytes(b"room")

    def write(
        self,
        tables: Mapping[str, pd.DataFrame] | None = None,
        figures: "Mapping[str, Figure] | None" = None,
        files: Mapping[str, str | Callable[[Path], object]] | None = None,
        notes: Mapping[str, Any] | None = None,
    ) -> list[Path]:
        """Write everything or nothing, and return the paths.

        tables: "results" becomes results.csv; a name with a suffix keeps it. figures: NAME.png and NAME.pdf.
        files: a file's name, and its text or a function that writes it. notes: findings to keep in the manifest.
        The tables of report.md, or else the results, become tables.tex, and the whole folder becomes report.html.
        """
        files = dict(files or {})
        if tables and "results" in tables:
            files[LATEX] = Report(str(files.get(REPORT, "")), dict(tables)).to_latex()
        self.folder.mkdir(parents=True, exist_ok=True)
        with naming(self.folder), tempfile.TemporaryDirectory(prefix=".partial-", dir=self.folder) as scratch:
            stage = Path(scratch)
            for name, table in (tables or {}).items():
                write_table(table, stage / (name if name.endswith((".csv", ".tsv", ".parquet")) else f"{name}.csv"))
            for name, figure in (figures or {}).items():
                save(figure, stage / name)
            for name, content in files.items():
                if isinstance(content, str):
                    (stage / name).write_text(content, encoding="utf-8", errors="backslashreplace")
                else:
                    content(stage / name)
            names = sorted([PAGE, *(path.name for path in stage.iterdir())])
            for path in stage.iterdir():
                sync(path)
            with _alone_in(self.folder):
                own = self._own_files_or_step_aside()
                kept = sorted(set(own) - set(names)) if own and not self._change() else []  # a repeat loses no extras
                manifest = {
                    "format_version": FORMAT_VERSION,
                    **self.identity,
                    "seed": self.identity["settings"].get("seed"),
                    "written": datetime.now(UTC).isoformat(timespec="seconds"),
                    "repeat": current(),
                    "files": names + kept,
                    "notes": plain(notes or {}),
                }
                (stage / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
                write_page(stage / PAGE, manifest, [stage, self.folder])
                sync(stage / MANIFEST)
                sync(stage / PAGE)
                self._publish(stage, names, set(own) - set(kept))
        return [self.folder / name for name in [*names, MANIFEST]]

    def _own_files_or_step_aside(self) -> list[str]:
        try:
            return self._own_files()
        except InputError:  # another run finished here meanwhile; lose neither
            self.folder /= f"run-{secrets.token_hex(3)}"
            self.folder.mkdir()
            warnings.warn(f"{self.folder.parent} now holds a different run: writing to {self.folder}", stacklevel=3)
            return []

    def _own_files(self) -> list[str]:
        """The files of the run that this one may replace."""
        advice = "choose another --out, or pass --overwrite"
        if not (self.folder / MANIFEST).exists():
            if (self.folder / "results.csv").exists() and not self.overwrite:
                raise InputError(f"{self.folder} holds a results.csv of unknown origin: {advice}")
            return []
        if (change := self._change()) and not self.overwrite:
            raise InputError(f"{self.folder} holds a different run ({change}): {advice}")
        listed = read_manifest(self.folder).get("files", [])
        return [path.name for path in self.folder.iterdir() if path.name in listed or is_page(path)]

    def _change(self) -> str | None:
        old = read_manifest(self.folder)
        return first_change({key: old.get(key) for key in self.identity}, self.identity)

    def _publish(self, stage: Path, names: list[str], outdated: set[str]) -> None:
        with _uninterrupted():
            for name in outdated:
                (self.folder / name).unlink()
            for path in (self.folder / name for name in names):
                if path.exists():
                    _set_aside(path)
            for name in [MANIFEST, *names]:
                (stage / name).replace(self.folder / name)


def refresh_page(folder: Path, out: Path, drawn: Sequence[Path]) -> Path:
    """Write the folder's page again, into `out`, with the figures that were just drawn there."""
    manifest, page = read_manifest(folder), out / PAGE
    manifest["files"] = list(dict.fromkeys([*manifest["files"], *(path.name for path in drawn)]))
    with atomic_path(page) as scratch:
        write_page(scratch, manifest, [out, folder])
        if page.exists() and not is_page(page):
            _set_aside(page)
    return page


def _set_aside(path: Path) -> None:
    kept = path.rename(path.with_stem(f"{path.stem}-kept-{secrets.token_hex(2)}"))
    warnings.warn(f"{path} was not written by duelrank, and is now {kept}", stacklevel=4)


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Wait for any other thread or process that is publishing here. The system frees the lock of one that is killed."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    path = folder / ".duelrank-lock"
    while True:
        with path.open("a") as file:
            with suppress(OSError):  # a file system without locks must not cost a finished run
                fcntl.flock(file, fcntl.LOCK_EX)
            try:
                if not os.path.samestat(os.fstat(file.fileno()), path.stat()):
                    continue
            except FileNotFoundError:  # its last holder removed it
                continue
            try:
                yield
            finally:
                path.unlink(missing_ok=True)
            return


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ignore Ctrl-C for the few renames that finish a run."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
