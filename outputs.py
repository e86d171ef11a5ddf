"""Writing results: whole files or none, and `--out` folders that never lose another run."""

import hashlib
import json
import lzma
import numbers
import os
import re
import secrets
import signal
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import fields, is_dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from . import __version__
from .errors import InputError
from .user_files import REFERENCE

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1
MANIFEST = "manifest.json"

# A spreadsheet runs a cell that starts like this, unless an apostrophe leads. Plain numbers are harmless.
_FORMULA = r"(?![+-]?[0-9.]+$)'*[=+\-@\t\r]"


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` only if the block ends well."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{secrets.token_hex(4)}-{path.name}")
    try:
        with _naming(path):
            yield scratch
            _sync(scratch)
            scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_table(table: pd.DataFrame, path: str | Path) -> None:
    """Write Parquet, CSV or (for any other suffix) TSV, compressed as the name says."""
    name = re.sub(r"\.(gz|bz2|xz|zst|lz4)$", "", Path(path).name.lower())
    packing = Path(path).name.lower().removeprefix(name)
    codec = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}.get(packing)
    opener: Any = lzma.open if packing == ".xz" else open
    with (
        atomic_path(path) as scratch,
        opener(scratch, "wb") as raw,
        pa.output_stream(raw, codec) if codec else raw as file,
    ):
        if name.endswith(".parquet"):
            table.to_parquet(file, index=False)
        else:
            guarded = _replace_in_text(table, f"^(?={_FORMULA})", "'")
            guarded.to_csv(
                file, sep="," if name.endswith(".csv") else "\t", index=False, lineterminator="\n", mode="wb"
            )


def unguard(table: pd.DataFrame) -> pd.DataFrame:
    """Drop the apostrophes with which `write_table` kept text from being run as a formula."""
    return _replace_in_text(table, f"^'(?={_FORMULA})", "")


def read_table(path: str | Path) -> pd.DataFrame:
    """Read back a CSV or Parquet table of an output folder."""
    if Path(path).suffix == ".parquet":
        return pd.read_parquet(path)
    ids: Any = dict.fromkeys(["query_id", "doc_id"], str)
    return unguard(pd.read_csv(path, dtype=ids, keep_default_na=False, na_values=[""]))


def read_manifest(folder: str | Path) -> dict[str, Any]:
    path = Path(folder) / MANIFEST
    try:
        manifest = json.loads(path.read_text(encoding="utf-8-sig"))
        newer = manifest["format_version"] > FORMAT_VERSION
    except FileNotFoundError:
        raise InputError(f"{folder} has no {MANIFEST}: give a folder that --out wrote") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is not a duelrank manifest") from None
    if newer:
        raise InputError(f"{path} was written by a newer duelrank ({manifest.get('version')}): upgrade to read it")
    return manifest


def plain(value: Any) -> Any:
    """Settings as JSON data. A Path to a file brings its digest, so that an edited input makes a different run."""
    if isinstance(value, Path) and (digest := _digest(value.expanduser())):
        return {"path": str(value), "sha256": digest}
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if value is None or isinstance(value, str | int) or (isinstance(value, numbers.Real) and np.isfinite(float(value))):
        return value
    return str(value)


def _digest(path: Path) -> str | None:
    """Of a file, of a folder of shards, or of the archive that holds a member."""
    if path.is_dir():
        files = {file.relative_to(path).as_posix(): _digest(file) for file in path.rglob("*") if file.is_file()}
        return hashlib.sha256(json.dumps(files, sort_keys=True).encode()).hexdigest()
    if holder := next((each for each in (path, *path.parents) if each.is_file()), None):
        with holder.open("rb") as file:
            member = "" if holder == path else f"/{path.relative_to(holder).as_posix()}"
            return hashlib.file_digest(file, "sha256").hexdigest() + member
    return None


class Output:
    """An `--out` folder. Make it before the work starts: it refuses a folder that holds a different run.

    `settings` is everything that decides the results, the seed included, and nothing else (no thread count, no key).
    """

    def __init__(self, folder: str | Path, command: str, settings: Mapping[str, Any], overwrite: bool = False) -> None:
        self.folder = Path(folder)
        self.overwrite = overwrite
        self.identity = {"command": command, "version": __version__, "settings": plain(settings)}
        if files := _own_python(self.identity["settings"]):
            self.identity["settings"]["own_code"] = plain({path.name: path for path in files})
        self._own_files()
        place = self.folder.absolute()
        nearest = next(path for path in (place, *place.parents) if os.path.lexists(path))
        if not nearest.is_dir():
            what = "a file" if nearest.exists() else "a broken link"
            raise InputError(f"cannot write to {self.folder}: {nearest} is {what}, not a folder")
        with _naming(self.folder), tempfile.TemporaryDirectory(prefix=".partial-", dir=nearest) as name:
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
        """
        self.folder.mkdir(parents=True, exist_ok=True)
        with _naming(self.folder), tempfile.TemporaryDirectory(prefix=".partial-", dir=self.folder) as name:
            stage = Path(name)
            _write_parts(stage, tables or {}, figures or {}, files or {})
            names = sorted(path.name for path in stage.iterdir())
            for path in stage.iterdir():
                _sync(path)
            with _alone_in(self.folder):
                own = self._own_files_or_step_aside()
                kept = sorted(set(own) - set(names)) if own and not self._change() else []  # a repeat loses no extras
                manifest = {
                    "format_version": FORMAT_VERSION,
                    **self.identity,
                    "seed": self.identity["settings"].get("seed"),
                    "written": datetime.now(UTC).isoformat(timespec="seconds"),
                    "files": names + kept,
                    "notes": plain(notes or {}),
                }
                (stage / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
                _sync(stage / MANIFEST)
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
        return [path.name for path in self.folder.iterdir() if path.name in listed]

    def _change(self) -> str | None:
        old = read_manifest(self.folder)
        return first_change({key: old.get(key) for key in self.identity}, self.identity)

    def _publish(self, stage: Path, names: list[str], outdated: set[str]) -> None:
        with _uninterrupted():
            for name in outdated:
                (self.folder / name).unlink()
            for path in (self.folder / name for name in names):
                if path.exists():
                    kept = path.rename(path.with_stem(f"{path.stem}-kept-{secrets.token_hex(2)}"))
                    warnings.warn(f"{path} was not written by duelrank, and is now {kept}", stacklevel=3)
            for name in [MANIFEST, *names]:
                (stage / name).replace(self.folder / name)


def _own_python(value: Any) -> list[Path]:
    """The files of users' own algorithms, judges and worlds among the settings: an edit makes a different run."""
    if isinstance(value, dict | list):
        return [path for item in (value.values() if isinstance(value, dict) else value) for path in _own_python(item)]
    found = REFERENCE.match(value) if isinstance(value, str) else None
    return [Path(found[1]).expanduser()] if found else []


def first_change(old: Any, new: Any, name: str = "settings") -> str | None:
    """The first difference between two JSON values, in words. A file that has only moved is no difference."""
    if old == new:
        return None
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return f"{name} was {str(old)[:80]}, now {str(new)[:80]}"
    if "sha256" in old and "sha256" in new:
        return None if old["sha256"] == new["sha256"] else f"the {name} file's content differs"
    return next(filter(None, (first_change(old.get(key), new.get(key), key) for key in {**new, **old})), None)


def _write_parts(
    folder: Path,
    tables: Mapping[str, pd.DataFrame],
    figures: "Mapping[str, Figure]",
    files: Mapping[str, str | Callable[[Path], object]],
) -> None:
    for name, table in tables.items():
        write_table(table, folder / (name if name.endswith((".csv", ".tsv", ".parquet")) else f"{name}.csv"))
    for name, figure in figures.items():
        from .paper_figs.style import save

        save(figure, folder / name)
    for name, content in files.items():
        if isinstance(content, str):
            (folder / name).write_text(content, encoding="utf-8")
        else:
            content(folder / name)


def _replace_in_text(table: pd.DataFrame, pattern: str, replacement: str) -> pd.DataFrame:
    regex = re.compile(pattern)
    changes = {}
    for name, column in table.items():
        if column.dtype.kind == "O":
            texts = column.astype(str).unique() if column.dtype == object else column.dropna().unique()
            if edits := {text: regex.sub(replacement, text) for text in map(str, texts) if regex.match(text)}:
                changes[name] = column.astype(object).map(lambda cell, edits=edits: edits.get(str(cell), cell))
    return table.assign(**changes)


def _sync(path: Path) -> None:
    """Some file systems report a full disk only now."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Make a failed write name the user's path, and not a scratch file or nothing."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, os.strerror(error.errno), str(path)) from error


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
