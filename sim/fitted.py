"""A fit as the simulator's judge: the synthetic model, and what else the fit knows about the real judge."""

from dataclasses import dataclass, replace

from ..algorithms.registry import ALGORITHMS, Configured
from ..oracles.judges.judge import Judge, JudgeState
from ..oracles.judges.presets import SyntheticJudge
from ..support.specs import split_spec

_TO_SIGNS = 2.0**100  # saturation and scale at which every margin is 1 or -1


@dataclass(frozen=True)
class FittedJudge(SyntheticJudge):
    has_margins: bool = True
    trust: float | None = None
    # Where the fit had to assume how well the judge sees relevance: the worst and the best that its data allow.
    extremes: tuple["FittedJudge", ...] = ()

    def attach(self, judge: JudgeState, n: int, errors: list[BaseException]) -> None:
        voiced = self if self.has_margins else replace(self, saturation=_TO_SIGNS, scale=_TO_SIGNS, single_scale=1.0)
        SyntheticJudge.attach(voiced, judge, n, errors)


def fitted_trust(algorithm: Configured, judge: Judge) -> float | None:
    """The trust that a fit measured, for a built-in algorithm that takes one and was given none."""
    takes = algorithm.name in ALGORITHMS and "trust" in algorithm.options
    unset = takes and "trust" not in split_spec(algorithm.spec)[1]
    return judge.trust if unset and isinstance(judge, FittedJudge) else None


def suited_to(algorithm: Configured, judge: Judge) -> Configured:
    trust = fitted_trust(algorithm, judge)
    return algorithm if trust is None else replace(algorithm, options={**algorithm.options, "trust": trust})
