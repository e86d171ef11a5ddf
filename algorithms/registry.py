"""The algorithms by name, with their settings."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..native.kernels import address_of
from ..native.structs import Struct
from ..oracles.prompt import LETTERS
from ..support.limits import MAX_N, MAX_REPEATS
from ..support.specs import Option, join_spec, known, parse_options, split_spec
from .baselines import Anchor, all_pairs, anchor, first_stage, score_anchor
from .bayes.ranker import MOST, WORTH, Bayes, bayes, score_bayes
from .bayes.relevance import TRUST
from .duel import Run
from .listwise import Listwise, listwise
from .mohajer import Mohajer, mohajer, mohajer_bubble
from .pac import PLACEMENTS, Pac, pac
from .pointwise import Pointwise, cascade, pointwise, score_pointwise
from .ratings import Rated, random_pairs, score_random_pairs, score_trueskill, trueskill
from .realm import Realm, realm
from .setwise import Setwise, setwise
from .sorts import bubble, heapsort, quicksort
from .swiss import Swiss, score_swiss, swiss
from .tournament import tournament


@dataclass(frozen=True)
class Algorithm:
    kernel: Callable[..., None]
    state: Callable[..., Struct] | None = None  # the kernel's second argument, which holds its options
    options: Mapping[str, Option] = field(default_factory=dict)
    published: bool = True  # whether `as_published` means anything to it
    needs_memory: bool = True  # False if it never repeats a question and ranks by score
    reads_log: bool = False  # through `duel.heard`
    shows: tuple[int, ...] = (2,)  # how many candidates at a time, with 3 for any more
    adapts: bool = False  # it also shows other numbers, where the judge offers them
    reads_margins: bool = False  # and copes with position bias, so that `auto` need not toss a coin
    scorer: Callable[..., None] | None = None  # works out scores only when the standing is wanted
    keeps_posterior: bool = False

    @property
    def pairwise(self) -> bool:
        return self.shows == (2,) and not self.adapts


_RATED = {"questions": Option(5, 1, 1_000), "prior": Option(0.5, 0, 10)}
_REPEATS = {"repeats": Option(1, 1, MAX_REPEATS)}

_BELIEF = {
    "trust": Option(TRUST, 0, 1),
    "batch": Option(1, 1, 1_000),
    "worth": Option(WORTH, 1e-4, 1e6),
    "most": Option(MOST, 1, 1_000),
    "prior": Option(1.0, 0, 100),
    "bias": Option(0.5, 0, 100),
    "scores": Option(0.5, 0, 1),
}
_NEWER = functools.partial(Algorithm, published=False, reads_margins=True)
_BAYES = _NEWER(bayes, Bayes, _BELIEF, reads_log=True, scorer=score_bayes, keeps_posterior=True)

ALGORITHMS: dict[str, Algorithm] = {
    "bubble": Algorithm(bubble),
    "heap": Algorithm(heapsort),
    "quick": Algorithm(quicksort),
    "mohajer": Algorithm(mohajer, Mohajer, _REPEATS),
    "mohajer-bubble": Algorithm(mohajer_bubble, Mohajer, _REPEATS),
    "pac": Algorithm(
        pac,
        Pac,
        {"m": Option(3, 1, MAX_N), "anchors": Option(0, 0, 1_000), "placement": Option("spread", choices=PLACEMENTS)},
    ),
    "all-pairs": Algorithm(all_pairs, needs_memory=False),
    "first-stage": Algorithm(first_stage),
    "bayes": _BAYES,
    "mixed": replace(
        _BAYES,
        options=_BELIEF | {"batch": Option(10, 1, 1_000), "singles": Option(True), "sets": Option(True)},
        adapts=True,
    ),
    "swiss": Algorithm(
        swiss,
        Swiss,
        {"rounds": Option(10, 1, 1_000), "prior": Option(1.0, 0, 10), "damping": Option(0.99, 0, 1)},
        published=False,
        reads_margins=True,
        reads_log=True,
        scorer=score_swiss,
    ),
    "trueskill": Algorithm(trueskill, Rated, _RATED, published=False, reads_log=True, scorer=score_trueskill),
    "random-pairs": Algorithm(random_pairs, Rated, _RATED, published=False, reads_log=True, scorer=score_random_pairs),
    "anchor": Algorithm(
        anchor,
        Anchor,
        {"rank": Option(0, 0, MAX_N), "first": Option(False)},
        published=False,
        reads_log=True,
        reads_margins=True,
        scorer=score_anchor,
    ),
    "tournament": Algorithm(tournament, published=False),
    "pointwise": _NEWER(
        pointwise, Pointwise, {"prior": Option(0.0, 0, 100)}, needs_memory=False, shows=(1,), scorer=score_pointwise
    ),
    "cascade": _NEWER(
        cascade,
        Pointwise,
        {"best": Option(20, 2, MAX_N), "prior": Option(0.2, 0, 100)},
        needs_memory=False,
        shows=(1, 2),
        scorer=score_pointwise,
    ),
    "setwise": Algorithm(setwise, Setwise, {"children": Option(2, 2, LETTERS - 1)}, published=False, shows=(2, 3)),
    "listwise": _NEWER(
        listwise,
        Listwise,
        {"window": Option(4, 2, LETTERS), "step": Option(2, 1, LETTERS - 1), "passes": Option(0, 0, MAX_N)},
        shows=(3,),
    ),
    "realm": _NEWER(realm, Realm, {"temperature": Option(34.0, 1e-6, 1e6), "prior": Option(1.0, 0, 100)}, shows=(3,)),
}
PAIRWISE = tuple(name for name, algorithm in ALGORITHMS.items() if algorithm.pairwise)
PAPER_ALGORITHMS = ("bubble", "heap", "quick", "mohajer", "mohajer-bubble", "pac")
PAPER_ORACLES = ("bidirectional", "randomized")
AUTO, AUTO_BEYOND_PAIRS = "bayes", "mixed"


@dataclass(frozen=True)
class Configured:
    """An algorithm with its settings checked."""

    spec: str
    name: str
    algorithm: Algorithm
    options: Mapping[str, Any]
    depth: int
    as_published: bool
    auto: bool = field(default=False, kw_only=True)  # a judge that offers more than pairs gets another

    def __reduce__(self) -> tuple[Any, ...]:
        """Other processes look the kernel up for themselves, and so find it in their cache."""
        return _rebuilt, ({name: value for name, value in vars(self).items() if name != "algorithm"},)

    def beyond_pairs(self) -> "Configured":
        """What it means for a judge that offers more than pairs."""
        if not self.auto:
            return self
        return built_in(join_spec(AUTO_BEYOND_PAIRS, split_spec(self.spec)[1]))

    def reranked(self, n: int) -> int:
        """How many of n candidates it works on."""
        return min(n, self.depth)

    def attach(self, run: Run, errors: list[BaseException]) -> tuple[int, Struct]:
        """The address of its kernel, and that kernel's second argument."""
        choices = {key: option.choices for key, option in self.algorithm.options.items()}
        values = {key: choices[key].index(value) if choices[key] else value for key, value in self.options.items()}
        return address_of(self.algorithm.kernel), (self.algorithm.state or Struct)(**values)


def _rebuilt(values: dict[str, Any]) -> Configured:
    return Configured(algorithm=ALGORITHMS[values["name"]], **values)


@functools.lru_cache(maxsize=1024)
def built_in(spec: str, as_published: bool = False) -> Configured:
    name, given = split_spec(spec)
    if name == "auto":
        return replace(built_in(join_spec(AUTO, given), as_published), auto=True)
    return configure(name, ALGORITHMS[known("algorithm", name, [*ALGORITHMS, "auto"])], given, as_published)


def configure(name: str, algorithm: Algorithm, given: Mapping[str, Any], as_published: bool) -> Configured:
    common = {"depth": Option(MAX_N, 0, MAX_N), "as_published": Option(as_published)}
    options = parse_options(name, given, {**algorithm.options, **common})
    depth, as_published = options.pop("depth"), options.pop("as_published")
    return Configured(join_spec(name, given), name, algorithm, options, depth, as_published and algorithm.published)
