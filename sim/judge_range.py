"""The judges that there is evidence for, carried over to a user's lists. docs/advise.md gives the method."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from ..algorithms.plan import make_plan
from ..algorithms.registry import built_in
from ..corpora.shipped import FOLDER
from ..oracles.judges.presets import PRESETS, SyntheticJudge
from .collection import Collection
from .engine import run_settings
from .setting import setting_for
from .worlds import World

RANGE, EVIDENCE = "range", FOLDER / "evidence.tsv"
_STEPS = (0, 0, 0.5, 0.75, 1)  # the members' skills, from the lowest to the highest
MEMBERS = len(_STEPS)
DEPTH, CUTOFF = 100, 10  # at which the evidence was measured
WELL_JUDGED = 0.4  # of the candidates; the evidence has under 0.11 or over 0.49

_TYPICAL = PRESETS["like-flan-t5-large"]
_IN_MARGIN_UNITS = ("signal", "lexical", "misread", "bias", "query_bias", "item_bias", "cycles", "order_noise")
_IN_MARGIN_UNITS += ("temperature", "single_bias", "single_query_bias")
_TRIALS, _MOST_QUERIES = 1_200, 1_000
_OCTAVES, _HALVINGS = (-7, 5), 9  # of the search for a signal
_placed: WeakKeyDictionary[Any, dict[tuple[str, ...], list[SyntheticJudge]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class JudgeRange(SyntheticJudge):
    """Its own parameters are those of one typical judge, and a change to any changes every member in proportion."""

    left_out: tuple[str, ...] = ()  # collections and first stages whose evidence is not to be used

    def used(self, world: World) -> int:
        """How many of the judges of the evidence speak for these lists."""
        return len(_usable(self.left_out, world))

    def members(self, worlds: Sequence[World]) -> list[SyntheticJudge]:
        """From the worst to the best, each for its own world."""
        usual = _TYPICAL.parameters
        changed = {name: value for name, value in self.parameters.items() if value != usual[name]}
        judges = [self._on(world)[at] for at, world in enumerate(worlds)]
        return [
            replace(judge, **{name: _moved(getattr(judge, name), usual[name], to) for name, to in changed.items()})
            for judge in judges
        ]

    def _on(self, world: World) -> list[SyntheticJudge]:
        own = _placed.setdefault(world, {})
        if self.left_out not in own:
            own[self.left_out] = _place(_usable(self.left_out, world), world)
        return own[self.left_out]


def judge_range(*left_out: str) -> JudgeRange:
    return JudgeRange(**_TYPICAL.parameters, left_out=left_out)


@functools.cache
def evidence() -> pd.DataFrame:
    return pd.read_csv(EVIDENCE, sep="\t")


def skills(judges: Sequence[SyntheticJudge], world: World, trials: int = _TRIALS) -> np.ndarray:
    """How far each judge's own order goes from a random order's NDCG, at 0, to the best order's, at 1."""
    plan = make_plan(built_in("anchor"), "margin", CUTOFF, None)
    ends = [SyntheticJudge(signal=0.0, misread=1.0), SyntheticJudge()]
    settings = [setting_for(plan, judge, world, DEPTH, trials=trials, groups=1) for judge in [*ends, *judges]]
    random, best, *found = (curve.mean()[0] for curve in run_settings(settings, threads=1, show=False))
    return (np.array(found) - random) / max(best - random, 1e-6)


def traits(world: Collection) -> dict[str, float]:
    """Of the first DEPTH candidates: the share that the qrels list, and the spread of their grades within a query."""
    query = np.repeat(np.arange(world.query_count), np.diff(world.starts))
    top = np.flatnonzero(np.arange(len(query)) - world.starts[query] < DEPTH)
    ids = [np.array(world.query_ids)[query[top]], world.doc_ids.iloc[top]]
    listed = pd.MultiIndex.from_arrays(ids).isin(pd.MultiIndex.from_frame(world.qrels.filter(["query_id", "doc_id"])))
    variances = pd.Series(world.relevance[top]).groupby(query[top]).var(ddof=0)
    return {"judged": float(listed.mean()), "spread": float(np.sqrt(np.asarray(variances).mean()))}


def _usable(left_out: tuple[str, ...], world: World) -> pd.DataFrame:
    """A judge loses by promoting unjudged candidates, which says little of lists that have few."""
    rows = evidence()
    rows = rows.loc[~(rows["collection"].isin(left_out) | rows["first_stage"].isin(left_out))]
    if not isinstance(world, Collection):
        return rows.assign(spread_here=rows["spread"])
    own = traits(world)
    rows = rows.loc[rows["judged"] >= WELL_JUDGED] if own["judged"] >= WELL_JUDGED else rows
    return rows.assign(spread_here=own["spread"] or rows["spread"])


def _place(rows: pd.DataFrame, world: World) -> list[SyntheticJudge]:
    """Each member is shaped like the judge nearest to it in skill, but for the second.

    That one takes after the judge that follows the first stage most, and so adds least to a ranker that blends the two.
    """
    judges, carried = [_in_typical_units(row) for row in rows.to_dict("records")], rows["skill"].to_numpy()
    if isinstance(world, Collection):
        if world.query_count > _MOST_QUERIES:
            world = world.only(np.random.default_rng(0).choice(world.query_ids, _MOST_QUERIES, replace=False).tolist())
        carried = np.minimum(carried, skills(judges, world))
    # Of n draws from a range within 0 to 1, the last falls short of each end by about this at most.
    beyond = 1 / (len(judges) + 1)
    wanted = np.interp(_STEPS, (0, 1), (carried.min() - beyond, carried.max() + beyond)).clip(0, 1)
    nearest = [judges[at] for at in np.abs(wanted[:, None] - carried).argmin(axis=1)]
    nearest[1] = max(judges, key=lambda judge: judge.lexical)
    return _with_skills(nearest, wanted, world)


def _in_typical_units(row: dict[Any, Any]) -> SyntheticJudge:
    """With the signal at which its strengths correlate with these lists' grades as they did with its own."""
    values = {name: float(row[name]) for name in _TYPICAL.parameters if name in row}
    unit = _TYPICAL.misread / values["misread"]
    values |= {name: values[name] * unit for name in _IN_MARGIN_UNITS} | {"saturation": values["saturation"] / unit}
    return SyntheticJudge(**values | {"signal": values["signal"] * row["spread"] / row["spread_here"]})


def _with_skills(judges: list[SyntheticJudge], wanted: np.ndarray, world: World) -> list[SyntheticJudge]:
    def scaled(octaves: np.ndarray) -> list[SyntheticJudge]:
        return [replace(it, signal=float(it.signal * 2**by)) for it, by in zip(judges, octaves, strict=True)]

    low, high = (np.full(len(judges), float(end)) for end in _OCTAVES)
    for _ in range(_HALVINGS):
        is_short = skills(scaled(middle := (low + high) / 2), world) < wanted
        low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
    return scaled((low + high) / 2)


def _moved(own: float, usual: float, to: float) -> float:
    return own * to / usual if usual else to
