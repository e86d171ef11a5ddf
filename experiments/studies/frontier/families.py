"""The families of rankers, the settings tried for each, and which of them a judge can serve."""

import math
from dataclasses import dataclass
from itertools import product

from ....algorithms.registry import PAPER_ALGORITHMS, PAPER_ORACLES
from ....oracles.judges.judge import JudgeState, offers_more_than_pairs
from ....oracles.log import Log
from ....support.errors import InputError
from ....support.specs import join_spec
from ...framework.contenders import dear_depth
from ...framework.study import Case

SINGLES, PAIRS, SETS, SEVERAL, OWN = "yes-or-no prompts", "pairs alone", "sets", "several kinds of prompt", "yours"
FIRST_STAGE, BASELINE, PAPER = "first stage", "pointwise + prior", "the paper's rankers"

_DEPTHS, _CASCADE_DEPTHS = (1, 0.5, 0.2), (1, 0.7, 0.5, 0.3, 0.2)  # of n
_PRIORS, _CASCADE_PRIORS = (0.2, 0, 0.5, 1, 2), (0.2, 0.5, 1)


@dataclass(frozen=True)
class Family:
    name: str
    kind: str
    specs: list[str]  # the first wins a tie
    oracles: tuple[str, ...] = ("auto",)
    sizes: tuple[int, ...] = ()  # of the prompts that it needs, besides pairs


def families(case: Case) -> list[Family]:
    n, k = case.n, case.k

    def specs(*names: str, depths: tuple[float, ...] = _DEPTHS, deepest: int = n, **options: tuple) -> list[str]:
        cut = dict.fromkeys(min(max(math.ceil(share * n), k, 2), deepest) for share in depths)
        return [
            join_spec(name, dict(zip(options, values, strict=True)) | ({"depth": depth} if depth < n else {}))
            for name, depth, values in product(names, cut, product(*map(dict.fromkeys, options.values())))
        ]

    cascades = specs("cascade", depths=_CASCADE_DEPTHS, best=(2 * k, max(k, 2), n), prior=_CASCADE_PRIORS)
    adaptive = {"depths": (1,), "deepest": dear_depth(n, k)}
    ours = [
        Family("pointwise", SINGLES, ["pointwise"], sizes=(1,)),
        Family(BASELINE, SINGLES, specs("pointwise", prior=_PRIORS), sizes=(1,)),
        Family("cascade", SEVERAL, cascades, sizes=(1,)),
        Family("mixed", SEVERAL, specs("mixed", batch=(10, 50), **adaptive)),
        Family("setwise", SETS, specs("setwise"), sizes=(3,)),
        Family("listwise", SETS, specs("listwise"), sizes=(4,)),
        Family("realm", SETS, specs("realm"), sizes=(3,)),
        Family("bayes", PAIRS, specs("bayes", batch=(1, 10, 50), **adaptive)),
        Family("anchor", PAIRS, specs("anchor")),
        Family(PAPER, PAIRS, specs(*PAPER_ALGORITHMS), PAPER_ORACLES[::-1]),
    ]
    taken = [family.name for family in ours]
    return ours + [Family(spec + " as given" * (spec in taken), OWN, [spec]) for spec in case.algorithms]


def is_answered(case: Case, family: Family) -> bool:
    if family.kind in (PAIRS, OWN):  # the case has checked these
        return True
    try:
        judge = case.setting(family.specs[0]).judge
    except InputError:  # real answers that lack its prompts
        return False
    judge.attach(state := JudgeState(log=Log()), case.n, [])
    return offers_more_than_pairs(judge, case.n) and not any(state.lacks >> size & 1 for size in family.sizes)
