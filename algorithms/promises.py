"""What each algorithm does and promises, for `help(rank)` and the reference.

It stands apart from the registry because kernels import that, and would be compiled again for a change of wording.
"""

import textwrap

EXACT, SHORTLIST, ESTIMATE, NOTHING = "Exact", "Shortlist", "Estimate", "Nothing"

PREFACE = "Each can be stopped at any budget. With a judge that is always right, and no budget, it promises:"
MEANINGS = {
    EXACT: "the best k, in order.",
    SHORTLIST: "k of those that it considers, in order, each as good as the same place of the first k once sorted.",
    ESTIMATE: "no exact order. It stops after a set amount of work, or goes by ratings.",
    NOTHING: "only the order that it was given.",
}

PROMISES = {
    "auto": (EXACT, "The default: `mixed` if the judge answers more than pairs, and otherwise `bayes`."),
    "mixed": (EXACT, "Asks about the single candidates, pairs or sets that most improve expected NDCG@k per token."),
    "bayes": (EXACT, "The same with pairs alone. Both weigh a noisy judge against the first stage."),
    "bubble": (EXACT, "k passes of bubble sort, from the bottom."),
    "heap": (EXACT, "Heapsort, stopped after k."),
    "quick": (EXACT, "Quicksort of only the parts that reach into the top k."),
    "tournament": (EXACT, "One knockout of all, in which each winner's path is then replayed."),
    "mohajer": (EXACT, "Knockouts in k groups, and a heap of their champions."),
    "mohajer-bubble": (EXACT, "`mohajer`, and then `bubble` over its first 2k."),
    "all-pairs": (EXACT, "Counts wins over every pair."),
    "pointwise": (EXACT, "Orders them by a score for each candidate alone. The judge must give such scores."),
    "setwise": (EXACT, "Heapsort that shows a parent with its children. The judge must answer sets."),
    "pac": (SHORTLIST, "Selects k of the first k x m by comparing them with a few anchors, and sorts those."),
    "anchor": (ESTIMATE, "Compares everyone with one candidate, and orders them by the answers."),
    "swiss": (ESTIMATE, "A Swiss tournament, ordered by PageRank."),
    "trueskill": (ESTIMATE, "TrueSkill ratings. The two least sure of their side of rank k meet."),
    "random-pairs": (ESTIMATE, "Random pairs, and a Bradley-Terry fit."),
    "cascade": (ESTIMATE, "`pointwise`, and then the best few against the best one."),
    "listwise": (ESTIMATE, "Sorts a window that slides from the bottom to the top. The judge must answer sets."),
    "realm": (ESTIMATE, "Two at a time meet a pivot, and the better rated survive. The judge must answer sets."),
    "first-stage": (NOTHING, "Asks nothing."),
}


def as_text() -> str:
    """A section of a docstring."""

    def wrapped(text: str, indent: int) -> str:
        return textwrap.fill(text, 116, initial_indent=" " * indent, subsequent_indent=" " * (indent + 4))

    lines = ["Algorithms:", wrapped(PREFACE, 4)]
    for promise, meaning in MEANINGS.items():
        lines += ["", wrapped(f"{promise}: {meaning}", 4)]
        lines += [wrapped(f"{name}: {does}", 8) for name, (own, does) in PROMISES.items() if own == promise]
    return "\n".join(lines)
