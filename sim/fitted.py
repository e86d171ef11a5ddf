"""A fit as the simulator's judge: the synthetic model, and what else the fit knows about the real judge."""

from dataclasses import dataclass, replace
from typing import Any

from ..algorithms.registry import ALGORITHMS, Configured, resolve_algorithm
from ..oracles.judges import Judge, SyntheticJudge
from ..oracles.state import Duel
from ..specs import split_spec

_TO_SIGNS = 2.0**100  # saturation and scale at which every margin is 1 or -1


@dataclass(frozen=True)
class FittedJudge(SyntheticJudge):
    has_margins: bool = True
    trust: float | None = None
    # Where the fit had to assume how well the judge sees relevance: the worst and the best that its data allow.
    extremes: tuple["FittedJudge", ...] = ()

    def attach(self, duel: Duel, errors: list[BaseException]) -> object:
        signs_only = duel.reveals_margins and not self.has_margins
        judge = replace(self, saturation=_TO_SIGNS, scale=_TO_SIGNS) if signs_only else self
        return SyntheticJudge.attach(judge, duel, errors)


class _Trusting(Configured):
    """Its spec stays as the user typed it, so the trust travels to other processes beside it."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _trusting, (resolve_algorithm(self.spec, self.as_published), self.options["trust"])


def _trusting(algorithm: Configured, trust: float) -> Configured:
    return replace(_Trusting(**vars(algorithm)), options={**algorithm.options, "trust": trust})


def fitted_trust(algorithm: Configured, judge: Judge) -> float | None:
    """The trust that a fit measured, for a built-in algorithm that takes one and was given none."""
    takes = algorithm.name in ALGORITHMS and "trust" in algorithm.options
    unset = takes and "trust" not in split_spec(algorithm.spec)[1]
    return judge.trust if unset and isinstance(judge, FittedJudge) else None


def suited_to(algorithm: Configured, judge: Judge) -> Configured:
    trust = fitted_trust(algorithm, judge)
    return algorithm if trust is None else _trusting(algorithm, trust)
