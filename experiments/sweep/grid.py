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

from ...algorithms.registry import PAPER_ALGORITHMS, PAPER_ORACLES
from ...api.settings import covered, judge_or_default, make_setting, own_run, resolve_judge, resolve_world
from ...api.simulating import as_list, budgets_in, check_answerable, default_oracles, default_trials, files_by_run
from ...corpora.opening import open_text
from ...oracles.ledger import UNITS
from ...sim.answers import Answers
from ...sim.collection import load_world
from ...sim.judge_range import RANGE
from ...sim.setting import Setting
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
    "judge": None,
    "n": None,
    "k": 10,
    "cutoff": None,
    "seed": 0,
    "as_published": False,
    "trials": None,
    "unit": "calls",
    "algorithm": PAPER_ALGORITHMS,
    "oracle": PAPER_ORACLES,
}
_SPECS = ("world", "judge", "algorithm")
_WORLD_FILES = ("qrels", "corpus", "queries_file")  # that go with a run
_KEYS = (*_AXES, "budget", "run", *_WORLD_FILES, "vary")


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
    axes = {name: _values(name, given.get(name, default)) for name, default in _AXES.items()}
    budgets = {unit: _budgets(given.get("budget", "auto"), unit) for unit in axes["unit"]}
    collections = _collections(given, axes["judge"], folder)
    axes["world"] = [*(axes["world"] if "world" in given or not collections else []), *collections]
    varied = _varied(given.get("vary", {}))
    axes = varied | axes
    count = math.prod(map(len, axes.values()))
    most = max(map(len, budgets.values()))
    if count > MAX_SETTINGS or count * most > MAX_ROWS:
        limits = f"{MAX_SETTINGS:,} settings and {MAX_ROWS:,} rows"
        raise InputError(f"{count:,} settings x {most:,} budgets is past the limit of {limits}")

    @functools.cache
    def resolve(kind: str, spec: str) -> Any:
        if kind == "algorithm":
            return _beside(spec, folder)
        if kind == "world" and spec in collections:
            world = load_world(**collections[spec])
            say(f"{spec}: {world.query_count:,} judged queries. {world.left_out}".strip())
            return world
        return (resolve_world if kind == "world" else resolve_judge)(_beside(spec, folder))

    judges: dict[str, Any] = {}
    distinct: dict[tuple[Any, ...], tuple[Setting, dict[str, Any]]] = {}
    for values in itertools.product(*axes.values()):
        chosen = dict(zip(axes, values, strict=True))
        if chosen["judge"] is None:
            is_run = isinstance(chosen["world"], str) and chosen["world"] in collections
            chosen["judge"] = RANGE if is_run else judge_or_default(None, chosen["world"])
        arguments = {name: chosen[name] for name in _AXES}
        for name in varied:
            kind, key = name.split(".")
            if not isinstance(arguments[kind], str) or (kind == "world" and chosen[kind] in collections):
                raise InputError(f"{name} can vary only a {kind} that is given as a spec")
            arguments[kind] = with_options(arguments[kind], **{key: chosen[name]})
        arguments |= {kind: resolve(kind, arguments[kind]) for kind in _SPECS if isinstance(arguments[kind], str)}
        if "oracle" not in given and arguments["oracle"] not in (usual := default_oracles(arguments["algorithm"])):
            arguments["oracle"] = usual[0]
        judge, world = resolve_judge(arguments["judge"]), resolve_world(arguments["world"])
        every = (resolve("algorithm", it) if isinstance(it, str) else it for it in axes["algorithm"])
        arguments["world"], arguments["n"] = covered(judge, world, chosen["n"], every)
        trials = default_trials(judge, arguments["world"]) if chosen["trials"] is None else chosen["trials"]
        setting = make_setting(**arguments | {"judge": judge, "trials": trials}, budgets=budgets[chosen["unit"]])
        labels = {kind: _label(chosen[kind], axes[kind]) for kind in _SPECS} | {name: chosen[name] for name in varied}
        labels |= {name: getattr(setting, name) for name in ("oracle", "n", "k", "cutoff", "seed")}
        labels |= {"as_published": chosen["as_published"], "unit": setting.unit}
        judges.setdefault(labels["judge"], judge)
        distinct.setdefault((*labels.values(), setting.trials), (setting, labels))
    declared: dict[str, Any] = axes | {kind: [_label(value, axes[kind]) for value in axes[kind]] for kind in _SPECS}
    declared["judge"] = list(judges)
    settings, labels = map(list, zip(*distinct.values(), strict=True))
    check_answerable(settings)
    for name in {"n", "trials"} - {*given}:
        declared[name] = sorted({getattr(setting, name) for setting in settings})
    # A corpus may be too large to digest. The sweep's own digest covers the lengths that it gave.
    files = {name: {key: own[key] for key in ("run", "qrels")} for name, own in collections.items()}
    declared["answers"] = {name: it.described["answers"] for name, it in judges.items() if isinstance(it, Answers)}
    return Grid(declared | {"budgets": budgets, "files": files}, settings, labels)


def _budgets(given: Any, unit: str) -> tuple[float, ...]:
    """The same for each unit, or a table such as `budgets.tokens = [13_000]`."""
    if isinstance(given, Mapping):
        given = {known("unit", key, UNITS): own for key, own in given.items()}.get(unit, "auto")
    if isinstance(given, str | list) and given != "auto":
        given = parse_budgets([str(budget) for budget in as_list(given)])
    return budgets_in(unit, given)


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
    if name == "unit":
        return [known(name, str(value), UNITS) for value in values]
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


def _collections(given: Mapping[str, Any], judges: list[Any], folder: Path) -> dict[str, dict[str, Any]]:
    """The arguments of `load_world`, by each run's name."""
    files = {key: list(map(str, _values(key, given[key]))) for key in ("run", *_WORLD_FILES) if key in given}
    if len(set(runs := files.get("run", []))) < len(runs):
        raise InputError("give each run once")
    found = files_by_run(files, judges)
    return {own["run"]: {key: own_run(name) or _near(name, folder) for key, name in own.items()} for own in found}


def _near(name: str, folder: Path) -> Path:
    """A file beside the sweep file, or else from the working folder."""
    return folder / name if (folder / name).exists() else Path(name).expanduser()


def _beside(spec: str, folder: Path) -> str:
    """The spec with its file, if it names one (fit.json, scores.tsv, mine.py:name), found as `_near` finds it."""
    name, options = split_spec(spec)
    file = re.match(r".+\.\w+(?=:|$)", name)
    return join_spec(f"{_near(file[0], folder)}{name[file.end() :]}", options) if file else spec


def _label(value: Any, among: Iterable[Any]) -> str:
    """A spec as typed. An object from Python gets its name or type, and its place in the list."""
    if isinstance(value, str):
        return value
    place = next(place for place, other in enumerate(among, 1) if other is value)
    return f"{getattr(value, 'name', None) or getattr(value, '__name__', type(value).__name__)} #{place}"
