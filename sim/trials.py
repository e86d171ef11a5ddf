"""The trial loop: draw a query, run the algorithm once, and score its standing at each budget as the run passes it.

Scores go into integer sums, which add exactly in any order. So no result depends on threads or shards.
"""

import ctypes

import numpy as np

from ..algorithms.duel import Run, result
from ..algorithms.running import Runner, play
from ..algorithms.standing import still_holds, watch
from ..native.allocation import padded
from ..native.buffers import Ints, Longs
from ..native.hints import keep_apart
from ..native.kernels import Stop, address_of, inline, invoke, kernel
from ..native.streams import WORLD, stream
from ..native.structs import Part, Struct, struct
from ..oracles.ledger import is_spent, rounds
from .lengths import UsualLengths, draw_lengths, prepare_lengths
from .metrics import Query, discounts, ndcg, ndcg_if_sorted, top_k_hits
from .setting import Setting
from .worlds import HEAD

FIXED_POINT = 2.0**32
COUNTS = ("trials", "exact", "harmed", "calls", "tokens", "rounds")
FRACTIONS = ("ndcg", "ndcg_squared", "gain", "gain_squared", "recall", "ndcg_if_sorted")
SUMS = COUNTS + FRACTIONS
_WIDTH = len(SUMS)
_TALLIES_AT, _COSTS_AT, _FRACTIONS_AT = (SUMS.index(name) for name in ("trials", "calls", "ndcg"))
_ROUNDING = 1e-12


@struct
class Trials(Struct):
    run: Run
    query: Part[Query]
    usual: Part[UsualLengths]
    draw: int  # address of the world's kernel
    world: int  # address of its model
    query_count: int
    n: int
    k: int
    depth: int  # the most candidates that the algorithm reranks
    start: int
    stop: int

    scores_sorted: bool
    first_stage: Ints
    first_stage_ndcg: float

    groups: int
    sums: Longs  # [group, budget, sum], each as the step from the budget before: a finished run then costs nothing
    group_sums: Longs
    recorded: Longs  # this trial's values at the budget before


@inline
def _fixed(value: float) -> int:
    return np.int64(np.rint(value * FIXED_POINT))  # pyright: ignore[reportReturnType]


@kernel
def _record(job: Trials) -> None:
    run, query = job.run, job.query
    ledger, width = run.oracle.ledger, min(max(query.k, query.cutoff), query.n)
    _add(job, _COSTS_AT, (ledger.calls, ledger.tokens, rounds(ledger)))
    if run.scorer or not still_holds(run.standing, run.oracle.verdicts, width):
        _record_order(job, width)


@kernel
def _record_order(job: Trials, width: int) -> None:
    keep_apart()
    query, order = job.query, result(job.run, width)
    watch(job.run.standing, job.run.oracle.verdicts)
    score, hits = ndcg(query, order), top_k_hits(query, order)
    gain = score - job.first_stage_ndcg
    _add(job, _TALLIES_AT, (1, int(hits == query.k), int(gain < -_ROUNDING)))
    fractions = (
        _fixed(score),
        _fixed(score * score),
        _fixed(gain),
        _fixed(gain * gain),
        _fixed(hits / query.k if query.k else 1.0),
        _fixed(ndcg_if_sorted(query, order)) if job.scores_sorted else 0,
    )
    _add(job, _FRACTIONS_AT, fractions)


@inline
def _add(job: Trials, start: int, values: tuple[int, ...]) -> None:
    """This trial's values at the budget that it is passing, to the sums from `start` on."""
    steps, recorded = job.group_sums[job.run.oracle.ledger.passed * _WIDTH + start :], job.recorded[start:]
    for i, value in enumerate(values):
        steps[i] += value - recorded[i]
        recorded[i] = value


@kernel
def _run_trials(job: Trials) -> None:
    run, query = job.run, job.query
    duel, judge, ledger = run.duel, run.oracle.judge, run.oracle.ledger
    for trial in range(job.start, job.stop):
        if run.oracle.halted:
            raise Stop
        query.key = stream(run.seed, trial, WORLD)
        query.number = judge.query = trial % job.query_count if job.query_count else 0
        query.n, query.k = job.n, job.k
        draw_lengths(query, job.usual)
        invoke(job.draw, (query, job.world))
        run.trial, run.total, duel.n = trial, query.n, min(query.n, job.depth)
        duel.k, duel.first_stage_scores = min(query.k, duel.n), query.scores
        judge.relevance = query.relevance[: query.n]
        ledger.lengths, ledger.query_tokens = query.lengths, query.query_tokens

        job.first_stage_ndcg = ndcg(query, job.first_stage)
        job.group_sums = job.sums[trial % job.groups * len(ledger.budgets) * _WIDTH :]
        job.recorded[:_WIDTH] = 0
        play(run)
        if not is_spent(ledger):
            _record(job)


class Worker:
    """Runs ranges of one setting's trials on one thread, and keeps their sums."""

    def __init__(self, setting: Setting, keep_log: bool = False) -> None:
        n, shape = setting.n, (setting.groups, len(setting.budgets), _WIDTH)
        self.runner = Runner(setting, setting.judge, n, keep_log)
        self.sums = padded(int(np.prod(shape)), np.int64).reshape(shape)
        self._job = job = Trials(
            run=self.runner.job,
            query_count=setting.world.query_count,
            n=n,
            k=min(setting.k, n),
            depth=setting.algorithm.reranked(n),
            scores_sorted=setting.scores_sorted,
            first_stage=np.arange(n),
            groups=setting.groups,
            sums=self.sums,
            recorded=padded(_WIDTH, np.int64),
        )
        self.query, room = job.query, max(n, HEAD)
        self.query.set(n=n, cutoff=setting.cutoff, discount=discounts(setting.cutoff), best=padded(room, np.int32))
        self.query.set(relevance=padded(room, np.float64), gain=padded(room, np.float64))
        prepare_lengths(job.usual, n)
        job.draw, self._world = setting.world.sampler(self.query, self.runner.errors)
        job.world = ctypes.addressof(self._world)
        self.runner.ledger.set(on_budget=address_of(_record), observer=ctypes.addressof(job))
        address_of(_run_trials)

    def run(self, start: int, stop: int) -> None:
        self._job.set(start=start, stop=stop)
        self.runner.run(_run_trials, self._job)

    def cancel(self) -> None:
        self.runner.cancel()
