"""Running a setting whose judge or first stage is not known: once for each of a few, with intervals that span them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from .curve import Curve
from .engine import Engine, run_settings
from .judge_range import MEMBERS, JudgeRange
from .setting import GROUPS, Setting
from .unlabelled import Unlabelled


def is_open(judge: Any, world: Any) -> bool:
    return isinstance(judge, JudgeRange) or (isinstance(world, Unlabelled) and world.quality is None)


def alternatives(judge: Any, world: Any) -> list[tuple[Any, Any]]:
    """The judges and worlds that these stand for, from the pair that gains least to the one that gains most."""
    if not is_open(judge, world):
        return [(judge, world)]
    worlds = world.first_stages if is_open(None, world) else [world] * MEMBERS
    judges = judge.members(worlds) if isinstance(judge, JudgeRange) else [judge] * MEMBERS
    return list(zip(judges, worlds, strict=True))


def run_spanning(settings: Sequence[Setting], engine: Engine) -> Iterator[Curve]:
    """As `run_settings`. The alternatives of a setting share its trials."""
    parts = [parts_of(setting) for setting in settings]
    curves = run_settings([part for own in parts for part in own], backend=engine)
    for setting, own in zip(settings, parts, strict=True):
        yield Spanned(setting, list(islice(curves, len(own)))) if own[1:] else next(curves)
    next(curves, None)  # lets the engine finish


def parts_of(setting: Setting) -> list[Setting]:
    if not is_open(setting.judge, setting.world):
        return [setting]
    trials = max(math.ceil(setting.trials / MEMBERS), setting.groups)
    return [
        replace(setting, judge=judge, world=world, trials=trials, seed=derived_seed(setting.seed, at, 0))
        for at, (judge, world) in enumerate(alternatives(setting.judge, setting.world))
    ]


def part_with(setting: Setting, trial: int) -> tuple[Setting, int]:
    """Trials are numbered through the parts in turn."""
    parts = parts_of(setting)
    return parts[trial // parts[0].trials], trial % parts[0].trials


def derived_seed(seed: int, *labels: int) -> int:
    """The seed itself for the label 0, and an unrelated one for any other."""
    return int(np.random.SeedSequence([*labels, seed]).generate_state(1, np.uint64)[0]) if any(labels) else seed


def members_of(curve: Curve) -> list[Curve]:
    return curve.members if isinstance(curve, Spanned) else [curve]


def pooled(curve: Curve) -> Curve:
    """The mean over its alternatives, with no regard to how they differ."""
    return curve.pooled if isinstance(curve, Spanned) else curve


def spanned(mean: Any, low: Any, high: Any, offsets: np.ndarray) -> tuple[Any, Any]:
    """An interval stretched to the furthest of the alternatives' offsets. The two uncertainties add as variances do."""
    return mean - np.hypot(mean - low, offsets.min(axis=0)), mean + np.hypot(high - mean, offsets.max(axis=0))


class Spanned(Curve):
    def __init__(self, setting: Setting, members: list[Curve]) -> None:
        sums = np.sum([member._steps for member in members], axis=0)
        super().__init__(setting, sums)
        self.members, self.pooled = members, Curve(setting, sums)

    def by_group(self, metric: str = "ndcg") -> np.ndarray:
        """Pseudo-values, as in a jackknife: the variance of their mean gains that among the members.

        So any interval that is made from groups spans the members, since none of five is over two deviations out.
        Groups that were asked for as single trials stay so, each with one member.
        """
        values, count = np.array([member.by_group(metric) for member in self.members]), len(self.weights)
        groups, queries = np.arange(count), self.setting.world.query_count
        if count == self.setting.trials > max(GROUPS, queries):
            return values[groups // max(queries, 1) % len(values), groups]
        ends_first = [0, len(values) - 1, *range(1, len(values) - 1)]
        offsets = np.average(values, axis=1, weights=self.weights)[np.resize(ends_first, count)]
        offsets -= np.average(offsets, axis=0, weights=self.weights)
        return self.pooled.by_group(metric) + math.sqrt(count - 1) * offsets

    def mean(self, metric: str = "ndcg") -> np.ndarray:
        return self.pooled.mean(metric)

    def table(self) -> pd.DataFrame:
        table, half = self.pooled.table(), np.nan_to_num(self.pooled.estimate("gain").half_width())
        level = self.mean()[0] - self.mean("gain")[0]
        possible = {"ndcg": (0, 1), "gain": (-level, 1 - level) if self.setting.world.query_count else (-1, 1)}
        for metric, limits in possible.items():
            mean, means = self.mean(metric), np.array([member.mean(metric) for member in self.members])
            ends = np.clip(spanned(mean, mean - half, mean + half, means - mean), *limits)
            table[f"{metric}_least"], table[f"{metric}_most"] = ends
            if f"{metric}_query_se" in table:
                table[f"{metric}_query_se"] = np.hypot(table[f"{metric}_query_se"], means.std(axis=0))
        return table
