"""Which parameters a sample of prompts cannot tell apart, and what would."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .design import Design
from .estimate import traits_of
from .fit import Unidentified

_GIVE_WORLD = "give the run and its qrels (--run and --qrels, or world=)"
_BOTH_ORDERS = "record triples of candidates, each pair in both orders: duelrank record --design triples"
_REPEATS = "ask prompts again: duelrank record --design repeats; or, for a greedy judge, give --fixed temperature=0"
_WHOLE_LISTS = "record prompts from the whole of the run's lists: duelrank record --design triples"

_FEW_IRRELEVANT = 0.05  # of a sample's candidates: the slope is then that between the relevant grades
_FEW_LOOPS = 13  # a judge of nothing but cycles contradicts itself in one triangle of four, so in 13 almost surely
_FEW_QUERIES = 5  # with more, strengths average out of the first position's lead


@dataclass
class Identification:
    held: dict[str, float]  # not fitted: fixed by the user, or by convention
    unidentified: list[Unidentified] = field(default_factory=list)
    open_splits: list[str] = field(default_factory=list)
    unbounded: list[str] = field(default_factory=list)  # with no interval

    def hold(self, name: str, unbounded: bool = False) -> bool:
        """Hold a parameter at 0. False if it is held already."""
        free = name not in self.held
        self.held.setdefault(name, 0.0)
        self.unbounded += [name] * (free and unbounded)
        return free

    def report(self, parameters: list[str], reason: str, remedy: str) -> None:
        self.unidentified.append(Unidentified(parameters, reason, remedy))


def identify(design: Design, fixed: Mapping[str, float]) -> Identification:
    found = Identification(dict(fixed))
    _trends(design, found)
    _irrelevant(design, found)
    _noise(design, found)
    if design.queries == 1 and found.hold("query_bias", unbounded=True):
        reason = "one query cannot tell bias from query_bias: bias is this query's, and query_bias is taken as 0"
        found.report(["query_bias"], reason, "record more queries: duelrank record --queries 20")
    _loops(design, found)
    if not design.has_margins:
        found.hold("saturation", unbounded=True)
        scaled = any(value for name, value in fixed.items() if name not in ("weak_bias", "saturation"))
        unit = "that the fixed parameters set" if scaled else "of a margin's random spread"
        reason = f"verdicts have no scale, so only ratios are measured; all are in the unit {unit}"
        found.report(["scale", "saturation"], reason, "record a judge that gives margins (logits or log probabilities)")
    return found


def _trends(design: Design, found: Identification) -> None:
    """The terms of a margin's mean. One that the earlier ones can stand in for, on these prompts, is held at 0."""
    traits = traits_of(design)[:, :3]
    gaps = traits[design.prompts["first"]] - traits[design.prompts["second"]]
    columns = {"bias": np.ones(len(gaps)), **dict(zip(("signal", "lexical", "unranked"), gaps.T, strict=True))}
    fitted: list[str] = []
    for name in [name for name in columns if name not in found.held]:
        basis = np.column_stack([0 * columns[name], *(columns[other] for other in fitted)])
        weights = np.linalg.lstsq(basis, columns[name])[0]
        if not np.allclose(basis @ weights, columns[name]):
            fitted.append(name)
            continue
        found.hold(name, unbounded=name == "lexical")
        twins = [other for other, weight in zip(fitted, weights[1:], strict=True) if abs(weight) > 1e-8]
        if twins:
            found.unbounded += twins
            named = [*twins, *[name] * (name != "unranked"), *["trust"] * ("signal" in twins)]
            term = {"signal": "grade", "lexical": "first-stage rank", "unranked": "being in the run"}[name]
            reason = f"in these prompts a gap in {term} acts just as {' and '.join(twins)} would, and is taken for that"
            found.report(named, reason, _BOTH_ORDERS)
        if name == "signal":
            reason = "without grades that differ within a prompt, only the total spread of strengths is measured"
            reason = "the effect of a grade is not measured" if twins else reason
            if "misread" not in found.held:
                found.open_splits.append("relevance")
                reason += ": half of the strengths' variance is assumed to be relevance"
            graded = design.candidates["relevance"].notna().to_numpy().any()
            found.report(["signal", "misread", "trust"], reason, _WHOLE_LISTS if graded else _GIVE_WORLD)
        elif name == "lexical" and not twins:
            found.report(["lexical"], "without first-stage ranks, lexical is taken as 0", _GIVE_WORLD)


def _irrelevant(design: Design, found: Identification) -> None:
    """Most of what a reranker does is to tell relevant from irrelevant, which other steps in grade do not show."""
    grades = design.candidates["relevance"].dropna().to_numpy()
    if "signal" in found.held or np.mean(grades == 0) >= min(_FEW_IRRELEVANT, design.irrelevant_in_world / 4):
        return
    found.open_splits.append("irrelevant")
    reason = (
        f"{np.count_nonzero(grades == 0):,} of the {len(grades):,} graded candidates are irrelevant, so the data do "
        "not show how well the judge tells relevant from irrelevant: it is assumed to do so at least as well as it "
        "tells the other grades apart, and so that half of the strengths' variance is relevance"
    )
    found.report(["signal", "trust"], reason, _WHOLE_LISTS)


def _noise(design: Design, found: Identification) -> None:
    """One order measures the sum of the three variances, both orders split it in two, and repeats give the third."""
    free = [name for name in ("cycles", "order_noise") if name not in found.held]
    if not design.reversed_pairs and len(free) == 2:
        found.open_splits.append("order")
        reason = "no pair was asked in both orders, so cycles and order_noise are confounded: they are taken as equal"
        found.report(free, reason, _BOTH_ORDERS)
    if design.changed_prompts or not (design.repeated_prompts or len(free) > bool(design.reversed_pairs)):
        return
    splits = len(free) == 2 or bool(design.repeated_prompts)
    if not found.hold("temperature", unbounded=not splits) or (design.repeated_prompts and design.has_margins):
        return
    found.open_splits += ["fresh"] * splits
    if not design.repeated_prompts:
        reason = "no prompt was repeated, so fresh noise is confounded with frozen: the judge is taken as frozen"
        found.report(["temperature", *free], reason, _REPEATS)


def _loops(design: Design, found: Identification) -> None:
    """Strengths can give each pair of a chain or a tree any margin, so only loops of pairs show a pair's own terms."""
    size, pairs = len(design.candidates), len(design.prompts) - design.reversed_pairs
    shown = sparse.csr_array((design.prompts["mean"], design.prompts[["first", "second"]].to_numpy().T), (size, size))
    asked = sparse.csr_array((np.ones(shown.nnz), shown.indices, shown.indptr), (size, size))
    loops = pairs - size + connected_components(asked, directed=False)[0]
    consistent = connected_components((shown - shown.T) > 0, connection="strong")[0] == size
    # Verdicts that fit one order show a judge without cycles only where many loops could have closed.
    if "misread" in found.held or (loops and (design.has_margins or not consistent or loops >= max(size, _FEW_LOOPS))):
        return
    own = ["cycles", *["saturation"] * design.has_margins]
    apart = size == 2 * pairs and bool(design.reversed_pairs) and "order_noise" not in found.held
    if not design.reversed_pairs:
        own += ["order_noise", "item_bias", "weak_bias", "query_bias", *["bias"] * (design.queries < _FEW_QUERIES)]
        own += ["temperature"] * (not design.repeated_prompts)
    elif apart:  # no candidate is in two pairs
        own += ["item_bias"]
    split = {"cycles", *["order_noise"] * ("order" in found.open_splits)}
    if not (held := [name for name in own if found.hold(name, unbounded=name not in split)]):
        return
    found.open_splits += ["loops"] * ("cycles" in held)
    lack = f"the pairs asked form only {loops:,} loop{'s' * (loops > 1)}, and no verdicts go round one"
    reason = (
        f"{lack if loops else 'the pairs asked form no loop'}, so what belongs to a pair cannot be told from its "
        f"candidates' strengths, which are given all of it: {', '.join(held)} {'are' if held[1:] else 'is'} taken as 0"
    )
    found.report(["misread", *held, *["order_noise"] * apart, "trust"], reason, _BOTH_ORDERS)
