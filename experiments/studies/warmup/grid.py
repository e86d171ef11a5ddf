"""The grid of the warm-up study, and its run."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product, starmap
from typing import Any, NamedTuple

import pandas as pd

from ....api.plans import resolve_algorithm
from ....sim.report import MODES
from ....support.progress import progress
from ...framework.conditions import first_stages, longest_list, noisier
from ...framework.contenders import newer_rankers
from ...framework.rows import check_sizes
from ...framework.study import Case, Tables
from .laws import fit_laws
from .phases import phase_table
from .scan import GROUPS, Scan, horizon, scan

ACTIVE = ("mohajer", "pac")
SORTS = ("bubble", "heap", "quick")

_SHARES_OF_DEPTH = (0.5, 0.75, 1)


class Point(NamedTuple):
    n: int
    k: int
    noise: float = 1.0
    quality: float = 1.0


def measure(case: Case) -> Tables:
    home, options = Point(case.n, case.k), case.options
    check_sizes(case)
    judges, worlds = noisier(case.judge, options["noises"]), first_stages(case.world, options["qualities"])
    sizes = [(n, k) for n, k in product(_lengths(case), options["ks"]) if 2 * k <= n]
    varied = product([(case.n, case.k), *sizes * options["crossed"]], judges, worlds)
    grid = dict.fromkeys([home, *starmap(Point, sizes), *(Point(n, k, *levels) for (n, k), *levels in varied)])

    thresholds, curves, show, case = [], [], case.engine.show, case.quiet()  # one bar for its many short runs
    with progress(total=len(grid) + 1, description="Warm-up", unit="grid points", show=show) as bar:
        for point in grid:
            there = replace(case, n=point.n, k=point.k, judge=judges[point.noise], worlds=(worlds[point.quality],))
            there = there if point == home else replace(there, trials=_trials_away(case.trials, point))
            for published, found in _scans(there, point == home):
                thresholds.append(found.threshold_table({"mode": MODES[published], **point._asdict()}))
                if point == home and found.settings[0].algorithm.name == ACTIVE[0]:
                    curves.append(found.curve_table({"mode": MODES[published]}))
            bar.update()
        phases = phase_table(case)
    results = pd.concat(thresholds, ignore_index=True)
    shown = results.assign(budget=results["budget"].where(results["high"] < math.inf, math.inf))
    laws, predictions = fit_laws(shown, case.pair_cost)
    return {
        "results": results,
        "curves": pd.concat(curves, ignore_index=True),
        "laws": laws,
        "predictions": predictions,
        "phases": phases,
    }


def _lengths(case: Case) -> list[int]:
    """The grid's n. Where the lists or the answers end before its third, shares of their depth fill it."""
    wanted, depth = case.options["ns"], longest_list(case)
    possible = [n for n in wanted if n <= depth]
    if len(possible) < min(len(wanted), len(_SHARES_OF_DEPTH)):
        return sorted({*possible, *(int(share * depth) for share in _SHARES_OF_DEPTH)})
    return possible


def _scans(case: Case, at_home: bool) -> Iterator[tuple[bool, Scan]]:
    """Each mode under each oracle. At the user's own point, also the rankers that are too dear for the grid."""
    min_gain = case.options["min_gain"] / 100
    oracles: tuple[str, ...] = case.options["oracles"]
    own = [*ACTIVE, *["mohajer-bubble"] * at_home]
    for published, oracle in product(MODES, oracles):
        extra = [spec for spec in case.algorithms if resolve_algorithm(spec).algorithm.published or not published]
        rankers, sorts = (
            [case.setting(spec, oracle, as_published=published, groups=GROUPS) for spec in dict.fromkeys(specs)]
            for specs in ([*own, *extra], SORTS)
        )
        yield published, scan(case, rankers, sorts, min_gain)
    newer = [spec for spec in newer_rankers(case.n, case.k) if spec not in case.algorithms]
    newer += [spec for spec in case.algorithms if resolve_algorithm(spec).algorithm.reads_margins]
    if at_home and newer:
        shared: dict[str, Any] = {"trials": _trials_away(case.trials // 2, Point(case.n, case.k)), "groups": GROUPS}
        rankers = [case.setting(spec, **shared) for spec in newer]
        yield False, scan(case, rankers, [case.setting(spec, oracles[0], **shared) for spec in SORTS], min_gain)


def _trials_away(trials: int, point: Point) -> int:
    """Other points get a share of the trials, smaller where a trial is dearer."""
    share = min(math.sqrt(horizon(100, 10) / horizon(point.n, point.k)), 4) / 8
    return max(round(trials * share), min(trials, 2 * GROUPS), 2)
