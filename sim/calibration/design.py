"""Judgements as numbered candidates, prompts and pairs, and as padded batches of queries for JAX."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...oracles.llm.replay import first_answers
from ...support.errors import InputError

Array = Any  # NumPy's, until it is handed to JAX

MAX_CANDIDATES = 1000  # a query costs the cube of its candidates


@dataclass(frozen=True)
class Design:
    """What was asked and answered. Each frame's index is what the frames below it refer to."""

    candidates: pd.DataFrame  # query, slot (its number in the query), query_id, doc_id, rank, relevance; NaN if unknown
    prompts: pd.DataFrame  # first, second, pair, calls, wins (of the first shown), mean, varies
    calls: pd.DataFrame  # prompt, margin
    has_margins: bool
    # A row for each candidate shown alone or in a set: query_id, doc_id, prompt, size, score, rank, relevance.
    others: pd.DataFrame
    irrelevant_in_world: float = 0.0  # the share of the run's candidates, or of the qrels if that is more

    @property
    def queries(self) -> int:
        return int(self.candidates["query"].iloc[-1]) + 1

    @property
    def reversed_pairs(self) -> int:
        return int(self.prompts["pair"].duplicated().sum())

    @property
    def repeated_prompts(self) -> int:
        return int(np.count_nonzero(self.prompts["calls"] > 1))

    @property
    def changed_prompts(self) -> int:
        return int(np.count_nonzero(self.prompts["varies"]))

    def without_repeats(self) -> "Design":
        first, second = self.prompts[["first", "second"]].to_numpy().T
        return replace(self, **_number(self.candidates, first, second, self.prompts["mean"].to_numpy()))

    def only(self, query_ids: Iterable[str]) -> "Design":
        kept = self.candidates["query_id"].isin(wanted := list(query_ids)).to_numpy()
        first, second = self.prompts[["first", "second"]].to_numpy()[self.calls["prompt"]].T
        number, asked = kept.cumsum() - 1, kept[first]
        candidates = self.candidates.loc[kept].reset_index(drop=True)
        candidates["query"] = candidates.groupby("query").ngroup()
        margins = self.calls["margin"].to_numpy()[asked]
        others = self.others.loc[self.others["query_id"].isin(wanted)]
        return replace(self, **_number(candidates, number[first[asked]], number[second[asked]], margins), others=others)


def make_design(
    judgements: pd.DataFrame,
    has_margins: bool,
    run: pd.DataFrame | None = None,
    qrels: pd.DataFrame | None = None,
    others: pd.DataFrame | None = None,
) -> Design:
    """Number everything. A candidate that the qrels omit has relevance 0, unless they omit its whole query."""
    shown = pd.DataFrame(
        {
            "query_id": np.tile(judgements["query_id"].to_numpy(), 2),
            "doc_id": np.concatenate([judgements["first"].to_numpy(), judgements["second"].to_numpy()]),
        }
    )
    by_candidate = shown.groupby(["query_id", "doc_id"])
    first, second = by_candidate.ngroup().to_numpy().reshape(2, -1)
    candidates = _describe(by_candidate.size().index.to_frame(index=False), run, qrels)
    frames = _number(candidates, first, second, judgements["margin"].to_numpy(float))
    irrelevant = 0.0 if run is None or qrels is None else _irrelevant_share(run, qrels)
    others = _labelled(other_prompts(judgements) if others is None else others, run, qrels)
    return Design(**frames, has_margins=has_margins, others=others, irrelevant_in_world=irrelevant)


def are_margins(answers: np.ndarray) -> bool:
    """Signs under the heading `margin` are still verdicts."""
    return len(np.unique(np.abs(answers[answers != 0]))) > 1


def other_prompts(prompts: pd.DataFrame) -> pd.DataFrame:
    """The single prompts and sets that were answered, each once, with a row for each candidate shown."""
    asked: Any = first_answers(prompts.loc[prompts["scores"] != ""] if "scores" in prompts else prompts.head(0))
    rows = [
        (query_id, doc_id, number, len(ids), score)
        for number, (query_id, ids, scores) in enumerate(
            zip(asked["query_id"], map(json.loads, asked["shown"]), map(json.loads, asked["scores"]), strict=True)
        )
        for doc_id, score in zip(ids, scores, strict=True)
    ]
    columns = {"query_id": str, "doc_id": str, "prompt": int, "size": int, "score": float}
    return pd.DataFrame(rows, columns=list(columns)).astype(columns)


def _irrelevant_share(run: pd.DataFrame, qrels: pd.DataFrame) -> float:
    keys = ["query_id", "doc_id"]
    listed = run.loc[run["query_id"].isin(qrels["query_id"].unique().tolist()), keys]
    grades = listed.merge(qrels[[*keys, "relevance"]], how="left", on=keys), qrels
    return max(np.count_nonzero(~(own["relevance"] > 0)) / max(len(own), 1) for own in grades)


def _number(candidates: pd.DataFrame, first: np.ndarray, second: np.ndarray, margins: np.ndarray) -> dict[str, Any]:
    calls = pd.DataFrame({"first": first, "second": second, "margin": margins})
    by_prompt = calls.assign(won=calls["margin"] > 0).groupby(["first", "second"])
    prompts = by_prompt.agg(calls=("won", "size"), wins=("won", "sum"), mean=("margin", "mean")).reset_index()
    prompts["varies"] = np.asarray(by_prompt["margin"].min()) < np.asarray(by_prompt["margin"].max())
    ends = np.sort(prompts[["first", "second"]].to_numpy(), axis=1)
    prompts["pair"] = np.unique(ends[:, 0] * len(candidates) + ends[:, 1], return_inverse=True)[1]
    calls = pd.DataFrame({"prompt": by_prompt.ngroup(), "margin": calls["margin"]})
    return {"candidates": candidates, "prompts": prompts, "calls": calls}


def _describe(candidates: pd.DataFrame, run: pd.DataFrame | None, qrels: pd.DataFrame | None) -> pd.DataFrame:
    by_query = candidates.groupby("query_id")
    candidates = candidates.assign(query=by_query.ngroup(), slot=by_query.cumcount())
    crowded = candidates.loc[candidates["slot"] == MAX_CANDIDATES, "query_id"]
    if len(crowded):
        raise InputError(
            f"query {crowded.iloc[0]} has more than {MAX_CANDIDATES:,} candidates, the most that can be fitted"
        )
    keys = ["query_id", "doc_id"]
    if run is not None and qrels is not None and candidates.merge(qrels[keys], on=keys).empty:
        raise InputError("the qrels hold none of the judged candidates: do the files use the same query and doc ids?")
    return _labelled(candidates, run, qrels)


def _labelled(candidates: pd.DataFrame, run: pd.DataFrame | None, qrels: pd.DataFrame | None) -> pd.DataFrame:
    if run is None or candidates.empty:
        return candidates.assign(rank=np.nan, relevance=np.nan)
    keys = ["query_id", "doc_id"]
    candidates = candidates.merge(run[[*keys, "rank"]], how="left", on=keys, validate="m:1")
    if qrels is None:
        return candidates.assign(relevance=np.nan, rank=candidates["rank"].astype(float))
    candidates = candidates.merge(qrels[[*keys, "relevance"]], how="left", on=keys, validate="m:1")
    labelled = candidates["query_id"].isin(qrels["query_id"].unique().tolist())
    relevance = candidates["relevance"].astype(float).fillna(0).clip(lower=0).where(labelled)
    return candidates.assign(relevance=relevance, rank=candidates["rank"].astype(float))


class Batch(NamedTuple):
    """Whole queries, padded to common sizes. A pair's prompt 0 shows `ends[0]` first; its prompt 1 reverses it."""

    candidate: Array  # [queries, n] row of Design.candidates, or -1
    traits: Array  # [queries, n, traits] what is known of a candidate
    query: Array  # [pairs]
    ends: Array  # [pairs, 2] slots
    calls: Array  # [pairs, 2] 0 for a prompt never asked
    wins: Array  # [pairs, 2]
    prompt: Array  # [calls] 2 * pair + order; padding points past the end
    margin: Array  # [calls]


def make_batches(design: Design, traits: np.ndarray, unit: float) -> list[list[Batch]]:
    """Groups of batches of one shape. Each shape costs a compilation, so queries of like size share one."""
    sizes = np.bincount(design.candidates["query"])
    query_of_prompt = design.candidates["query"].to_numpy()[design.prompts["first"]]
    prompt_counts = np.bincount(query_of_prompt)
    groups = []
    waiting = np.argsort(-prompt_counts, kind="stable")
    while len(waiting):
        n = -(-sizes[waiting].max() // 4) * 4
        fits = (sizes[waiting] > n / 2 - 2) | (len(waiting) * n**3 < 5e6)
        members, waiting = waiting[fits], waiting[~fits]
        count = int(np.ceil(max(len(members) * n * n / 2e5, prompt_counts[members].sum() / 1e4)))
        groups.append(_pack(design, traits, unit, members, min(count, len(members)), n))
    return groups


def _pack(design: Design, traits: np.ndarray, unit: float, members: np.ndarray, count: int, n: int) -> list[Batch]:
    """Deal the queries `members` in turn to `count` batches."""
    seat, batch = np.divmod(np.arange(len(members)), count)
    seats = pd.DataFrame({"seat": seat, "batch": batch}, index=members)
    candidates = design.candidates[["query", "slot"]].join(seats, on="query", how="inner")
    prompts = design.prompts.join(candidates, on="first", how="inner")
    prompts["row"] = prompts.groupby("batch")["pair"].rank(method="dense").astype(int) - 1
    prompts["order"] = (prompts["first"] > prompts["second"]).astype(int)
    calls = design.calls.join(prompts[["batch", "row", "order"]], on="prompt", how="inner")
    calls = calls if design.has_margins else calls.iloc[:0]
    call_row = calls.groupby("batch").cumcount().to_numpy()
    queries, pairs = seat.max() + 1, _round_up(prompts["row"].to_numpy().max() + 1)

    def spread(shape: tuple[int, ...], where: tuple, values: np.ndarray, padding: float = 0) -> np.ndarray:
        array = np.full((count, *shape), padding, values.dtype)
        array[where] = values
        return array

    at_candidate = tuple(candidates[["batch", "seat", "slot"]].to_numpy().T)
    at_prompt = tuple(prompts[["batch", "row", "order"]].to_numpy().T)
    at_call, call_shape = (calls["batch"].to_numpy(), call_row), (_round_up(call_row.max(initial=0) + 1),)
    ends = np.sort(design.candidates["slot"].to_numpy()[prompts[["first", "second"]].to_numpy()], axis=1)
    arrays = Batch(
        candidate=spread((queries, n), at_candidate, candidates.index.to_numpy(), -1),
        traits=spread((queries, n, traits.shape[1]), at_candidate, traits[candidates.index]),
        query=spread((pairs,), at_prompt[:2], prompts["seat"].to_numpy()),
        ends=spread((pairs, 2), at_prompt[:2], ends),
        calls=spread((pairs, 2), at_prompt, prompts["calls"].to_numpy(float)),
        wins=spread((pairs, 2), at_prompt, prompts["wins"].to_numpy(float)),
        prompt=spread(call_shape, at_call, (2 * calls["row"] + calls["order"]).to_numpy(), 2 * pairs),
        margin=spread(call_shape, at_call, calls["margin"].to_numpy() / unit),
    )
    return [Batch(*parts) for parts in zip(*arrays, strict=True)]


def _round_up(size: int) -> int:
    """Keep three leading bits, so that files of about one size reuse compiled code."""
    step = 1 << max(int(size).bit_length() - 3, 0)
    return int(-(-size // step) * step)
