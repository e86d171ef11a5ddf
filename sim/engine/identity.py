"""Digests of all that decides a setting's results, so that changed settings or code never meet old ones.

A digest is the hash of a pickle, which is never loaded. Pickle walks the data. It only names code, as do the hashing
libraries built on it, so code is described here.
"""

import functools
import hashlib
import inspect
import pickle
import secrets
import sys
from dataclasses import fields, is_dataclass
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numba
import numpy as np

from ..collection import Collection
from ..setting import Setting

_ROOT, _PACKAGE = Path(__file__).parents[2], __name__.split(".")[0]


class _Describer(pickle.Pickler):
    def persistent_id(self, value: Any) -> Any:
        """Pickle would show which equal strings are one object, and the order of a set, and both change by the run."""
        if type(value) is str:
            return int.from_bytes(hashlib.sha256(value.encode(errors="surrogatepass")).digest())
        return sorted(map(digest, value)) if isinstance(value, set | frozenset) else None

    def reducer_override(self, value: Any) -> Any:
        parts = None if value is object else _parts(value)
        return NotImplemented if parts is None else (object, (), parts)  # as its state, they may refer back to it


def digest(value: Any) -> str:
    hashed = hashlib.sha256()
    sink: Any = SimpleNamespace(write=hashed.update)
    try:
        _Describer(sink, protocol=5).dump(value)
    except Exception:  # what cannot be described matches nothing, so its trials are run again
        return secrets.token_hex(16)
    return hashed.hexdigest()[:32]


class Identities:
    """Digests settings. Those that share a world or a judge hash it once."""

    def __init__(self) -> None:
        self._seen: dict[int, tuple[object, str]] = {}  # holding the value keeps its id taken

    def of(self, setting: Setting) -> str:
        values = [getattr(setting, field.name) for field in fields(setting)]
        self._seen |= {id(value): (value, digest(value)) for value in values if id(value) not in self._seen}
        return digest([CODE, *(self._seen[id(value)][1] for value in values)])


def _parts(value: Any) -> list[Any] | None:
    """What stands for a value that pickle would only name, refuse, or take with its caches. None for any other."""
    if isinstance(value, ModuleType | type | FunctionType):
        file = _file(value)
        source = file.read_bytes() if file and file.is_file() and _package(value) != _PACKAGE else None
        return [getattr(value, "__qualname__", value.__name__), source, _used_by(value)]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, property | functools.cached_property):
        return [value.fget if isinstance(value, property) else value.func]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, MappingProxyType):
        return list(value.items())
    if isinstance(value, Collection):  # trials read no document's id
        qrels = [value.qrels["query_id"].tolist(), np.asarray(value.qrels["relevance"])]
        public = {name: part for name, part in vars(value).items() if not name.startswith("_")}
        return [public | {"name": None, "run": None, "doc_ids": None, "qrels": qrels}]
    if _package(type(value)) == _PACKAGE and is_dataclass(value):
        return [type(value), *(getattr(value, field.name) for field in fields(value))]
    if _is_users(type(value)):  # its own `__getstate__` may leave out what matters
        return (
            [type(value), vars(value)] if type(value).__new__ is object.__new__ and hasattr(value, "__dict__") else None
        )
    return [type(value), value.__wrapped__] if hasattr(value, "__wrapped__") else None


def _used_by(value: ModuleType | type | FunctionType) -> list[Any]:
    """What a user's function or class reads besides its own file: data that it loaded, and helpers from other files."""
    if not isinstance(value, FunctionType):
        if isinstance(value, ModuleType) or not _is_users(value):
            return []
        members = [
            member for name, member in vars(value).items() if not name.startswith(("__", "_abc")) or callable(member)
        ]
        return [*value.__bases__, *members]
    enclosed = inspect.getclosurevars(value).nonlocals
    if not _is_users(value):  # it may wrap the user's function
        return [enclosed]
    names, scopes = _names(value.__code__), [value.__globals__, enclosed]
    used = []
    for scope in scopes:  # which grow by the user's modules whose attributes it may read
        used += [scope[name] for name in [*names, *enclosed] if name in scope]
        modules = [vars(part) for part in used if isinstance(part, ModuleType) and _is_users(part)]
        scopes += [module for module in modules if not any(module is scope for scope in scopes)]
    return [value.__code__, value.__defaults__, value.__kwdefaults__, used]


def _names(code: CodeType) -> list[str]:
    inner = [name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names(constant)]
    return [*code.co_names, *inner]


def _package(value: Any) -> str:
    return str(value.__name__ if isinstance(value, ModuleType) else value.__module__).split(".")[0]


def _file(value: Any) -> Path | None:
    try:
        return Path(inspect.getfile(value))
    except (TypeError, OSError):
        return None


def _is_users(value: Any) -> bool:
    """Whether it comes from neither us, Python itself nor an installed library."""
    if _package(value) == _PACKAGE or _package(value) in sys.stdlib_module_names:
        return False
    return not {"site-packages", "dist-packages"} & set(getattr(_file(value), "parts", ()))


def _code_digest() -> str:
    folders, unused = ("native", "oracles", "algorithms", "sim", "plugins"), {"llm", "calibration"}
    paths = sorted(path for folder in folders for path in (_ROOT / folder).rglob("*.py"))
    sources = [path.read_text(encoding="utf-8") for path in paths if not unused & set(path.relative_to(_ROOT).parts)]
    return hashlib.sha256("\0".join([numba.__version__, *sources]).encode()).hexdigest()[:32]


CODE = _code_digest()  # on import, so that it describes the code that is loaded and not a later edit
