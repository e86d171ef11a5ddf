"""Part 5: what a real judge's recorded answers show."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array

from ....sim.stats import ALPHA, Estimate, ratio
from ....support.errors import InputError
from ...framework.rows import with_holm
from . import effects
from .effects import NO_ESTIMATE

ORDER, BY_QUERY, BY_ITEM = "order effect", "query-dependent bias", "item-dependent bias"
BEYOND_REPEATS = "flips beyond repeats"

_PROMPT = ["query", "first", "second"]
_ONE_SIDED = (BEYOND_REPEATS, BY_QUERY, BY_ITEM, "drift between neighbours")  # bias can only raise these


def describe_judgements(judgements: pd.DataFrame, ranks: pd.DataFrame | None = None) -> dict[str, pd.DataFrame]:
    """The tables of part 5. `ranks` is a run, which `flips` needs for its distances in first-stage rank."""
    has_margins = judgements.attrs.get("has_margins", True)
    calls, candidates = _numbered(judgements)
    prompts = calls.drop_duplicates(_PROMPT)  # as in a replay, a repeated prompt's first answer stands
    pairs = _in_both_orders(prompts)
    repeats = _repeats(calls, prompts)
    return {
        "rates": _rates(calls, prompts, pairs),
        "repeats": pd.DataFrame(
            [
                {"against": f"the {order} order"} | _share(repeats["query"], repeats[order])
                for order in ("same", "other")
            ]
        ),
        "queries": _by_query(pairs, candidates),
        "flips": _flips_by_distance(pairs, candidates, ranks),
        "effects": _effects(calls, prompts, pairs, repeats, has_margins),
    }


def _numbered(judgements: pd.DataFrame) -> tuple[pd.DataFrame, pd.MultiIndex]:
    """Calls in order of time, with a number for each query and for each of its candidates."""
    numbers = judgements.filter(["margin", "time"]).astype(float)
    query_ids, first, second = (judgements[name].astype(str).to_numpy() for name in ("query_id", "first", "second"))
    shown = pd.MultiIndex.from_arrays([np.tile(query_ids, 2), np.concatenate([first, second])])
    codes, candidates = shown.factorize(sort=True)
    first, second = codes.reshape(2, -1)
    calls = numbers.reset_index(drop=True).assign(query=pd.factorize(query_ids)[0], first=first, second=second)
    return calls.sort_values("time", kind="stable") if "time" in calls else calls, candidates  # pyright: ignore


def _in_both_orders(prompts: pd.DataFrame) -> pd.DataFrame:
    forward = prompts.loc[prompts["first"] < prompts["second"]].rename(columns={"first": "a", "second": "b"})
    backward = prompts.rename(columns={"first": "b", "second": "a"})
    pairs = forward.merge(backward, on=["query", "a", "b"]).rename(
        columns={"margin_x": "forward", "margin_y": "backward"}
    )
    if "time" in prompts:
        pairs["time"] = (pairs["time_x"] + pairs["time_y"]) / 2
    return pairs.assign(flipped=np.sign(pairs["forward"]) != -np.sign(pairs["backward"]))


def _repeats(calls: pd.DataFrame, prompts: pd.DataFrame) -> pd.DataFrame:
    """For each repeated prompt, how often its repeats contradict the first answer in the `same` and the `other` order.

    If order does not matter, the two are equal. Repeats are no random sample, so flips elsewhere are no match for them.
    Nor are the two first answers compared with each other, since their flip may be why the pair was asked again.
    """
    firsts = prompts[_PROMPT].assign(verdict=np.sign(prompts["margin"]))
    reverses = firsts.assign(first=firsts["second"], second=firsts["first"], verdict=-firsts["verdict"])
    later = calls.loc[calls.duplicated(_PROMPT)].merge(firsts).merge(reverses, on=_PROMPT, suffixes=("", "_other"))
    again = np.sign(later["margin"])
    differs = later[_PROMPT].assign(same=again != later["verdict"], other=again != later["verdict_other"])
    return differs.groupby(_PROMPT).mean().reset_index()


def _first_wins(pairs: pd.DataFrame) -> Any:
    """Each pair's share of calls won by the first shown, less one half."""
    return (np.sign(pairs["forward"]) + np.sign(pairs["backward"])) / 4


def _by_query(pairs: pd.DataFrame, candidates: pd.MultiIndex) -> pd.DataFrame:
    rows = pairs.assign(query_id=candidates.get_level_values(0)[pairs["a"].to_numpy()], first=0.5 + _first_wins(pairs))
    columns = {"pairs": ("first", "size"), "first_position": ("first", "mean"), "flip": ("flipped", "mean")}
    return rows.groupby("query_id").agg(**columns).reset_index()


def _share(query: Any, hits: Any, counts: Any = 1.0) -> dict[str, float]:
    counts = np.broadcast_to(counts, len(query))
    share, queries = ratio(query, hits, counts), len(np.unique(np.asarray(query)[counts > 0]))
    low, high = np.clip([share.low, share.high], 0, 1)
    if share.mean in (0, 1):  # no spread to go by: the exact bound on the share of queries that could differ
        unseen = 1 - (ALPHA / 2) ** (1 / queries)
        low, high = (0, unseen) if share.mean == 0 else (1 - unseen, 1)
    return {"rate": float(share.mean), "low": low, "high": high, "count": int(counts.sum()), "queries": queries}


def _rates(calls: pd.DataFrame, prompts: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    verdicts = calls.assign(verdict=np.sign(calls["margin"])).groupby(_PROMPT)["verdict"].agg(["size", "min", "max"])
    repeated = verdicts.loc[verdicts["size"] > 1].reset_index()
    rates = {
        "flip": _share(pairs["query"], pairs["flipped"]),
        "first position": _share(calls["query"], (calls["margin"] > 0).astype(float)),
        "cyclic triples, one call": _share(*_cycles(_one_call(prompts))),
        "cyclic triples, both orders": _share(*_cycles(_agreed(pairs))),
        "repeat changed": _share(repeated["query"], repeated["min"] != repeated["max"]),
    }
    return pd.DataFrame([{"measure": measure, **row} for measure, row in rates.items()])


def _one_call(prompts: pd.DataFrame) -> pd.DataFrame:
    """For each pair, the chance that a beats b when one of its recorded prompts is drawn. Ties are left out."""
    decided = prompts.loc[prompts["margin"] != 0]
    first, second = decided["first"].to_numpy(), decided["second"].to_numpy()
    wins = (decided["margin"].to_numpy() > 0) == (first < second)
    edges = decided[["query"]].assign(a=np.minimum(first, second), b=np.maximum(first, second), wins=wins)
    return edges.groupby(["query", "a", "b"]).agg(wins=("wins", "mean")).reset_index()


def _agreed(pairs: pd.DataFrame) -> pd.DataFrame:
    """The pairs whose two orders name one winner."""
    agreed = pairs.loc[~pairs["flipped"] & (pairs["forward"] != 0)]
    return agreed[["query", "a", "b"]].assign(wins=(agreed["forward"] > 0).astype(float))


def _cycles(edges: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By candidate: its query, and the expected cycles and the triples that are counted at it."""
    a, b, wins = (edges[name].to_numpy() for name in ("a", "b", "wins"))
    size = int(b.max(initial=0)) + 1
    # Edges run toward the busier candidate, so that one who met everybody does not cost the square of them.
    degree = np.bincount(np.concatenate([a, b]), minlength=size)
    turn = degree[a] > degree[b]
    ends, wins = (np.where(turn, b, a), np.where(turn, a, b)), np.where(turn, 1 - wins, wins)
    won, lost = (coo_array((chance, ends), shape=(size, size), dtype=float).tocsr() for chance in (wins, 1 - wins))
    met = won + lost
    query = np.zeros(size, int)
    query[ends[0]] = edges["query"]
    return query, ((won @ won) * lost + (lost @ lost) * won).sum(axis=1), ((met @ met) * met).sum(axis=1).round()


def _flips_by_distance(pairs: pd.DataFrame, candidates: pd.MultiIndex, ranks: pd.DataFrame | None) -> pd.DataFrame:
    """In bands of 1, 2 to 3, 4 to 7 and so on. A pair with a candidate outside the run is left out."""
    rows = []
    if ranks is not None:
        known = ranks.drop_duplicates(["query_id", "doc_id"]).set_index(["query_id", "doc_id"])
        rank = known["rank"].reindex(candidates).to_numpy(float)
        if np.isnan(rank).all():
            raise InputError(
                "the run holds none of the judged candidates: do the files use the same query and doc ids?"
            )
        distance = np.abs(rank[pairs["a"]] - rank[pairs["b"]])
        band = 2 ** np.floor(np.log2(np.maximum(distance, 1)))
        for nearest in np.unique(band[~np.isnan(band)]).astype(int):
            inside = pairs[band == nearest]
            rows.append({"nearest": nearest, "farthest": 2 * nearest - 1} | _share(inside["query"], inside["flipped"]))
    return pd.DataFrame(rows, columns=["nearest", "farthest", "rate", "low", "high", "count", "queries"])


def _effects(
    calls: pd.DataFrame, prompts: pd.DataFrame, pairs: pd.DataFrame, repeats: pd.DataFrame, has_margins: bool
) -> pd.DataFrame:
    # Only pairs asked in both orders count: elsewhere the ranker may have shown its favourite first.
    tests = {
        ORDER: ratio(pairs["query"], _first_wins(pairs)),
        BEYOND_REPEATS: ratio(repeats["query"], repeats["other"] - repeats["same"]),
        BY_QUERY: effects.query_correlation(pairs, has_margins),
        BY_ITEM: effects.slot_agreement(pairs),
    }
    if "time" in calls:
        tests |= _drift(calls, prompts, pairs, has_margins)
    table = pd.DataFrame(
        {
            "test": name,
            "estimate": float(found.mean),
            "low": found.low,
            "high": found.high,
            "queries": int(found.degrees) + 1,
            "p_value": Estimate(-found.mean, found.se, found.degrees).p_below(0)
            if name in _ONE_SIDED
            else found.p_value,
        }
        for name, found in tests.items()
    )
    table["p_value"] = table["p_value"].where(table["queries"] > 1)
    return with_holm(table)


def _drift(calls: pd.DataFrame, prompts: pd.DataFrame, pairs: pd.DataFrame, has_margins: bool) -> dict[str, Estimate]:
    # What a ranker asks changes as it goes, which would pass for drift. Then only whole queries can be compared.
    starts = calls.groupby("query").agg(time=("time", "min"), margin=("margin", "mean"))
    if 4 * len(pairs) > len(prompts):
        lean = effects.unexplained_lean(pairs, has_margins)
        time = starts["time"].loc[pairs["query"]] if effects.asked_by_a_ranker(pairs) else pairs["time"]
        trend, neighbours = effects.trend(pairs["query"], time, lean), effects.neighbour_correlation(pairs, lean)
    else:
        trend, neighbours = effects.trend(starts.index, starts["time"], starts["margin"]), NO_ESTIMATE
    by_prompt = calls.groupby(_PROMPT)
    later = calls.assign(change=calls["margin"] - by_prompt["margin"].transform("first"))
    later = later[calls["time"] > by_prompt["time"].transform("first")]
    return {
        "drift over the recording": trend,
        "drift between neighbours": neighbours,
        "drift between repeats": ratio(later["query"], later["change"]),
    }
