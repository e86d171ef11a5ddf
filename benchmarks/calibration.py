"""Fitting a judge, compilation and intervals included, and plain Bradley-Terry beside choix."""

from collections.abc import Callable
from functools import partial
from typing import Any

import choix
import jax
import numpy as np
import pandas as pd
from scipy.special import expit

import duelrank
from duelrank.oracles.judges.presets import PRESETS, SHAPE
from tests.samples import SHAPED, synthetic_sample

from .timing import timed

JUDGE = PRESETS["like-flan-t5-large"].parameters
ABSENT = ("bias", "query_bias", "item_bias", "weak_bias", "cycles", "order_noise")


def _uncompiled(work: Callable[[], Any]) -> tuple[float, Any]:
    jax.clear_caches()
    return timed(work)


def fitting(calls: int, n: int, prompts: int, has_margins: bool, shaped: bool = False) -> dict[str, Any]:
    sample = synthetic_sample(
        JUDGE | (SHAPED if shaped else {}), -(-calls // prompts), n, prompts, has_margins=has_margins
    )
    seconds, _ = _uncompiled(partial(duelrank.calibrate, *sample, None if shaped else dict.fromkeys(SHAPE, 0)))
    case = f"calibrate {calls:,} {'margins' if has_margins else 'verdicts'}, {prompts} a query on {n} candidates"
    return {"case": case + ", with shape" * shaped, "seconds": seconds, "peer": None, "peer_seconds": None}


def bradley_terry(calls: int, n: int, peers: tuple[str, ...]) -> list[dict[str, Any]]:
    random = np.random.default_rng(0)
    strengths, first = random.normal(size=n), random.integers(n, size=calls)
    second = (first + random.integers(1, n, size=calls)) % n
    won = random.random(calls) < expit(strengths[first] - strengths[second])
    table = pd.DataFrame({"query_id": 0, "first": first, "second": second, "margin": 2 * won - 1})
    fixed = dict.fromkeys(ABSENT, 0) | {"temperature": 1}
    seconds, fit = _uncompiled(partial(duelrank.calibrate, table, fixed=fixed))
    ours = fit.strengths["strength"].to_numpy()[fit.strengths["doc_id"].astype(int).argsort()]
    outcomes = np.where(won, [first, second], [second, first]).T.tolist()
    precision = fit.uncertainty.values()["misread"] ** -2
    fits = {
        "ilsr_pairwise": lambda: choix.ilsr_pairwise(n, outcomes),
        "opt_pairwise": lambda: choix.opt_pairwise(n, outcomes, alpha=precision / 2),
        "ep_pairwise": lambda: choix.ep_pairwise(n, outcomes, alpha=precision)[0],
    }
    rows = []
    for peer in peers:
        peer_seconds, theirs = _uncompiled(fits[peer])
        note = f"strengths differ by at most {np.abs(ours - theirs).max():.4f}; ours also fits their spread"
        case = f"Bradley-Terry, {calls:,} verdicts on {n} candidates"
        rows.append(
            {"case": case, "seconds": seconds, "peer": f"choix.{peer}", "peer_seconds": peer_seconds, "note": note}
        )
    return rows


def run(quick: bool) -> list[dict[str, Any]]:
    if quick:
        return [fitting(10_000, 12, 132, True), *bradley_terry(10_000, 30, ("ilsr_pairwise",))]
    shapes = [(100_000, 12, 132), (1_000_000, 12, 132), (100_000, 100, 232)]
    rows = [fitting(*shape, has_margins) for has_margins in (True, False) for shape in shapes]
    rows += [fitting(*shapes[0], True, shaped=True)]
    rows += bradley_terry(100_000, 100, ("ilsr_pairwise",))
    return rows + bradley_terry(5_000, 50, ("opt_pairwise", "ep_pairwise"))
