"""Designed samples: which prompts to put to a judge in order to measure it."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...support.errors import InputError
from ...support.limits import MAX_N, MAX_REPEATS
from ...support.specs import Option, known, parse_options, split_spec
from ..prompt import LETTERS

Call = tuple[tuple[int, ...], int]  # the candidates in the order shown, and a replicate number
Unit = list[Call]  # asked whole or not at all


def _cliques(n: int, random: np.random.Generator, size: int = 2, times: int = 1) -> Iterator[Unit]:
    return (_every_order(subset, times) for subset in _subsets(n, size, random))


def _all_pairs(n: int, random: np.random.Generator, top: int) -> Iterator[Unit]:
    if n > 1:
        yield _every_order(range(min(n, top)))


def _singles(n: int, random: np.random.Generator) -> Iterator[Unit]:
    return ([((candidate,), 0)] for candidate in random.permutation(n).tolist())


def _sets(n: int, random: np.random.Generator, size: int) -> Iterator[Unit]:
    """Each set in every rotation of a random order, so that each of its candidates has each position once."""
    for subset in _subsets(n, size, random):
        shown = tuple(random.permutation(subset).tolist())
        yield [(shown[start:] + shown[:start], 0) for start in range(size)]


DESIGNS: dict[str, tuple[Callable[..., Iterator[Unit]], Mapping[str, Option]]] = {
    "pairs": (_cliques, {}),
    "triples": (partial(_cliques, size=3), {}),
    "repeats": (_cliques, {"times": Option(3, 2, MAX_REPEATS)}),
    "all-pairs": (_all_pairs, {"top": Option(12, 2, min(MAX_N, 1000))}),
    "singles": (_singles, {}),
    "sets": (_sets, {"size": Option(3, 3, LETTERS)}),
}


def draw_sample(sizes: Sequence[int], designs: Sequence[str], calls: int, seed: int) -> list[tuple[int, Call]]:
    """At most `calls` distinct (list number, call), shuffled. Designs share the calls, and lists take turns.

    With one design, a larger sample holds the smaller one, so a store pays only for the difference.
    """
    if not designs:
        raise InputError(f"name a design: {', '.join(DESIGNS)}")
    chosen: dict[tuple[int, Call], None] = {}
    for position, spec in enumerate(designs):
        name, given = split_spec(spec)
        design, declared = DESIGNS[known("design", name, DESIGNS)]
        options = parse_options(name, given, declared)
        limit = len(chosen) + (calls - len(chosen)) // (len(designs) - position)
        random = np.random.default_rng([seed, position])
        units = {int(each): design(sizes[each], random, **options) for each in random.permutation(len(sizes))}
        taken = 0
        for number, unit in _in_turns(units):
            new = [(number, call) for call in unit if (number, call) not in chosen]
            if len(chosen) + len(new) > limit:
                if not taken:
                    raise InputError(
                        f"the design {spec} needs {len(new):,} calls at least, and has {limit - len(chosen):,}"
                    )
                break
            chosen.update(dict.fromkeys(new))
            taken += 1
        if not taken:
            raise InputError(f"no list has enough candidates for the design {spec}")
    sample = list(chosen)
    return [sample[at] for at in np.random.default_rng(seed).permutation(len(sample))]


def _in_turns(units: dict[int, Iterator[Unit]]) -> Iterator[tuple[int, Unit]]:
    while units:
        for number in list(units):
            if unit := next(units[number], None):
                yield number, unit
            else:
                del units[number]


def _subsets(n: int, size: int, random: np.random.Generator) -> Iterator[tuple[int, ...]]:
    """Every subset of this size once, in random order, without listing them all first."""
    seen: set[tuple[int, ...]] = set()
    while len(seen) < math.comb(n, size):
        if (subset := tuple(sorted(random.choice(n, size, replace=False).tolist()))) not in seen:
            seen.add(subset)
            yield subset


def _every_order(candidates: Any, times: int = 1) -> Unit:
    return [(pair, replicate) for pair in itertools.permutations(candidates, 2) for replicate in range(times)]
