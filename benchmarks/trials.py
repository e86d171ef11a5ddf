"""Simulated trials through `duelrank.simulate`, on one thread unless said.

YARDSTICK names a Python file whose `trials_per_second()` measures the floor: 100 draws and 232 dependent verdicts.
"""

import os
import runpy
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import duelrank
from duelrank.algorithms.registry import ALGORITHMS, PAIRWISE
from duelrank.api.settings import make_setting
from duelrank.oracles.oracle import ORACLES
from duelrank.plugins.declaring import find
from duelrank.sim.trials import Worker

from .timing import best_times, row

EXAMPLE = Path(__file__).parents[1] / "examples" / "mine.py"
JUDGES = ("like-flan-t5-xl", "like-flan-t5-large", "bradley-terry", "uniform")


class Clock:
    """Times a setting on about `seconds` of trials."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds

    def trial(self, algorithm: Any, oracle: str = "randomized", threads: int = 1, **options: Any) -> float:
        def work(trials: int) -> float:
            settings = {"trials": trials, "threads": threads, "progress": False, **options}
            return best_times(lambda: duelrank.simulate(algorithm, oracle, **settings), repeats=1)[0]

        work(1)
        fixed, trials = work(1), 1
        while (spent := work(trials) - fixed) < self.seconds / 8:
            trials *= 4
        trials = max(1, int(trials * self.seconds / spent))
        return min(work(trials) for _ in range(3)) / trials

    def question(self, algorithm: Any, oracle: str = "randomized", unit: str = "questions", **options: Any) -> float:
        """Net of a `first-stage` trial."""
        worker, counts = Worker(make_setting(algorithm, oracle, **options)), []
        for trial in range(max(1, 10_000 // options.get("n", 100))):
            worker.run(trial, trial + 1)
            counts.append(getattr(worker.runner.duel, unit))
        net = self.trial(algorithm, oracle, **options) - self.trial("first-stage", oracle, **options)
        return net * len(counts) / sum(counts)


def headline(clock: Clock) -> Iterator[dict[str, Any]]:
    path = Path(os.environ.get("YARDSTICK", "../shared/bench/yardstick.py"))
    floor = 1 / runpy.run_path(str(path))["trials_per_second"]() if path.is_file() else None
    for case, seconds in {
        "first-stage trial": clock.trial("first-stage"),
        "mohajer trial, randomized": clock.trial("mohajer"),
        "mohajer trial, bidirectional": clock.trial("mohajer", "bidirectional"),
        "mohajer trial, as published": clock.trial("mohajer", as_published=True),
        "mohajer trial, one budget": clock.trial("mohajer", budgets=500),
        "mohajer trial, 500 budgets": clock.trial("mohajer", budgets=range(500)),
        "mohajer trial, gaussian world": clock.trial("mohajer", world="gaussian"),
        "bayes trial, 100 margins": clock.trial("bayes", "margin", budgets=100),
        "bayes trial, 100 verdicts": clock.trial("bayes", "one-way", budgets=100),
    }.items():
        yield row(case, seconds, "yardstick" if floor else "", floor, f"{1 / seconds:,.0f} a second")
    one, two = clock.trial("mohajer"), clock.trial("mohajer", threads=2)
    yield row("mohajer trial, two threads", two, "one thread", one, f"{one / two:.2f} times the rate")


def questions(clock: Clock, judges: tuple[str, ...]) -> Iterator[dict[str, Any]]:
    for judge in judges:
        for oracle in ORACLES:
            costs = {name: clock.question(name, oracle, judge=judge) for name in PAIRWISE if name != "first-stage"}
            note = ", ".join(
                f"{name} {cost / costs['mohajer']:.2f}" for name, cost in costs.items() if name != "mohajer"
            )
            yield row(f"mohajer question, {oracle}, {judge}", costs["mohajer"], note=f"as multiples of that: {note}")


def lengths(clock: Clock, sizes: tuple[int, ...]) -> Iterator[dict[str, Any]]:
    for name in (name for name in ALGORITHMS if name != "first-stage"):
        budget = 500 if name in ("bayes", "trueskill") else None  # their calls grow dearer with n
        costs = {n: clock.question(name, unit="calls", n=n, budgets=budget) for n in (100, *sizes)}
        note = ", ".join(f"n = {n:,}: {costs[n] / costs[100]:.2f}" for n in sizes)
        yield row(f"{name} call, n = 100, {f'to {budget} calls' if budget else 'to completion'}", costs[100], note=note)


def own(clock: Clock) -> Iterator[dict[str, Any]]:
    built_in = (
        clock.question("mohajer"),
        clock.trial("mohajer", judge="bradley-terry"),
        clock.trial("mohajer", world="gaussian"),
    )
    for jit, how in ((True, "jitted"), (False, "plain")):
        algorithm, judge, world = (
            replace(find(None, f"{EXAMPLE}:{name}"), jit=jit) for name in ("insertion", "sloppy", "needles")
        )
        yield row(f"own algorithm, {how}: question", clock.question(algorithm), "mohajer", built_in[0])
        yield row(f"own judge, {how}: mohajer trial", clock.trial("mohajer", judge=judge), "bradley-terry", built_in[1])
        yield row(f"own world, {how}: mohajer trial", clock.trial("mohajer", world=world), "gaussian", built_in[2])


def run(quick: bool) -> Iterator[dict[str, Any]]:
    yield from headline(Clock(0.2 if quick else 1))
    clock = Clock(0.04 if quick else 0.08)
    yield from questions(clock, JUDGES[:1] if quick else JUDGES)
    # A trial at n = 10,000 takes so long that a short timing would hold one, and measure its set-up.
    yield from lengths(clock if quick else Clock(0.4), (10, 1000) if quick else (10, 1000, 10_000))
    yield from own(Clock(0.1))
