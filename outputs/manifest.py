"""What decided a run, as JSON, and how two runs differ."""

import hashlib
import json
import numbers
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..support.errors import InputError
from ..support.user_files import REFERENCE

FORMAT_VERSION = 1
MANIFEST = "manifest.json"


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


def hash_of(*tables: Any) -> str:
    rows = (pd.util.hash_pandas_object(table, index=False).to_numpy().tobytes() for table in tables)  # pyright: ignore
    return hashlib.sha256(b"".join(rows)).hexdigest()


def own_python(value: Any) -> list[Path]:
    """The files of users' own algorithms, judges and worlds among the settings: an edit makes a different run."""
    if isinstance(value, dict | list):
        return [path for item in (value.values() if isinstance(value, dict) else value) for path in own_python(item)]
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
