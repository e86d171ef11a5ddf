"""The paper's claim that a random order of showing removes position bias, taken apart in five parts."""

from dataclasses import dataclass, replace
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from ....corpora.trec import read_run
from ....oracles.llm.replay import load_judgements
from ....sim.answers import Answers, Recording
from ....sim.collection import Collection
from ....support.errors import InputError
from ....support.specs import Option
from ...framework.rows import check_sizes
from ...framework.study import Case, Several, Study, Tables
from .dense import as_judgements
from .dependence import dependence_tables
from .equivalence import equivalence_table
from .judges import INDEPENDENT, YOURS, own_judge, served, subjects, unit
from .recorded import describe_judgements
from .report import report
from .shrinkage import preferences, shrinkage, shrinkage_tables
from .top_k import oracle_map, oracles_table, rankers_and_oracles, top_k_tables

_ENDS = ("low", "high")
_MAIN = {  # table: its part, what names a row, and its main column
    "equivalence": (1, ["judge", "oracle"], "excess"),
    "shrinkage": (2, ["judge"], "kept"),
    "top_k": (3, ["algorithm", "oracle"], "change"),
    "dependent_top_k": (4, ["judge", "measure"], "difference"),
    "rates": (5, ["measure"], "rate"),
    "effects": (5, ["test"], "estimate"),
}


@dataclass(frozen=True)
class _Files(Option):
    def parse(self, name: str, value: Any) -> tuple[Path, ...]:
        paths = value if isinstance(value, list | tuple) else [value]
        if not all(isinstance(path, str | PathLike) for path in paths):
            raise InputError(f"{name} must be a file or a list of files")
        return tuple(map(Path, paths))


def measure(case: Case) -> Tables:
    parts, tables = case.options["parts"], {}
    recorded = _recorded(case)  # first, so that a bad file is refused before any trial
    is_synthetic = not isinstance(case.judge, Answers)
    if parts != (5,):
        check_sizes(case)
    if not (is_synthetic or recorded or {1, 2, 3} & {*parts}):
        raise InputError("part 4 gives a synthetic judge a cache and drift, which real answers cannot be given")
    if 1 in parts:
        tables["equivalence"] = equivalence_table(case, subjects(case))
    if 2 in parts:
        tables["shrinkage"], tables["preferences"] = shrinkage_tables(case, subjects(case))
        tables |= {"shrinkage_by_bias": _by_bias(case)} if is_synthetic else {}
    if 3 in parts:
        tables |= top_k_tables(case, rankers_and_oracles(case)) | {"oracles": oracles_table(case)}
        tables |= {"oracle_map": oracle_map(case)} if is_synthetic else {}
    if 4 in parts and is_synthetic:
        tables |= dependence_tables(case)
    tables |= recorded
    return {"results": _summary(tables), **tables}


def _summary(tables: Tables) -> pd.DataFrame:
    """Each part's main estimates, in one shape."""
    parts = []
    for name, (part, keys, column) in _MAIN.items():
        if name in tables:
            table, prefix = tables[name], "" if part == 5 else f"{column}_"
            named = {"part": part, "table": name, "row": table[keys].agg("; ".join, axis=1), "column": column}
            parts.append(
                pd.DataFrame(named | {"estimate": table[column]} | {end: table[prefix + end] for end in _ENDS})
            )
    return pd.concat(parts, ignore_index=True)


def _by_bias(case: Case) -> pd.DataFrame:
    own = own_judge(case)
    kinds = {YOURS: subjects(case)[YOURS]}
    if own.frozen:
        kinds["yours, with noise on each call"] = served(case)[INDEPENDENT]
    rows = []
    for (name, subject), bias in product(kinds.items(), sorted(case.options["biases"])):
        biased = replace(subject, judge=replace(subject.judge, bias=bias * unit(own)))
        rows.append({"judge": name, "bias": bias, **shrinkage(preferences(case, biased))})
    return pd.DataFrame(rows)


def _recorded(case: Case) -> Tables:
    parts, files = case.options["parts"], case.options["ranks"]
    if case.judgements is not None:
        if 5 not in parts:
            raise InputError("only part 5 reads the judgements: add 5 to parts")
        judgements = load_judgements(case.judgements)
    elif isinstance(case.judge, Recording) and 5 in parts:
        check_sizes(case)
        judgements = as_judgements(case)
    elif parts == (5,) or files:
        raise InputError("part 5 and its ranks describe a real judge's answers: give --judgements")
    else:
        return {}
    runs = [read_run(path) for path in files] or [world.run for world in case.worlds if isinstance(world, Collection)]
    return describe_judgements(judgements, pd.concat(runs) if runs else None)


STUDY = Study(
    measure,
    report,
    trials=20_000,
    options={
        "parts": Several((1, 2, 3, 4, 5), 1, 5),
        "tolerance": Option(0.02, 0.002, 0.5),
        "biases": Several((0.0, 0.25, 0.5, 1.0, 2.0, 4.0), -100, 100),
        "noises": Several((0.25, 0.5, 1.0, 2.0), 0, 100),
        "cache": Option(0.9, 0, 1),
        "drift": Option(1.0, 0, 100),
        "ranks": _Files(()),
    },
    takes=("algorithms", "judgements"),
    aliases={"margin": "tolerance"},
)
