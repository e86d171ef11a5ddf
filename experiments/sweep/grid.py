"""Sweep files: the settings of `simulate` in TOML, where a list means each in turn."""

import functools
import itertools
import math
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...algorithms.plan import checked_budgets
from ...algorithms.registry import PAPER_ALGORITHMS, PAPER_ORACLES
from ...api.settings import make_setting, resolve_judge, resolve_world
from ...api.simulating import default_oracles
from ...corpora.opening import open_text
from ...sim.collection import load_world
from ...sim.setting import PAPER_BUDGETS, Setting
from ...support.errors import InputError
from ...support.notation import parse_budgets, parse_whole, split_specs
from ...support.progress import say
from ...support.specs import Option, join_spec, known, split_spec, with_options

Source = str | Path | Mapping[str, Any]

MAX_SETTINGS = 100_000
MAX_ROWS = 10_000_000

# In the order of the table's columns and of its rows.
_AXES: dict[str, Any] = {
    "world": "trec-dl",
    "judge": "like-flan-t5-xl",
    "n": 100,
    "k": 10,
    "cutoff": None,
    "seed": 0,
    "as_published": False,
    "trials": 1_000_000,
    "algorithm": PAPER_ALGORITHMS,
    "oracle": PAPER_ORACLES,
}
_SPECS = ("world", "judge", "algorithm")
_KEYS = (*_AXES, "budget", "run", "qrels", "vary")


@dataclass(frozen=True)
class Grid:
    declared: dict[str, Any]  # with the defaults filled in
    settings: list[Setting]
    labels: list[dict[str, Any]]  # each setting's own columns in the table


def read_grid(source: Source) -> Grid:
    """Check every setting of a sweep file, or of a mapping with the same keys."""
    if isinstance(source, Mapping):
        return _cross(source, Path())
    with open_text(source) as file:
        text = file.read()
    try:
        if not (given := tomllib.loads(text)):
            raise InputError(f"it sets nothing; known settings: {', '.join(_KEYS)}")
        return _cross(given, Path(source).expanduser().parent)
    except (tomllib.TOMLDecodeError, InputError) as error:
        raise InputError(f"{source}: {error}") from None


def _cross(source: Mapping[str, Any], folder: Path) -> Grid:
    given = _by_known_key(source)
    budgets = given.get("budget", PAPER_BUDGETS)
    if isinstance(budgets, str | list):
        budgets = parse_budgets([str(budget) for budget in (budgets if isinstance(budgets, list) else [budgets])])
    budgets = checked_budgets(budgets)
    collections = _collections(given, folder)
    axes = {name: _values(name, given.get(name, default)) for name, default in _AXES.items()}
    axes["world"] = [*(axes["world"] if "world" in given or not collections else []), *collections]
    varied = _varied(given.get("vary", {}))
    axes = varied | axes
    count = math.prod(map(len, axes.values()))
    if count > MAX_SETTINGS or count * len(budgets) > MAX_ROWS:
        limits = f"{MAX_SETTINGS:,} settings and {MAX_ROWS:,} rows"
        raise InputError(f"{count:,} settings x {len(budgets):,} budgets is past the limit of {limits}")

    @functools.cache
    def resolve(kind: str, spec: str) -> Any:
        if kind == "algorithm":
            return _beside(spec, folder)
        if kind == "world" and spec in collections:
            world = load_world(*collections[spec])
            say(f"{spec}: {world.query_count:,} judged queries. {world.left_out}".strip())
            return world
        return (resolve_world if kind == "world" else resolve_judge)(_beside(spec, folder))

    distinct: dict[tuple[Any, ...], tuple[Setting, dict[str, Any]]] = {}
    for values in itertools.product(*axes.values()):
        chosen = dict(zip(axes, values, strict=True))
        arguments = {name: chosen[name] for name in _AXES}
        for name in varied:
            kind, key = name.split(".")
            if not isinstance(arguments[kind], str) or (kind == "world" and chosen[kind] in collections):
                raise InputError(f"{name} can vary only a {kind} that is given as a spec")
            arguments[kind] = with_options(arguments[kind], **{key: chosen[name]})
        arguments |= {kind: resolve(kind, arguments[kind]) for kind in _SPECS if isinstance(arguments[kind], str)}
        if "oracle" not in given and arguments["oracle"] not in (usual := default_oracles(arguments["algorithm"])):
            arguments["oracle"] = usual[0]
        setting = make_setting(**arguments, budgets=budgets)
        labels = {kind: _label(chosen[kind], axes[kind]) for kind in _SPECS} | {name: chosen[name] for name in varied}
        labels |= {name: getattr(setting, name) for name in ("oracle", "n", "k", "cutoff", "seed")}
        labels["as_published"] = chosen["as_published"]
        distinct.setdefault((*labels.values(), setting.trials), (setting, labels))
    declared = axes | {kind: [_label(value, axes[kind]) for value in axes[kind]] for kind in _SPECS}
    files = {name: {"run": run, "qrels": qrels} for name, (run, qrels) in collections.items()}
    settings, labels = map(list, zip(*distinct.values(), strict=True))
    return Grid(declared | {"budgets": budgets, "files": files}, settings, labels)


def _by_known_key(source: Mapping[str, Any]) -> dict[str, Any]:
    """Keys may be singular or plural, in any case, and under a [sweep] heading."""
    given: dict[str, Any] = {}
    for name, content in source.items():
        for written, value in (
            content.items() if name == "sweep" and isinstance(content, Mapping) else [(name, content)]
        ):
            key = written.lower().replace("-", "_")
            key = known("setting", key[:-1] if key.endswith("s") and key[:-1] in _KEYS else key, _KEYS)
            if key in given:
                raise InputError(f"{key} is set twice")
            given[key] = value
    return given


def _values(name: str, value: Any) -> list[Any]:
    if isinstance(value, str) and name in ("algorithm", "oracle"):
        value = split_specs([value])
    # To a judge, an array or a mapping is one value.
    many = isinstance(value, list | tuple | range) or (name not in _SPECS and getattr(value, "ndim", 0) == 1)
    values = list(itertools.islice(value, MAX_SETTINGS + 1)) if many else [value]
    if not values:
        raise InputError(f"{name} is an empty list")
    if name in _SPECS and any(isinstance(value, int | float | list) for value in values):
        raise InputError(f"each {name} must be a spec in quotes, such as 'name:key=value'")
    if name == "as_published":
        return [Option(False).parse(name, value) for value in values]
    if name in ("n", "k", "cutoff", "seed", "trials"):
        return [parse_whole(value) if isinstance(value, str) else value for value in values]
    return [value.strip() if isinstance(value, str) else value for value in values]


def _varied(table: Any) -> dict[str, list[Any]]:
    """From `judge.bias = [0, 1]`, which TOML reads as nested tables."""
    if not isinstance(table, Mapping):
        raise InputError("vary must be a table: write [vary], and under it lines like judge.bias = [0, 1]")
    flat: dict[str, Any] = {}
    for owner, inner in table.items():
        flat |= {f"{owner}.{key}": inner[key] for key in inner} if isinstance(inner, Mapping) else {owner: inner}
    for name in flat:
        if not re.fullmatch(rf"({'|'.join(_SPECS)})\.\w+", name.lower()):
            raise InputError(f"[vary] takes judge.KEY, world.KEY and algorithm.KEY, not {name}: put that above [vary]")
    varied = {name.lower(): _values(name, values) for name, values in flat.items()}
    return {name: _of_one_type(values) for name, values in varied.items()}


def _of_one_type(values: list[Any]) -> list[Any]:
    """A Parquet column cannot mix numbers and words."""
    kinds = {float if type(value) is int or isinstance(value, float) else type(value) for value in values}
    return values if len(kinds) == 1 else list(map(str, values))


def _collections(given: Mapping[str, Any], folder: Path) -> dict[str, tuple[Path, Path]]:
    runs, qrels = ([str(path) for path in _values(key, given[key])] if key in given else [] for key in ("run", "qrels"))
    if len(qrels) == 1 and runs:
        qrels *= len(runs)
    if len(runs) != len(qrels) or len(set(runs)) < len(runs):
        raise InputError("give each run once, and either one qrels or one for each run")
    pairs = zip(runs, qrels, strict=True)
    return {run: (_near(run, folder), _near(labels, folder)) for run, labels in pairs}


def _near(name: str, folder: Path) -> Path:
    """A file beside the sweep file, or else from the working folder."""
    return folder / name if (folder / name).exists() else Path(name).expanduser()


def _beside(spec: str, folder: Path) -> str:
    """The spec with its file, if it names one (fit.json, mine.py:name), found as `_near` finds it."""
    name, options = split_spec(spec)
    file = re.match(r".+\.(json|py)(?=:|$)", name, re.IGNORECASE)
    return join_spec(f"{_near(file[0], folder)}{name[file.end() :]}", options) if file else spec


def _label(value: Any, among: Iterable[Any]) -> str:
    """A spec as typed. An object from Python gets its name or type, and its place in the list."""
    if isinstance(value, str):
        return value
    place = next(place for place, other in enumerate(among, 1) if other is value)
    return f"{getattr(value, 'name', None) or getattr(value, '__name__', type(value).__name__)} #{place}"
