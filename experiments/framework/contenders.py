"""The rankers beyond the paper's, as the studies and `advise` enter them."""

from ...support.specs import with_options

CHEAP = ("anchor", "tournament")
DEAR = ("bayes", "swiss", "trueskill", "random-pairs")  # to simulate: they keep a score for every candidate


def dear_depth(n: int, k: int) -> int:
    """How deep the dear ones are tried. A user who wants more names the spec."""
    return min(n, max(200, 2 * k))


def newer_rankers(n: int, k: int) -> list[str]:
    depth = dear_depth(n, k)
    return [*(name if depth == n else with_options(name, depth=depth) for name in DEAR), *CHEAP]
