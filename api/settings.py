"""From the names of a judge and a world to a setting that the simulator can run."""

from collections.abc import Iterable, Mapping
from os import PathLike, fspath
from os.path import exists, expanduser
from pathlib import Path
from typing import Any

import pandas as pd

from ..corpora.scores import has_ids
from ..corpora.shipped import RECORDINGS
from ..corpora.shipped import own_run as own_run
from ..oracles.judges.function import one_at_a_time
from ..oracles.judges.judge import Judge
from ..oracles.judges.presets import PRESETS, SyntheticJudge
from ..oracles.judges.recorded import Recorded
from ..oracles.judges.uniform import UniformJudge
from ..plugins.declaring import find
from ..plugins.samplers import OwnJudge, OwnWorld
from ..sim.answers import USUAL_N, Answers
from ..sim.calibration.fit import Fit, load_fit
from ..sim.collection import Collection
from ..sim.judge_range import RANGE, judge_range
from ..sim.setting import PAPER_BUDGETS, Setting, setting_for
from ..sim.unlabelled import Unlabelled
from ..sim.worlds import WORLDS, World
from ..support.specs import Option, known, parse_options, split_spec
from ..support.user_files import names_plugin
from .answers import load_judge
from .plans import resolve_algorithm, resolve_plan

USUAL_JUDGE = "like-flan-t5-xl"


def make_setting(
    algorithm: Any = "auto",
    oracle: str = "auto",
    judge: Any = USUAL_JUDGE,
    world: Any = "trec-dl",
    *,
    k: int = 10,
    budgets: Any = PAPER_BUDGETS,
    unit: str = "calls",
    seed: int = 0,
    as_published: bool = False,
    **sizes: Any,
) -> Setting:
    """`sizes` are those of `setting_for`."""
    plan = resolve_plan(algorithm, oracle, k, budgets, unit, seed, as_published)
    return setting_for(plan, resolve_judge(judge), resolve_world(world), **sizes)


def judge_or_default(judge: Any, *worlds: Any) -> Any:
    """The usual judge was fitted where the synthetic worlds were. Of a user's own lists only the range is known."""
    if judge is not None:
        return judge
    return RANGE if any(isinstance(world, Collection | Unlabelled) for world in worlds) else USUAL_JUDGE


def covered(judge: Judge, world: World, n: int | None, algorithms: Iterable[Any] = ()) -> tuple[World, int]:
    """As much of the world as the judge has answers for, and n or its default. No `algorithms` means pairwise ones."""
    if not isinstance(judge, Answers):
        return world, USUAL_N if n is None else n
    return judge.cover(world, n, [resolve_algorithm(spec) for spec in algorithms] or [None])


def resolve_world(world: Any) -> World:
    if isinstance(world, World):
        return world
    if names_plugin(world):
        return OwnWorld(find("world", world))
    name, given = split_spec(world)
    kind, quality = WORLDS[known("world", name, WORLDS)]
    return kind(**parse_options(name, given, {"quality": quality}))


def resolve_judge(judge: Any) -> Judge:
    """From a spec, a fit, real answers, a file of either, parameters, a matrix or a function of (first, second)."""
    if names_plugin(judge):
        return OwnJudge(find("judge", judge))
    if isinstance(judge, str | PathLike):
        return _named(*split_spec(fspath(judge)))
    if isinstance(judge, Judge):
        return judge
    if isinstance(judge, pd.DataFrame) and has_ids(judge):
        return load_judge(judge)
    if isinstance(judge, Fit):
        return judge.as_judge()
    if isinstance(judge, Mapping):
        return SyntheticJudge().replace(**judge)
    return one_at_a_time(judge) if callable(judge) else Recorded(judge)


def _named(name: str, given: dict[str, str]) -> Judge:
    if name.lower().endswith(".json"):
        return load_fit(name).as_judge(given)
    names = [*PRESETS, "uniform", RANGE, *RECORDINGS]
    if name in RECORDINGS or (name not in names and (Path(name).suffix or exists(expanduser(name)))):
        return load_judge(name, **given)
    if known("judge", name, names) == "uniform":
        return UniformJudge(**parse_options(name, given, {"p": Option(0.8, 0, 1), "frozen": Option(False)}))
    return (judge_range() if name == RANGE else PRESETS[name]).replace(**given)
