"""Asking one pair of each trial again and again, through the same oracle code that the rankers use."""

from dataclasses import dataclass, replace

import numpy as np

from ....algorithms.duel import Duel, Run
from ....algorithms.registry import Algorithm, Configured
from ....native.buffers import Floats
from ....native.kernels import address_of, kernel
from ....native.structs import Struct, struct
from ....oracles.judges.judge import Judge
from ....sim.engine import run_settings
from ....support.errors import InputError
from ...framework.study import Case


@struct
class _Probe(Struct):
    run: Run
    batches: int
    repeats: int
    means: Floats  # [trial, batch, direction]


@kernel
def _probe(duel: Duel, probe: _Probe) -> None:
    one, other = int(duel.random() * duel.n), int(duel.random() * (duel.n - 1))
    early, late = min(one, other), max(one, other + (other >= one))
    means = probe.means[2 * probe.run.trial * probe.batches :]
    for batch in range(probe.batches):
        forward = backward = 0.0
        for _ in range(probe.repeats):
            if duel.hears_margins:
                forward += duel.ask(early, late)
                backward += duel.ask(late, early)
            else:
                forward += duel.beats(early, late)
                backward += duel.beats(late, early)
        means[2 * batch], means[2 * batch + 1] = forward / probe.repeats, backward / probe.repeats


# Nothing is remembered, so each question is answered as it would be the first time.
_ALGORITHM = Algorithm(_probe, _Probe, needs_memory=False, reads_margins=True)


class _Prober(Configured):
    def attach(self, run: Run, errors: list[BaseException]) -> tuple[int, Struct]:
        return address_of(_probe), _Probe(run=run, **self.options)


@dataclass(frozen=True)
class Answers:
    """Of one random pair in each trial. One seed gives every judge and oracle the same pairs."""

    groups: np.ndarray  # each pair's query on a collection, else its trial
    forward: np.ndarray  # [pair, batch]: how often the earlier candidate beat the later; under `margin`, by how much
    backward: np.ndarray  # the same for the question the other way round


def ask_pairs(
    case: Case, judge: Judge, oracle: str, pairs: int, batches: int, repeats: int, as_published: bool = False
) -> Answers:
    """Each batch puts each of the two questions `repeats` times, in turn."""
    means = np.full((pairs, batches, 2), np.nan)
    options = {"batches": batches, "repeats": repeats, "means": means}
    probe = _Prober("probe", "probe", _ALGORITHM, options, case.n, as_published)
    setting = case.setting(probe, oracle, judge=judge, k=1, budgets=None, trials=pairs)
    list(run_settings([replace(setting, trials=pairs)], case.engine.threads, show=False))  # here, where `means` is
    asked = np.flatnonzero(~np.isnan(means[:, 0, 0]))
    if len(asked) < 2:
        raise InputError("reciprocity needs lists of at least 2 candidates")
    return Answers(asked % (case.world.query_count or pairs), means[asked, :, 0], means[asked, :, 1])
