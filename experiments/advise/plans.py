"""The plans that `advise` weighs: each algorithm with its settings, depth and oracle."""

import math
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import product

from ...algorithms.registry import ALGORITHMS
from ...api.plans import resolve_algorithm
from ...oracles.judges.judge import JudgeState
from ...oracles.log import Log
from ...sim.calibration.fit import Fit
from ...sim.fitted import fitted_trust
from ...support.limits import MAX_BUDGET
from ...support.specs import join_spec, split_spec, with_options
from ..framework.conditions import longest_list
from ..framework.contenders import CHEAP, DEAR, dear_depth
from ..framework.study import Case

_DEPTHS_IN_K = (1, 1.5, 2, 3, 5, 7.5, 10, 20, 50, 100, 200, 500, 1000)
_CALLS_A_CANDIDATE = 10, 50  # each plan is followed at least and at most this far
_PRIORS = (0.2, 0.5, 1.5)
_SEEN = 20  # prompts of a kind, below which a fit only assumes its terms


@dataclass(frozen=True)
class Plan:
    algorithm: str
    oracle: str
    depth: int
    reach: int  # the most that it may spend, in the case's unit
    allowance: int = MAX_BUDGET  # the most that it may spend of the user's budget

    @property
    def shows_sets(self) -> bool:
        own = resolve_algorithm(self.algorithm)
        return max(own.algorithm.shows) > 2 or bool(own.options.get("sets") and own.algorithm.adapts)

    @property
    def family(self) -> str:
        """mohajer-bubble is mohajer until that ends, so neither is a second opinion on the other."""
        return split_spec(self.algorithm)[0].replace("mohajer-bubble", "mohajer")


def offered(case: Case, fit: Fit | None) -> set[int]:
    """Which of one passage and several, as 3, the judge takes. A fit speaks only for the kinds that it has seen."""
    if fit:
        return {size for size, kind in {1: "single_prompts", 3: "sets"}.items() if fit.data.get(kind, 0) >= _SEEN}
    case.setting("heap").judge.attach(state := JudgeState(log=Log()), case.n, [])
    return {size for size in (1, 3) if state.any_size and not state.lacks >> size & 1}


def plans(case: Case, oracles: Sequence[str], sizes: Set[int]) -> list[Plan]:
    """Simpler plans come first, and so win ties. `sizes` are as `offered` gives them."""
    n, budget = int(min(case.n, longest_list(case))), case.options["budget"]
    wanted = {*(math.ceil(share * case.k) for share in _DEPTHS_IN_K), budget // case.budget_for(2) + 1, n}
    depths = sorted(depth for depth in wanted if 2 <= depth <= n)
    verdicts = [oracle for oracle in oracles if oracle != "margin"] or ["margin"]
    margins = [next((oracle for oracle in ("margin", "one-way") if oracle in oracles), oracles[0])]

    found = []
    for spec, depth in _specs(case, n, depths, sizes):
        spec = spec if depth == n or spec.startswith("pac:") else with_options(spec, depth=depth)
        if (trust := fitted_trust(resolve_algorithm(spec), case.judge)) is not None:
            spec = with_options(spec, trust=float(f"{trust:.2g}"))  # spelled out, since the real judge brings none
        least, most = (case.budget_for(depth * calls) for calls in _CALLS_A_CANDIDATE)
        algorithm = resolve_algorithm(spec).algorithm
        own = margins if algorithm.reads_margins or not algorithm.pairwise else verdicts
        found += [Plan(spec, oracle, depth, min(max(budget, least), most)) for oracle in own]
    return list(dict.fromkeys(found))


def _specs(case: Case, n: int, depths: list[int], sizes: Set[int]) -> Iterator[tuple[str, int]]:
    sorts = ["mohajer", "heap", "quick", "mohajer-bubble", "bubble", *["mohajer:repeats=3"] * (not case.judge.frozen)]
    deepest = dear_depth(n, case.k)
    yield from product([*sorts, *CHEAP], depths)
    yield from product([name for name in DEAR if name != "bayes"], [depth for depth in depths if depth <= deepest])
    yield from (("all-pairs", depth) for depth in depths if depth <= _CALLS_A_CANDIDATE[1])
    multipliers = sorted({math.ceil(depth / case.k) for depth in depths})
    for m, anchors in product(multipliers, dict.fromkeys([max(3, case.k // 2), 2, max(case.k, 3)])):
        yield join_spec("pac", {"m": m, "anchors": min(anchors, 1_000), "placement": "pool"}), min(m * case.k, n)
    yield from product(_bayesian(case, "bayes"), [deepest])
    yield from _beyond_pairs(case, depths, deepest, sizes)
    for spec in case.algorithms:
        own = min(resolve_algorithm(spec).depth, n)
        yield from product([spec], [own] if "depth" in split_spec(spec)[1] else depths)


def _beyond_pairs(case: Case, depths: list[int], deepest: int, sizes: Set[int]) -> Iterator[tuple[str, int]]:
    if 1 in sizes:
        cascades = (join_spec("cascade", {"best": max(2 * case.k, 2), "prior": prior}) for prior in _PRIORS)
        yield from product(["pointwise", *(f"pointwise:prior={prior}" for prior in _PRIORS), *cascades], depths)
    if 3 in sizes:
        yield from product(["setwise", "listwise", "realm"], [depth for depth in depths if depth <= deepest])
    if sizes:
        lacking = {name: "false" for size, name in {1: "singles", 3: "sets"}.items() if size not in sizes}
        yield from ((with_options(spec, **lacking), deepest) for spec in _bayesian(case, "mixed"))


def _bayesian(case: Case, name: str) -> list[str]:
    """As it comes, and with one setting changed. A fit's trust is used as measured; otherwise it is one to try."""
    calls, rounds, own = (
        case.options["budget"] // case.pair_cost,
        case.options["max_rounds"],
        ALGORITHMS[name].options,
    )
    base: dict[str, float] = {}
    changes: list[dict[str, float]] = [{}, {"worth": own["worth"].default / 10}]
    if fitted_trust(resolve_algorithm(name), case.judge) is None:
        changes += [{"trust": 0.1}, {"trust": 0.7}]
    if rounds and rounds < calls:
        batch = calls / rounds
        base["batch"], *others = (min(math.ceil(share * batch), int(own["batch"].high)) for share in (1, 0.5, 1.5))
        changes += [{"batch": other} for other in others]
    return [join_spec(name, base | change) for change in changes]
