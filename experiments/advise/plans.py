"""The plans that `advise` weighs: each algorithm with its settings, depth and oracle."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from ...algorithms.registry import ALGORITHMS
from ...api.plans import resolve_algorithm
from ...sim.fitted import fitted_trust
from ...support.specs import join_spec, split_spec, with_options
from ..framework.conditions import longest_list
from ..framework.contenders import CHEAP, DEAR, dear_depth
from ..framework.study import Case

_DEPTHS_IN_K = (1, 1.5, 2, 3, 5, 7.5, 10, 20, 50, 100, 200, 500, 1000)
_CALLS_A_CANDIDATE = 10, 50  # each plan is followed at least and at most this far


@dataclass(frozen=True)
class Plan:
    algorithm: str
    oracle: str
    depth: int
    reach: int  # the most that it may spend, in the case's unit

    @property
    def family(self) -> str:
        """mohajer-bubble is mohajer until that ends, so neither is a second opinion on the other."""
        return split_spec(self.algorithm)[0].replace("mohajer-bubble", "mohajer")


def plans(case: Case, oracles: Sequence[str]) -> list[Plan]:
    """Simpler plans come first, and so win ties."""
    n, budget = int(min(case.n, longest_list(case))), case.options["budget"]
    wanted = {*(math.ceil(share * case.k) for share in _DEPTHS_IN_K), budget // case.budget_for(2) + 1, n}
    depths = sorted(depth for depth in wanted if 2 <= depth <= n)
    verdicts = [oracle for oracle in oracles if oracle != "margin"] or ["margin"]
    margins = [next((oracle for oracle in ("margin", "one-way") if oracle in oracles), oracles[0])]

    found = []
    for spec, depth in _specs(case, n, depths):
        spec = spec if depth == n or spec.startswith("pac:") else with_options(spec, depth=depth)
        if (trust := fitted_trust(resolve_algorithm(spec), case.judge)) is not None:
            spec = with_options(spec, trust=float(f"{trust:.2g}"))  # spelled out, since the real judge brings none
        least, most = (case.budget_for(depth * calls) for calls in _CALLS_A_CANDIDATE)
        own = margins if resolve_algorithm(spec).algorithm.reads_margins else verdicts
        found += [Plan(spec, oracle, depth, min(max(budget, least), most)) for oracle in own]
    return list(dict.fromkeys(found))


def _specs(case: Case, n: int, depths: list[int]) -> Iterator[tuple[str, int]]:
    sorts = ["mohajer", "heap", "quick", "mohajer-bubble", "bubble", *["mohajer:repeats=3"] * (not case.judge.frozen)]
    deepest = dear_depth(n, case.k)
    yield from product([*sorts, *CHEAP], depths)
    yield from product([name for name in DEAR if name != "bayes"], [depth for depth in depths if depth <= deepest])
    yield from (("all-pairs", depth) for depth in depths if depth <= _CALLS_A_CANDIDATE[1])
    multipliers = sorted({math.ceil(depth / case.k) for depth in depths})
    for m, anchors in product(multipliers, dict.fromkeys([max(3, case.k // 2), 2, max(case.k, 3)])):
        yield join_spec("pac", {"m": m, "anchors": min(anchors, 1_000), "placement": "pool"}), min(m * case.k, n)
    yield from product(_bayes(case), [deepest])
    for spec in case.algorithms:
        own = min(resolve_algorithm(spec).depth, n)
        yield from product([spec], [own] if "depth" in split_spec(spec)[1] else depths)


def _bayes(case: Case) -> list[str]:
    """As it comes, and with one setting changed. A fit's trust is used as measured; otherwise it is one to try."""
    calls, rounds, own = (
        case.options["budget"] // case.pair_cost,
        case.options["max_rounds"],
        ALGORITHMS["bayes"].options,
    )
    base: dict[str, float] = {}
    changes: list[dict[str, float]] = [{}, {"worth": own["worth"].default / 10}]
    if fitted_trust(resolve_algorithm("bayes"), case.judge) is None:
        changes += [{"trust": 0.1}, {"trust": 0.7}]
    if rounds and rounds < calls:
        batch = calls / rounds
        base["batch"], *others = (min(math.ceil(share * batch), int(own["batch"].high)) for share in (1, 0.5, 1.5))
        changes += [{"batch": other} for other in others]
    return [join_spec("bayes", base | change) for change in changes]
