"""What is compared: telling runs from algorithms, and naming each."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from ...algorithms.registry import ALGORITHMS, Configured
from ...api.plans import resolve_algorithm
from ...api.simulating import as_list
from ...corpora.columns import is_path
from ...outputs.folder import RUN_FILE
from ...support.errors import InputError
from ...support.user_files import REFERENCE

FIRST_STAGE = "first-stage"


@dataclass(frozen=True)
class System:
    name: str
    source: Any
    is_algorithm: bool


def sort_systems(
    systems: Any, runs: Any, algorithms: Any, names: Any, simulating: bool
) -> tuple[list[System], list[System]]:
    """The runs and the algorithms. `names` follow the order given: systems, then runs, then algorithms."""
    given = [
        System(name, source, _is_algorithm(source, simulating) if kind is None else kind)
        for group, kind in ((systems, None), (runs, False), (algorithms, True))
        for name, source in _items(group)
    ]
    if names is not None:
        if len(names := as_list(names)) != len(given):
            raise InputError(f"give a name for each of the {len(given)} systems, not {len(names)}")
        given = [replace(each, name=str(name)) for each, name in zip(given, names, strict=True)]
    paths = [_place(each.source) for each in given if is_path(each.source) and not each.is_algorithm]
    given = [replace(each, name=each.name or _own_name(each, number, paths)) for number, each in enumerate(given, 1)]
    return [each for each in given if not each.is_algorithm], [each for each in given if each.is_algorithm]


def distinct(names: Sequence[str]) -> list[str]:
    """A name that is taken gets a number."""
    taken: list[str] = []
    for name in names:
        choices = (name if number == 1 else f"{name} ({number})" for number in range(1, len(names) + 1))
        taken.append(next(choice for choice in choices if choice not in taken))
    return taken


def as_data(source: Any) -> Any:
    """ranx's Run and Qrels as nested dicts, and anything else as it is."""
    return source.to_dict() if hasattr(source, "to_dict") and not isinstance(source, pd.DataFrame) else source


def _items(group: Any) -> list[tuple[str, Any]]:
    if group is None:
        return []
    if isinstance(group, Mapping):
        return [(str(name), source) for name, source in group.items()]
    return [("", source) for source in ([group] if isinstance(group, pd.DataFrame) else as_list(group))]


def _is_algorithm(source: Any, simulating: bool) -> bool:
    """A folder may be named after the algorithm that filled it. With qrels and no judge or world, it is meant."""
    if not isinstance(source, str):
        return callable(source) or isinstance(source, Configured)
    name, exists = source.partition(":")[0], os.path.exists(source)
    if name in (*ALGORITHMS, "auto"):
        return simulating or not exists
    is_word = len(name) > 1 and name.replace("-", "_").isidentifier()
    return bool(REFERENCE.match(source)) or (simulating and is_word and not exists)


def _own_name(system: System, number: int, paths: Sequence[Path]) -> str:
    """Of a file, as much of the end of its path as sets it apart."""
    if system.is_algorithm:
        spec = resolve_algorithm(system.source).spec
        return system.source if isinstance(system.source, str) else spec  # the judge may decide what `auto` is
    if not is_path(system.source):
        name = getattr(system.source, "name", None)
        return name if isinstance(name, str) else f"run {number}"
    own = _place(system.source)
    others = [path.parts for path in paths if path != own]
    ends = (own.parts[-size:] for size in range(1, len(own.parts) + 1))
    return "/".join(next(end for end in ends if all(other[-len(end) :] != end for other in others)))


def _place(source: Any) -> Path:
    path = Path(os.path.abspath(source))
    return path.parent if path.name == RUN_FILE else path
