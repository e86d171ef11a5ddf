"""Checking what a user gives a study, and describing it for the manifest."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from ...api.plans import resolve_algorithm
from ...api.settings import covered, judge_or_default, resolve_judge, resolve_world
from ...api.simulating import as_list, check_answerable
from ...oracles.judges.judge import Judge
from ...oracles.ledger import UNITS
from ...outputs.manifest import hash_of, plain
from ...sim.collection import Collection
from ...sim.engine import Engine
from ...sim.engine.identity import Identities, digest
from ...sim.unlabelled import Unlabelled
from ...support.errors import InputError
from ...support.limits import MAX_K, MAX_N, MAX_SEED, MAX_TRIALS, whole
from ...support.specs import known
from .study import Case


def make_case(
    judge: Any,
    world: Any,
    n: int | None,
    k: int,
    trials: int,
    seed: int,
    algorithms: str | Iterable[str] = (),
    judgements: Any = None,
    options: Mapping[str, Any] | None = None,
    unit: str = "calls",
    **running: Any,
) -> Case:
    """`world` may be a list of worlds. `running` is for the `Engine`, and changes no result."""
    worlds = list(world) if isinstance(world, list | tuple) else [world]
    if not worlds:
        raise InputError("give at least one world")
    specs = tuple(dict.fromkeys(resolve_algorithm(spec).spec for spec in as_list(algorithms)))
    resolved = resolve_judge(judge := judge_or_default(judge, *worlds))
    resolved_worlds, sizes = zip(
        *(covered(resolved, resolve_world(it), n, ["heap", *specs]) for it in worlds), strict=True
    )
    checked: dict[str, Any] = {
        "n": whole("n", min(sizes), 1, MAX_N),
        "k": whole("k", k, 1, MAX_K),
        "trials": whole("trials", trials, 2, MAX_TRIALS),
        "seed": whole("seed", seed, 0, MAX_SEED),
        "unit": known("unit", unit, UNITS),
        "algorithms": specs,
        "options": dict(options or {}),
    }
    collections = [item for item in resolved_worlds if isinstance(item, Collection)]
    for item in collections:
        if item.query_count < 2:
            raise InputError(f"{item} has one judged query, and intervals over queries need at least 2")
    settings = {
        "judge": str(judge) if isinstance(judge, str | PathLike) else "the given judge",
        "judge_parameters": described(resolved),
        "world": ", ".join(map(str, worlds)),
        "queries": sum(item.query_count for item in collections),
        "collections": [hash_of(item.run, item.qrels) for item in collections],
        "judgements": hash_of(judgements) if isinstance(judgements, pd.DataFrame) else judgements and Path(judgements),
    }
    if unlabelled := [digest(item) for item in resolved_worlds if isinstance(item, Unlabelled)]:
        settings["lists"] = unlabelled
    case = Case(resolved, resolved_worlds, judgements=judgements, engine=Engine(**running), **checked)
    check_answerable(case.setting(spec, world=it) for spec in ["heap", *specs] for it in resolved_worlds)
    checked["pair_cost"] = pair_tokens(case) if case.unit == "tokens" else 1
    if case.algorithms or not hasattr(resolved, "parameters"):  # a name does not tell an edited one from the old
        settings["own_inputs"] = [Identities().of(case.setting(spec)) for spec in case.algorithms or ["first-stage"]]
    return replace(case, pair_cost=checked["pair_cost"], settings=plain(settings | checked))


def described(judge: Judge) -> Any:
    """What a manifest keeps of a judge besides its name."""
    return plain(judge) if hasattr(judge, "parameters") else getattr(judge, "described", None)


def pair_tokens(case: Case) -> int:
    """The mean over the head of the lists, to two digits, so that the budgets made from it are round."""
    world = case.setting("first-stage").world  # with any lengths that the judge's file gives
    sample = {"judge": "perfect", "world": world, "n": min(max(case.n, 2), 100), "k": 1, "trials": 1_000, "seed": 0}
    (curve,) = case.quiet().run([case.setting("tournament", "one-way", budgets=None, **sample)])
    tokens, calls = (curve.mean(cost)[0] for cost in ("tokens", "calls"))
    return int(float(f"{tokens / calls:.2g}")) if calls else 1
