"""Measuring algorithms, all on the same trials."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...api.settings import make_setting
from ...api.simulating import as_list, budgets_in, check_answerable
from ...oracles.judges.judge import Judge
from ...sim.collection import Collection
from ...sim.curve import Curve
from ...sim.engine import Engine
from ...sim.report import COSTS
from ...sim.setting import Setting
from ...sim.spanning import alternatives, members_of, pooled, run_spanning
from ...sim.worlds import World
from ...support.errors import InputError
from ...support.limits import MAX_BUDGET, MAX_BUDGETS, MAX_CELLS
from ..framework.crossings import stays_from, with_interval, with_resamples
from ..framework.rows import with_ends
from .analysis import Scored
from .systems import FIRST_STAGE, System
from .unjudged import MarkedWorld, unjudged_marks

TRIALS = 10_000
_STEP = 1.02  # between the budgets at which a target is looked for
_FINE_UP_TO = 4  # times the mean cost of a whole run; beyond, budgets double

Planned = list[tuple[str, Setting]]


def plan(algorithms: Sequence[System], oracles: Any, judge: Judge, world: World, **how: Any) -> Planned:
    """The first stage, and then each algorithm under each oracle, with their names."""
    if not (oracles := list(dict.fromkeys(as_list("auto" if oracles is None else oracles)))):
        raise InputError("give at least one of oracles")
    how["budgets"] = budgets_in(how["unit"], how["budgets"])
    planned = [(FIRST_STAGE, make_setting(FIRST_STAGE, "auto", judge, world, **how))]
    for each in algorithms:
        for oracle in oracles:
            setting = make_setting(each.source, oracle, judge, world, **how)
            if setting.algorithm.name == FIRST_STAGE:
                planned[0] = each.name, setting
            else:
                planned.append((each.name + f", {setting.oracle}" * (len(oracles) > 1), setting))
    check_answerable(setting for _, setting in planned)
    return planned


def measure(planned: Planned, target: float | None, threads: int | None, show: bool) -> list[Scored]:
    if not planned:
        return []
    settings = [setting for _, setting in planned]

    def run(**changes: Any) -> list[Curve]:
        return list(run_spanning([replace(each, **changes) for each in settings], Engine(threads, show)))

    curves, first = run(), settings[0]
    extremes = [run(judge=other) for other in getattr(first.judge, "extremes", ())]
    unjudged: list[Any] = [np.nan] * len(settings)
    if isinstance(first.world, Collection):
        marks = unjudged_marks(first.world, first.n)
        judges = alternatives(first.judge, first.world)
        again = run(judge=judges[len(judges) // 2][0], world=MarkedWorld(first.world, marks)) if marks.any() else None
        unjudged = [curve.mean() for curve in again] if again else [0.0] * len(settings)
    reached: list[Any] = [None] * len(settings)
    if target is not None:
        finer = [replace(curve.setting, budgets=_ladder(curve)) for curve in curves]
        reached = [_reach(curve, target) for curve in run_spanning(finer, Engine(threads, show))]
    return [
        Scored(
            name,
            pooled(curve).by_group(),
            {**{cost: curve.mean(cost) for cost in COSTS}, "unjudged": unjudged[at], "missing": 0},
            {"algorithm": setting.algorithm.spec, "oracle": setting.oracle if at else None},
            curve.weights,
            tuple(
                it.by_group()
                for one in [curve, *(own[at] for own in extremes)]
                for it in members_of(one)
                if it is not curve
            ),
            reached[at],
        )
        for at, ((name, setting), curve) in enumerate(zip(planned, curves, strict=True))
    ]


def _ladder(curve: Curve) -> tuple[float, ...]:
    """Close budgets from 0 to the curve's largest."""
    setting, spent, calls = curve.setting, curve.mean(curve.setting.unit)[-1], curve.mean("calls")[-1]
    last = min(setting.budgets[-1], MAX_BUDGET)
    low = max(spent / calls / _FINE_UP_TO if calls else 1, 1)
    high = max(min(last, _FINE_UP_TO * spent), low)
    coarse = [high * 2**times for times in range(1, MAX_BUDGET.bit_length())]
    room = min(MAX_BUDGETS, MAX_CELLS // setting.groups) - len(coarse) - 2
    fine = np.geomspace(low, high, max(min(math.ceil(math.log(high / low, _STEP)) + 1, room), 0))
    return tuple(sorted({min(round(budget), last) for budget in [0, *fine, *coarse, last]}))


def _reach(curve: Curve, target: float) -> dict[str, float]:
    """The budget from which the mean stays at the target or above, and what is spent within it.

    On a collection only the gain is resampled. How hard the queries are would swamp the interval, and the target was
    stated for these.
    """
    budgets, by_group = np.array(curve.setting.budgets, float), curve.by_group()
    if curve.setting.world.query_count:
        by_group = curve.by_group("gain") + curve.mean() - curve.mean("gain")
    budget, *ends = with_interval(
        stays_from(budgets, with_resamples(by_group, curve.weights, curve.setting.seed), target)
    )
    at = np.searchsorted(budgets, budget)
    spent = {cost: np.append(curve.mean(cost), np.nan)[at] for cost in COSTS}
    return with_ends("budget", budget, *(ends if len(by_group) > 1 else [np.nan] * 2)) | spent
