"""From the names of a judge and a world to a setting that the simulator can run."""

from collections.abc import Mapping
from os import PathLike, fspath
from typing import Any

from ..oracles.judges.function import one_at_a_time
from ..oracles.judges.judge import Judge
from ..oracles.judges.presets import PRESETS, SyntheticJudge
from ..oracles.judges.recorded import Recorded
from ..oracles.judges.uniform import UniformJudge
from ..plugins.declaring import find
from ..plugins.samplers import OwnJudge, OwnWorld
from ..sim.calibration.fit import load_fit
from ..sim.setting import PAPER_BUDGETS, Setting, setting_for
from ..sim.worlds import WORLDS, World
from ..support.specs import Option, known, parse_options, split_spec
from ..support.user_files import names_plugin
from .plans import resolve_plan


def make_setting(
    algorithm: Any = "auto",
    oracle: str = "auto",
    judge: Any = "like-flan-t5-xl",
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


def resolve_world(world: Any) -> World:
    if isinstance(world, World):
        return world
    if names_plugin(world):
        return OwnWorld(find("world", world))
    name, given = split_spec(world)
    kind, quality = WORLDS[known("world", name, WORLDS)]
    return kind(**parse_options(name, given, {"quality": quality}))


def resolve_judge(judge: Any) -> Judge:
    """A judge from a spec, a fit or its file, a mapping of parameters, a matrix or a function of (first, second)."""
    if names_plugin(judge):
        return OwnJudge(find("judge", judge))
    if isinstance(judge, str | PathLike):
        return _named(*split_spec(fspath(judge)))
    if isinstance(judge, Judge):
        return judge
    if hasattr(judge, "as_judge"):  # a fit
        return judge.as_judge()
    parameters = getattr(judge, "parameters", judge)
    if isinstance(parameters, Mapping):
        return SyntheticJudge().replace(**parameters)
    return one_at_a_time(judge, frozen=False) if callable(judge) else Recorded(judge)


def _named(name: str, given: dict[str, str]) -> Judge:
    if name.lower().endswith(".json"):
        return load_fit(name).as_judge(given)
    if known("judge", name, [*PRESETS, "uniform"]) == "uniform":
        return UniformJudge(**parse_options(name, given, {"p": Option(0.8, 0, 1), "frozen": Option(False)}))
    return PRESETS[name].replace(**given)
