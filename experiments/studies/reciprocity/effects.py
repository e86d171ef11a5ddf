"""Statistics of a real judge's answers, with errors clustered by query: bias by query and by item, and drift.

They read `pairs`, a row for each pair asked in both orders: query, a, b, `forward` (the margin with a shown first),
`backward`, and perhaps time. The mean of the two is the pair's lean: the preference cancels, and position bias is left.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.linalg import lsqr

from ....sim.stats import Estimate, estimate, ratio

NO_ESTIMATE = Estimate(np.nan, np.nan, degrees=-1)  # from no queries

_MOST_CANDIDATES = 150  # of one query in the item test, which costs their cube
_KNOTS = 6
_RANKER_LEVEL = 0.01


def query_correlation(pairs: pd.DataFrame, has_margins: bool) -> Estimate:
    """Of the leans of two pairs of one query that share no candidate. It is 0 if all queries have one bias.

    Pairs that share a candidate lean alike under bias by item, so a test of the queries' rates would find too much.
    So it would where queries differ in how close their candidates are, since close pairs flip more. Margins are
    corrected for that. Of verdicts only the flips are read, whose side does not depend on closeness.
    """
    if not has_margins:
        pairs = pairs.loc[pairs["forward"] * pairs["backward"] > 0]
    if len(pairs["query"].unique()) < 2:
        return NO_ESTIMATE
    lean = unexplained_lean(pairs, True) if has_margins else np.sign(pairs["forward"].to_numpy())
    query = np.unique(pairs["query"], return_inverse=True)[1]
    count = _disjoint_products(pairs, query, np.ones(len(pairs)))
    if (used := count > 0).sum() < 2:
        return NO_ESTIMATE
    # A weight grows as the query's candidates do. By its pairs, a few large queries would make the interval too narrow.
    weights = count[used] ** 0.25
    usual = estimate((np.bincount(query, lean) / np.bincount(query))[used], weights)
    centred = _without_rounding(lean - usual.mean, lean)
    if not centred.any():
        return Estimate(0.0, 0.0, usual.degrees)
    # Centring on an estimate takes that estimate's variance from each product.
    covariances = _disjoint_products(pairs, query, centred)[used] / count[used] + usual.se**2
    variances = (np.bincount(query, centred**2) / np.bincount(query))[used]
    return estimate(covariances / (np.average(variances, weights=weights) + usual.se**2 or 1), weights)


def _disjoint_products(pairs: pd.DataFrame, query: np.ndarray, values: np.ndarray) -> np.ndarray:
    """By query, the sum of the products of the values of any two pairs that share no candidate."""
    ends, owners = np.concatenate([pairs["a"], pairs["b"]]), np.tile(query, 2)
    at_ends = np.bincount(ends, np.tile(values, 2))[ends]
    sharing = np.bincount(owners, np.tile(values, 2) * at_ends) - np.bincount(query, values**2)
    return np.bincount(query, values) ** 2 - sharing


def slot_agreement(pairs: pd.DataFrame) -> Estimate:
    """How much more often two opponents order two candidates alike when both met them in the same slot.

    With one bias for all items, the candidate that does better when shown first also does better when shown second,
    and this is 0, however the judge's margins are squashed. A simpler test, whether some items flip more than others,
    fails under any bias, since items of middling strength have more close pairs.
    """
    queries = [_slot_agreement(rows) for _, rows in pairs.groupby("query")]
    excess, weight = np.array(queries).reshape(-1, 2).T
    # Weights grow as the cube of a query's size, and a few large queries would make the interval too narrow.
    return estimate(excess[weight > 0], np.cbrt(weight[weight > 0])) if weight.any() else NO_ESTIMATE


def _slot_agreement(pairs: pd.DataFrame) -> tuple[float, float]:
    busiest = pd.concat([pairs["a"], pairs["b"]]).value_counts().index[:_MOST_CANDIDATES]
    a, b = (busiest.get_indexer(pairs[end].to_numpy()) for end in "ab")
    kept = (a >= 0) & (b >= 0)
    margins = np.full((len(busiest),) * 2, np.nan)
    margins[a[kept], b[kept]] = pairs["forward"].to_numpy()[kept]
    margins[b[kept], a[kept]] = pairs["backward"].to_numpy()[kept]

    # [pair of candidates, opponent]: which of the two did better against it, or 0.
    one, other = np.triu_indices(len(busiest), 1)
    x, y = ((m[one] > m[other]).astype(np.int8) - (m[one] < m[other]) for m in (margins, -margins.T))
    (x_sum, x_count), (y_sum, y_count), (both_sum, both_count) = (
        (votes.sum(axis=1), np.abs(votes).sum(axis=1)) for votes in (x, y, x * y)
    )
    same, same_count = x_sum**2 - x_count + y_sum**2 - y_count, x_count * (x_count - 1) + y_count * (y_count - 1)
    across, across_count = x_sum * y_sum - both_sum, x_count * y_count - both_count  # of two different opponents
    weight = np.sqrt(np.minimum(same_count, across_count))
    excess = (same / np.maximum(same_count, 1) - across / np.maximum(across_count, 1)) / 2
    return (float(excess @ weight / weight.sum()), float(weight.sum())) if weight.any() else (0.0, 0.0)


def unexplained_lean(pairs: pd.DataFrame, has_margins: bool) -> np.ndarray:
    """Each pair's lean, less what its closeness explains: close pairs flip more, and rankers ask them last."""
    forward, backward = pairs["forward"].to_numpy(), pairs["backward"].to_numpy()
    lean, preference = (forward + backward) / 2, (forward - backward) / 2
    if not has_margins:  # a verdict does not say how close it was, so fit strengths
        places = np.tile(np.arange(len(pairs)), 2), np.concatenate([pairs["a"], pairs["b"]])
        design = coo_array((np.repeat([1.0, -1.0], len(pairs)), places)).tocsr()
        preference = design @ lsqr(design, preference, damp=0.5)[0]
    gap = np.abs(preference)
    basis = np.maximum(gap[:, None] - np.unique(np.quantile(gap, np.arange(_KNOTS) / _KNOTS)), 0)
    within = _less_query_mean(pairs["query"], np.column_stack([basis, lean]))
    return lean - basis @ np.linalg.lstsq(within[:, :-1], within[:, -1])[0]


def asked_by_a_ranker(pairs: pd.DataFrame) -> bool:
    """Whether a pair's time within its query goes with how often its candidates are asked about."""
    ends = pairs[["a", "b"]].to_numpy()
    busy = np.log(np.sort(np.bincount(ends.ravel())[ends], axis=1))  # the quieter of the two, and the busier
    progress = pairs.groupby("query")["time"].rank(pct=True).to_numpy()
    centred = _less_query_mean(pairs["query"], np.column_stack([progress, busy]))
    when, *others = (_without_rounding(column, busy) for column in centred.T)
    return any(ratio(pairs["query"], when * other, when**2).p_value < _RANKER_LEVEL for other in others)


def trend(query: Any, time: Any, values: Any) -> Estimate:
    """The change in a straight line through the values, from the first time to the last."""
    time, values = np.asarray(time, float), np.asarray(values, float)
    if not len(time) or not np.ptp(time):
        return NO_ESTIMATE
    time = (time - time.mean()) / np.ptp(time)
    return ratio(query, time * _without_rounding(values - values.mean(), values), time**2)


def neighbour_correlation(pairs: pd.DataFrame, lean: np.ndarray) -> Estimate:
    """Of the leans of two pairs of one query that follow each other in time and share no candidate."""
    centred = _without_rounding(_less_query_mean(pairs["query"], lean[:, None])[:, 0], lean)
    now: Any = pairs.assign(lean=centred, square=centred**2).sort_values(["query", "time"], kind="stable")
    by_query, before = now.groupby("query"), now.shift()
    variance = by_query["square"].transform("mean")
    usable = (now["query"] == before["query"]) & (by_query["time"].transform("nunique") > 1)
    for end in "ab":
        usable &= (now[end] != before["a"]) & (now[end] != before["b"])
    # Centring alone gives any two pairs a product of -variance / (count - 1).
    product = now["lean"] * before["lean"] + variance / (by_query["lean"].transform("size") - 1)
    return ratio(now["query"][usable], product[usable], variance[usable])


def _less_query_mean(query: Any, columns: np.ndarray) -> np.ndarray:
    return columns - pd.DataFrame(columns).groupby(np.asarray(query)).transform("mean").to_numpy()


def _without_rounding(deviations: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Rounding errors have patterns of their own, which a test would find in a judge that is exactly constant."""
    return np.where(np.abs(deviations) > 1e-9 * max(np.abs(values).max(), 1), deviations, 0.0)
