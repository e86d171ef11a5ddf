"""Simulated trials through `duelrank.simulate`, on one thread unless said."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import process_time
from typing import Any

import duelrank
from duelrank.algorithms.duel import Duel
from duelrank.algorithms.registry import ALGORITHMS, PAIRWISE, Algorithm, configure
from duelrank.api.settings import make_setting
from duelrank.native.kernels import kernel
from duelrank.native.lists import count_up
from duelrank.oracles.oracle import ORACLES
from duelrank.plugins.declaring import find
from duelrank.sim.trials import Worker

from .floor import floor_seconds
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
        while (spent := work(trials) - fixed) < self.seconds / 3:
            trials *= 4
        trials = max(1, int(trials * self.seconds / spent))
        return min(work(trials) for _ in range(3)) / trials

    def call(self, algorithm: Any, oracle: str = "randomized", **options: Any) -> float:
        """In processor time, net of a `first-stage` trial, and without the set-up that a whole run needs once."""
        worker, idle = (Worker(make_setting(name, oracle, **options)) for name in (algorithm, "first-stage"))
        worker.run(0, 1)
        trials, calls, start = 0, 0, process_time()
        while process_time() - start < self.seconds:
            worker.run(trials, trials + 1)
            trials, calls = trials + 1, calls + worker.runner.ledger.calls
        busy, bare = best_times(partial(worker.run, 0, trials), partial(idle.run, 0, trials), timer=process_time)
        return (busy - bare) / calls


def call_costs(clock: Clock, judge: str, oracle: str) -> dict[str, float]:
    return {name: clock.call(name, oracle, judge=judge) for name in PAIRWISE if name != "first-stage"}


def headline(clock: Clock) -> Iterator[dict[str, Any]]:
    floor = floor_seconds()
    for case, seconds in {
        "first-stage trial": clock.trial("first-stage"),
        "mohajer trial, randomized": clock.trial("mohajer"),
        "mohajer trial, bidirectional": clock.trial("mohajer", "bidirectional"),
        "mohajer trial, as published": clock.trial("mohajer", as_published=True),
        "mohajer trial, one budget": clock.trial("mohajer", budgets=500),
        "mohajer trial, 500 budgets": clock.trial("mohajer", budgets=range(500)),
        "mohajer trial, in tokens": clock.trial("mohajer", unit="tokens"),
        "mohajer trial, gaussian world": clock.trial("mohajer", world="gaussian"),
        "bayes trial, 100 margins": clock.trial("bayes", "margin", budgets=100),
        "bayes trial, 100 verdicts": clock.trial("bayes", "one-way", budgets=100),
        "mixed trial, 13,000 tokens": clock.trial("mixed", "margin", budgets=13_000, unit="tokens"),
    }.items():
        yield row(case, seconds, "floor", floor, f"{1 / seconds:,.0f} a second")
    one, two = clock.trial("mohajer"), clock.trial("mohajer", threads=2)
    yield row("mohajer trial, two threads", two, "one thread", one, f"{one / two:.2f} times the rate")


def calls(clock: Clock, judges: tuple[str, ...]) -> Iterator[dict[str, Any]]:
    for judge in judges:
        for oracle in ORACLES:
            costs = call_costs(clock, judge, oracle)
            note = ", ".join(
                f"{name} {cost / costs['mohajer']:.2f}" for name, cost in costs.items() if name != "mohajer"
            )
            yield row(f"mohajer call, {oracle}, {judge}", costs["mohajer"], note=f"as multiples of that: {note}")


def lengths(clock: Clock, sizes: tuple[int, ...]) -> Iterator[dict[str, Any]]:
    for name in (name for name in ALGORITHMS if name != "first-stage"):
        budget = 500 if name in ("bayes", "trueskill") else None  # their calls grow dearer with n
        costs = {n: clock.call(name, n=n, budgets=budget) for n in (100, *sizes)}
        note = ", ".join(f"n = {n:,}: {costs[n] / costs[100]:.2f}" for n in sizes)
        yield row(f"{name} call, n = 100, {f'to {budget} calls' if budget else 'to completion'}", costs[100], note=note)


@kernel
def _insertion(duel: Duel) -> None:
    """The example's algorithm, as it would be if it were built in."""
    order = count_up(duel.ints(duel.n), 0)
    for newcomer in range(1, duel.n):
        low, high = 0, min(newcomer, duel.k) - 1
        if duel.beats(newcomer, order[high]):
            while low < high:
                middle = (low + high) // 2
                low, high = (low, middle) if duel.beats(newcomer, order[middle]) else (middle + 1, high)
            for place in range(newcomer, low, -1):
                order[place] = order[place - 1]
            order[low] = newcomer
    duel.settle(order)


def own(clock: Clock) -> Iterator[dict[str, Any]]:
    built_in = (
        clock.call("mohajer"),
        clock.trial("mohajer", judge="bradley-terry"),
        clock.trial("mohajer", world="gaussian"),
    )
    twin = clock.call(configure("insertion", Algorithm(_insertion), {}, False))
    for jit, how in ((True, "jitted"), (False, "plain")):
        algorithm, judge, world = (
            replace(find(None, f"{EXAMPLE}:{name}"), jit=jit) for name in ("insertion", "sloppy", "needles")
        )
        call = clock.call(algorithm)
        yield row(
            f"own algorithm, {how}: call", call, "the same, built in", twin, f"{call / built_in[0]:.2f} of mohajer's"
        )
        yield row(f"own judge, {how}: mohajer trial", clock.trial("mohajer", judge=judge), "bradley-terry", built_in[1])
        yield row(f"own world, {how}: mohajer trial", clock.trial("mohajer", world=world), "gaussian", built_in[2])


def run(quick: bool) -> Iterator[dict[str, Any]]:
    yield from headline(Clock(0.2 if quick else 1))
    clock = Clock(0.04 if quick else 0.08)
    yield from calls(clock, JUDGES[:1] if quick else JUDGES)
    yield from lengths(clock, (10, 1000) if quick else (10, 1000, 10_000))
    yield from own(Clock(0.1))
