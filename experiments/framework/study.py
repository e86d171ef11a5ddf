"""What a study is made of: its declaration, the user's case that it runs on, and its result."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ...api.settings import make_setting
from ...api.simulating import as_list
from ...oracles.judges.judge import Judge
from ...outputs.folder import Output
from ...outputs.report import REPORT, Reported
from ...sim.assumptions import assumptions
from ...sim.curve import Curve
from ...sim.engine import Engine
from ...sim.setting import Setting
from ...sim.spanning import run_spanning
from ...sim.worlds import World
from ...support.errors import InputError
from ...support.limits import MAX_BUDGET
from ...support.repeating import current, started_by
from ...support.specs import Option

if TYPE_CHECKING:
    from ...paper_figs.layout import PaperFigure

Tables = dict[str, pd.DataFrame]  # "results" is the main one

_MOST_VALUES = 100


@dataclass(frozen=True)
class Several(Option):
    """An option that holds a tuple, given as a sequence or as `20,50,100`. Each value is checked as an Option."""

    def parse(self, name: str, value: object) -> tuple[Any, ...]:
        if isinstance(value, str):
            value = value.replace(",", " ").split()
        values = as_list(value)
        if not 0 < len(values) <= _MOST_VALUES:
            raise InputError(f"{name} takes from 1 to {_MOST_VALUES} values")
        one = Option(self.default[0], self.low, self.high, self.choices)
        return tuple(dict.fromkeys(one.parse(name, item) for item in values))


@dataclass(frozen=True)
class Case:
    """The user's judge, world and sizes, checked, and the means to run trials on them."""

    judge: Judge
    worlds: tuple[World, ...]  # several only for a study that takes "collections"
    n: int
    k: int
    trials: int
    seed: int
    unit: str = "calls"
    pair_cost: int = 1  # of a typical call on a pair, in that unit
    algorithms: tuple[str, ...] = ()  # the user's, to run beside the study's own
    judgements: Any = None  # a path or a frame
    options: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)  # all of the above as JSON data, for the manifest
    engine: Engine = field(default_factory=Engine)

    @property
    def world(self) -> World:
        return self.worlds[0]

    def setting(self, algorithm: Any, oracle: str = "auto", **changes: Any) -> Setting:
        """`make_setting` for this case. Settings are paired unless their world, seed, trials or groups differ."""
        own = {name: getattr(self, name) for name in ("judge", "world", "n", "k", "trials", "seed", "unit")}
        return make_setting(algorithm, oracle, **(own | changes))

    def run(self, settings: Sequence[Setting]) -> Iterator[Curve]:
        return run_spanning(settings, self.engine)

    def budget_for(self, calls: int) -> int:
        """What pays for about that many calls on pairs."""
        return min(calls * self.pair_cost, MAX_BUDGET)

    def in_calls(self) -> "Case":
        return replace(self, unit="calls", pair_cost=1)

    def labelled(self, tables: Tables) -> Tables:
        """Each table of budgets with a column that says what they count, unless it has one."""
        unsaid = [name for name, table in tables.items() if "unit" not in table and {"budget", "reach"} & {*table}]
        return tables | {name: tables[name].assign(unit=self.unit) for name in unsaid}

    @property
    def assumptions(self) -> str:
        return "\n\n".join(dict.fromkeys(filter(None, (assumptions(self.judge, world) for world in self.worlds))))

    def quiet(self) -> "Case":
        return replace(self, engine=replace(self.engine, show=False))


@dataclass(frozen=True)
class Study:
    """experiments/studies/NAME holds one as STUDY, and paper_figs/NAME.py draws `figures(tables, settings)`."""

    measure: Callable[[Case], Tables]
    report: Callable[[Tables, Case], str]  # Markdown
    trials: int  # the default
    options: Mapping[str, Option] = field(default_factory=dict)
    takes: tuple[str, ...] = ()  # of "algorithms", "judgements" and "collections" (more than one)
    unit: str | None = None  # if its budgets can count only one
    aliases: Mapping[str, str] = field(default_factory=dict)  # other names for options


@dataclass(frozen=True, repr=False)
class Result(Reported):
    """What a study returns, and the base of `Comparison` and `Advice`. Print it, or show it in a notebook, to read it.

    Attributes:
        tables: DataFrames by name. "results" is the main one.
        report: The finding and its tables, as Markdown.
        settings: What was run.
        repeat: The call that made it.
    """

    command: str
    settings: Mapping[str, Any]
    tables: Tables
    report: str
    repeat: str = field(default_factory=current, kw_only=True, compare=False)

    def __str__(self) -> str:
        return self.report

    def figures(self, width: str | float | None = None) -> "dict[str, PaperFigure]":
        """Its matplotlib figures by name, each with a `caption`. `width` is "column", "page" or a number of inches."""
        from ...paper_figs.redraw import draw

        return draw(self.command, self.tables, self.settings, width)

    def save(self, folder: str | Path, overwrite: bool = False, width: str | float | None = None) -> list[Path]:
        """Write the tables, the figures, the report as Markdown and as a page, and a manifest. Return the files' paths.

        `overwrite` is as for `compare`, and `width` as for `figures`.
        """
        output = Output(folder, self.command, self.settings, overwrite)
        with started_by(self.repeat):
            return output.write(self.tables, self.figures(width), self._texts())

    def _texts(self) -> dict[str, str]:
        return {REPORT: self.report + "\n"}
