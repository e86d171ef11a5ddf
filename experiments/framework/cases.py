"""Checking what a user gives a study, and describing it for the manifest."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from ...api.plans import resolve_algorithm
from ...api.settings import resolve_judge, resolve_world
from ...api.simulating import as_list
from ...outputs.manifest import plain
from ...sim.collection import Collection
from ...sim.engine import Engine
from ...sim.engine.identity import Identities
from ...support.errors import InputError
from ...support.limits import MAX_K, MAX_N, MAX_SEED, MAX_TRIALS, whole
from .study import Case


def make_case(
    judge: Any,
    world: Any,
    n: int,
    k: int,
    trials: int,
    seed: int,
    algorithms: str | Iterable[str] = (),
    judgements: Any = None,
    options: Mapping[str, Any] | None = None,
    **running: Any,
) -> Case:
    """`world` may be a list of worlds. `running` is for the `Engine`, and changes no result."""
    worlds = list(world) if isinstance(world, list | tuple) else [world]
    if not worlds:
        raise InputError("give at least one world")
    checked: dict[str, Any] = {
        "n": whole("n", n, 1, MAX_N),
        "k": whole("k", k, 1, MAX_K),
        "trials": whole("trials", trials, 2, MAX_TRIALS),
        "seed": whole("seed", seed, 0, MAX_SEED),
        "algorithms": tuple(dict.fromkeys(resolve_algorithm(spec).spec for spec in as_list(algorithms))),
        "options": dict(options or {}),
    }
    resolved, resolved_worlds = resolve_judge(judge), tuple(map(resolve_world, worlds))
    collections = [item for item in resolved_worlds if isinstance(item, Collection)]
    for item in collections:
        if item.query_count < 2:
            raise InputError(f"{item} has one judged query, and intervals over queries need at least 2")
    settings = {
        "judge": str(judge) if isinstance(judge, str | PathLike) else "the given judge",
        "judge_parameters": plain(resolved) if hasattr(resolved, "parameters") else None,
        "world": ", ".join(map(str, worlds)),
        "queries": sum(item.query_count for item in collections),
        "collections": [_digest(item.run, item.qrels) for item in collections],
        "judgements": _digest(judgements) if isinstance(judgements, pd.DataFrame) else judgements and Path(judgements),
    }
    case = Case(resolved, resolved_worlds, judgements=judgements, engine=Engine(**running), **checked)
    if case.algorithms or not hasattr(resolved, "parameters"):  # a name does not tell an edited one from the old
        settings["own_inputs"] = [Identities().of(case.setting(spec)) for spec in case.algorithms or ["first-stage"]]
    return replace(case, settings=plain(settings | checked))


def _digest(*frames: pd.DataFrame) -> str:
    rows = (pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes() for frame in frames)  # pyright: ignore
    return hashlib.sha256(b"".join(rows)).hexdigest()
