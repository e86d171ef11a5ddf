"""The studies by name, and `study()`, which runs one.

To add one, put `STUDY = Study(measure, report, trials, options)` in NAME/__init__.py, and its name in `STUDIES`.
`measure(case)` makes settings with `case.setting`, runs them with `case.run` and returns tables.
`case.budget_for(calls)` gives a budget in the user's unit. `report(tables, case)` returns Markdown, in the shape of
`study_report`. `figures(tables, settings)` in paper_figs/NAME.py draws the tables. pac_m/ is a short example.
"""

import importlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...outputs.folder import Output
from ...sim.engine import Engine
from ...sim.engine.checkpoints import Checkpoints
from ...sim.engine.cluster import open_cluster
from ...sim.judge_range import JudgeRange
from ...support.errors import InputError
from ...support.repeating import repeatable
from ...support.specs import known, parse_options
from ..framework.cases import make_case
from ..framework.study import Result, Study

# Each is STUDY in the module of that name.
STUDIES = ("warmup", "reciprocity", "pac-m", "paper", "validate", "frontier")


def load_study(name: str) -> Study:
    return importlib.import_module(f".{known('study', name, STUDIES).replace('-', '_')}", __package__).STUDY


@repeatable
def study(
    name: str,
    judge: Any = None,
    world: Any = "trec-dl",
    n: int | None = None,
    k: int = 10,
    trials: int | None = None,
    seed: int = 0,
    *,
    unit: str = "calls",
    algorithms: str | Iterable[str] = (),
    judgements: Any = None,
    threads: int | None = None,
    progress: bool = True,
    scheduler: Any = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Result:
    """Run one of the ready-made experiments on your judge and queries. docs/studies.md says what each one asks.

    Args:
        name: "warmup", "reciprocity", "pac-m", "frontier", "paper" or "validate".
        trials: How many trials for each setting. Each study has its own default.
        algorithms: More algorithms to run beside the study's own, where it compares any.
        judgements: A real judge's answers, as a file, a store or a DataFrame, for the studies that read them.
        **options: The study's own options, which its page lists.

    `judge`, `world`, `n`, `threads` and `progress` are as for `simulate`. `k`, `seed` and `unit` are as for `rank`.
    `scheduler` is as for `sweep`.
    `out` and `overwrite` are as for `compare`, and with `out` a study that was stopped resumes.
    """
    declared = load_study(name)
    options = {declared.aliases.get(key, key): value for key, value in options.items()}
    trials, options = declared.trials if trials is None else trials, parse_options(name, options, declared.options)
    unit = declared.unit or unit
    case = make_case(judge, world, n, k, trials, seed, algorithms, judgements, options, unit, threads=threads)
    given = {"algorithms": case.algorithms, "judgements": judgements is not None, "collections": case.worlds[1:]}
    for what, is_given in given.items():
        if is_given and what not in declared.takes:
            raise InputError(f"{name} takes {'one collection' if what == 'collections' else f'no {what}'}")
    command = f"study {name}"
    if out is not None:
        Output(out, command, case.settings, overwrite)  # refuse before the work, not after
    checkpoints = None if out is None else Checkpoints(out, thrifty=True)
    with open_cluster(scheduler) as cluster:
        tables = case.labelled(declared.measure(replace(case, engine=Engine(threads, progress, cluster, checkpoints))))
    only_reads_answers = name == "validate" or options.get("parts") == (5,)
    parts = [declared.report(tables, case), "" if only_reads_answers else case.assumptions]
    if name == "reciprocity" and isinstance(case.judge, JudgeRange) and not only_reads_answers:
        parts.append("The findings on single pairs are for one typical judge, `like-flan-t5-large`.")
    result = Result(command, case.settings, tables, "\n\n".join(filter(None, parts)))
    if out is not None and checkpoints:
        result.save(out, overwrite)
        checkpoints.remove()
    return result
