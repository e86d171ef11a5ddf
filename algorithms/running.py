"""Setting one algorithm, oracle and judge up to run, and running them."""

import ctypes

import numpy as np

from ..native.allocation import padded, serve_requests
from ..native.kernels import Stop, address_of, attempt, inline, kernel, run
from ..native.streams import ALGORITHM, stream
from ..native.structs import Struct
from ..oracles.asking import WIN, ask_any_way
from ..oracles.first_stage import rank_prior
from ..oracles.judges.judge import Judge
from ..oracles.ledger import is_spent, rounds
from ..oracles.memory import prepare_memory
from ..oracles.oracle import (
    BIDIRECTIONAL,
    CANCELLED,
    MARGIN,
    ONE_WAY,
    ONLY_PAIRS,
    ORACLES,
    TOO_MANY_CALLS,
    begin_run,
)
from ..oracles.prompt import Lengths
from ..support.errors import DuelrankError, InputError
from ..support.limits import MAX_REMEMBERED_CALLS
from .duel import Quirks, Run, result
from .plan import Plan
from .posterior import FIRST_STAGE_TREND, Posterior
from .standing import clear_standing, prepare_standing


@inline
def play(job: Run) -> None:
    """Run the algorithm until it is done or out of budget. Anything else that stops it goes on unwinding."""
    clear_standing(job.standing, job.oracle.verdicts)
    job.key, job.draws, job.oracle.judge.n = stream(job.seed, job.trial, ALGORITHM), 0, job.duel.n
    begin_run(job.oracle, job.seed, job.trial)
    finished = job.duel.n < 2 or attempt(job.algorithm, (job.duel, job.state))
    if not finished and (job.oracle.halted or not is_spent(job.oracle.ledger)):
        raise Stop


@kernel
def complete_order(job: Run) -> None:
    result(job, job.total)


@kernel
def play_and_order(job: Run) -> None:
    play(job)
    complete_order(job)


class Runner:
    """Owns the memory of one run at a time, on one thread. Running again reuses it."""

    def __init__(self, plan: Plan, judge: Judge, n: int, keep_log: bool = False) -> None:
        self.algorithm, self.errors = plan.algorithm, list[BaseException]()
        self.job = job = Run(total=n, seed=plan.seed)
        self.duel, self.oracle, self.ledger = job.duel, job.oracle, job.oracle.ledger
        traits, published = plan.algorithm.algorithm, plan.algorithm.as_published
        kind, reranked = ORACLES.index(plan.oracle_for(judge)), plan.algorithm.reranked(n)
        remembers = traits.needs_memory and (kind == BIDIRECTIONAL if published else judge.frozen)
        hears_margins = kind == MARGIN and traits.reads_margins
        self._may_inline = not (hears_margins or traits.reads_log or keep_log)

        self.duel.set(n=reranked, k=min(plan.k, reranked), rank_prior=rank_prior(np.arange(1, n + 1)))
        self.duel.pair_calls = self.oracle.pair_calls = 2 if kind == BIDIRECTIONAL else 1
        self.duel.set(hears_margins=hears_margins, sets_order=kind in (ONE_WAY, MARGIN), remembers=remembers)
        self.duel.quirks.set(**dict.fromkeys(Quirks.numba_type.fields, published))
        self.oracle.set(kind=kind, reveals_margins=hears_margins, ask_any_way=address_of(ask_any_way))
        self.oracle.set(sorts_pairs=kind == BIDIRECTIONAL and not published, tie_bar=WIN - 1 if published else -WIN)
        self.oracle.judge.set(log=self.oracle.log)
        self.oracle.log.keeps = remembers or traits.reads_log or keep_log
        self.oracle.verdicts.set(
            keeps=traits.needs_memory and not published, overrides=kind == BIDIRECTIONAL and not remembers
        )
        self.ledger.set(overruns=published, in_tokens=plan.unit == "tokens", budgets=plan.budget_limits)
        self.ledger.set(most_rounds=plan.max_rounds or 0, **vars(Lengths(padded(n, np.int32))))
        prepare_memory(self.oracle.memory, n, remembers)
        prepare_standing(job.standing, n)
        self._blocks = serve_requests(self.oracle.allocator, self.errors)

        job.algorithm, self.state = plan.algorithm.attach(job, self.errors)
        job.set(state=ctypes.addressof(self.state), scorer=address_of(traits.scorer) if traits.scorer else 0)
        self._n = n
        self.use(judge)

    def use(self, judge: Judge) -> None:
        """Swap in a judge that is as frozen or fresh as the last."""
        self._judge = judge.attach(self.oracle.judge, self._n, self.errors)
        self.oracle.judge.inlined &= self._may_inline
        self.duel.batches = self.oracle.judge.batches

    def release_judge(self) -> None:
        self._judge = self.oracle.judge.held["model"] = None

    @property
    def rounds(self) -> int:
        return rounds.py_func(self.ledger)  # pyright: ignore[reportFunctionMemberAccess]

    def order(self, count: int) -> np.ndarray:
        """The start of the result that was last worked out."""
        return self.job.standing.held["result"][:count].copy()

    def scores(self) -> np.ndarray:
        """Those of the reranked candidates, or none from an algorithm that keeps none."""
        standing = self.job.standing
        return standing.held["score"][: self.duel.n * standing.scored].copy()

    def posterior(self) -> Posterior | None:
        """After `complete_order`, from an algorithm that keeps one."""
        standing, n, total = self.job.standing, self.duel.n, self.job.total
        if not self.algorithm.algorithm.keeps_posterior:
            return None
        if not standing.scored:  # there was nothing to ask
            prior = FIRST_STAGE_TREND * self.duel.held["rank_prior"][:n]
            return Posterior(prior, np.ones(n), total, prior)
        return Posterior(self.scores(), standing.held["spread"][:n].copy(), total, self.state.read("first_stage", n))

    def cancel(self) -> None:
        """From another thread. The kernel may overwrite the limit, so repeat until it has stopped."""
        self.oracle.set(halted=CANCELLED, clear_until=0, straight_until=0)

    def run(self, function: object, argument: Struct) -> None:
        """Call a kernel that plays, and raise whatever stopped it."""
        if not run(function, argument):
            raise self.errors.pop() if self.errors else failure(self.job, self.algorithm.spec)


def failure(job: Run, spec: str) -> BaseException:
    """Why a kernel stopped, if no Python function raised."""
    halted = job.oracle.halted
    if halted == TOO_MANY_CALLS:
        return InputError(f"one run passed the limit of {MAX_REMEMBERED_CALLS:,} remembered calls: set a budget")
    if halted == ONLY_PAIRS:
        return InputError(f"{spec} shows one candidate or several at a time, but this judge answers only pairs")
    if halted == CANCELLED:
        return DuelrankError(f"the run of {spec} was cancelled")
    return RuntimeError(
        f"a kernel failed while running {spec}. This is a bug in duelrank: DUELRANK_CHECKED=1 may show where"
    )
