"""One list before a judge of texts: what is checked first, and how an algorithm's prompts are put and answered."""

import json
import math
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..algorithms.plan import Plan
from ..algorithms.ranking import Ranking, follow
from ..corpora.lists import CandidateList
from ..oracles.judges.function import Batched, TimeUp
from ..oracles.judges.matrices import checked_scores
from ..oracles.llm.function import OwnJudge
from ..oracles.llm.judge import TextJudge
from ..oracles.llm.judgement import Judgement, Names, Request
from ..oracles.llm.prompts import Prompt
from ..oracles.llm.replay import Replay
from ..oracles.llm.serving import Ask
from ..oracles.prompt import Lengths
from ..support.errors import InputError, JudgeError
from ..support.limits import MAX_N, whole

Shown = tuple[int, ...]
_TO_COUNT_TOKENS = "A replay only estimates tokens: to stop where the model did, name it with --model, or tokens_of"


def check_lists(lists: Sequence[CandidateList], needs_text: bool) -> None:
    """Refuse now whatever would fail, or go wrong in silence, once calls were paid for."""
    for query_id, count in Counter(str(each.query_id) for each in lists).most_common(1):
        if count > 1:
            raise InputError(f"query {query_id} appears twice: give each list an id of its own")
    for each in lists:
        where, n = f"query {each.query_id}", len(each.passages)
        whole("n", n, 0, MAX_N)
        if len(each.doc_ids) < n:
            raise InputError(f"{where} has {n} passages, but {len(each.doc_ids)} ids")
        for name in map(str, [each.query_id, *each.doc_ids]):
            if not name.strip() or name.encode(errors="replace").decode() != name:
                raise InputError(f"{where}: the id {name!r} is empty or is not valid text")
        if needs_text and not (isinstance(each.query, str) and each.query.strip()):
            raise InputError(f"the query has no text ({where}): it is {each.query!r:.40}")
        texts: dict[str, str] = {}
        for doc_id, text in zip(map(str, each.doc_ids), each.passages, strict=False):
            if needs_text and not isinstance(text, str):
                raise InputError(f"passage {doc_id} has no text ({where}): it is {text!r:.40}")
            if texts.setdefault(doc_id, text) != text:
                raise InputError(f"document {doc_id} appears twice in {where}, with different texts")
        if each.scores is not None:
            try:
                checked_scores(each.scores[:n], n)
            except InputError as error:
                raise InputError(f"{where}: {error}") from None


def request_for(each: CandidateList, shown: Shown, replicate: int = 0) -> Request:
    names = (str(each.query_id), *[str(each.doc_ids[number]) for number in shown])
    return Request(names, Prompt(each.query, *[each.passages[number] for number in shown]), replicate)


def lengths_of(each: CandidateList, judge: TextJudge | Replay, plan: Plan) -> Lengths | None:
    """A model says what each prompt took, so its texts are counted beforehand only for a budget in tokens."""
    if plan.unit != "tokens" and not isinstance(judge, OwnJudge | Replay):
        return None
    lengths = judge.lengths(each.query, each.passages)
    if lengths is None and plan.unit == "tokens":
        raise InputError(f"a replay needs the texts to count tokens, and query {each.query_id} has none")
    return lengths


def rank_list(
    each: CandidateList, ask: Ask, judge: TextJudge | Replay, plan: Plan
) -> tuple[Ranking, dict[Names, Judgement]]:
    """The ranking, and each distinct prompt's judgement in the order asked."""
    n = len(each.passages)
    heard: dict[Names, Judgement] = {}

    def replies(prompts: list[Shown]) -> Iterator[Any]:
        requests = [request_for(each, shown) for shown in prompts]
        new = {request.names: request for request in requests if request.names not in heard}
        coming = ask(list(new.values()))
        found: list[Judgement] = []
        try:
            for request in requests:
                if request.names not in heard:
                    heard[request.names] = next(coming)
                found.append(heard[request.names])
        except TimeUp:
            yield from _as_replies(prompts, found)
            raise
        yield from _as_replies(prompts, found)

    scores = None if each.scores is None else checked_scores(each.scores[:n], n)
    batched = Batched(replies, judge.has_margins, frozen=True, any_size=_any_size(judge, plan), sizes=judge.sizes)
    try:
        ranking = follow(plan, batched, n, scores, lengths_of(each, judge, plan))
    except JudgeError as error:
        if plan.unit == "tokens" and isinstance(judge, Replay) and not judge.tokens_of:
            raise JudgeError(f"{error}. {_TO_COUNT_TOKENS}") from None
        raise
    reported = sum(judgement.tokens for judgement in heard.values())
    return replace(ranking, tokens=reported or ranking.tokens or 0), heard


def rehearse(each: CandidateList, judge: TextJudge | Replay, plan: Plan) -> int:
    """Refuse a plan that fails, or asks what the judge does not offer. Return about how many prompts it will ask."""
    n = len(each.passages)
    strength = (np.random.default_rng(0).normal(size=n) - np.log1p(np.arange(n))).tolist()  # partly the first stage's
    asked: set[Shown] = set()

    def replies(prompts: list[Shown]) -> Iterator[Any]:
        asked.update(prompts)
        for shown in prompts:
            scores = [strength[number] for number in shown]
            yield scores if len(shown) > 2 else scores[0] - sum(scores[1:]) + 0.5

    stand_in = Batched(replies, judge.has_margins, frozen=True, any_size=_any_size(judge, plan), sizes=judge.sizes)
    follow(plan, stand_in, n, None, lengths_of(each, judge, plan))
    check_sizes(judge, set(map(len, asked)))
    return len(asked)


def check_sizes(judge: TextJudge | Replay, sizes: set[int]) -> None:
    if isinstance(judge, TextJudge):
        for size in sorted(sizes):
            judge.check_size(size)


def _any_size(judge: TextJudge | Replay, plan: Plan) -> bool:
    """Also where only the algorithm wants it, so that the judge may say what it lacks."""
    return judge.sizes != {2} or plan.algorithm.algorithm.shows != (2,)


def _as_replies(prompts: list[Shown], judgements: list[Judgement]) -> list[Any]:
    """No answer is a tie. A lone passage has none to tie with, so it gets the score that keeps it in its place."""
    if len(prompts[0]) == 2:
        return [each.margin or 0.0 for each in judgements]
    answered = zip(prompts, judgements, strict=False)
    scores = [json.loads(each.scores) if each.scores else [0.0] * len(shown) for shown, each in answered]
    if len(prompts[0]) > 2:
        return scores
    rated = [at for at, each in enumerate(judgements) if each.scores]
    places, ladder = sorted(prompts[at] for at in rated), sorted((scores[at][0] for at in rated), reverse=True)
    for at in set(range(len(judgements))) - set(rated) if rated else ():
        above = bisect(places, prompts[at])
        between = ladder[max(above - 1, 0)] / 2 + ladder[min(above, len(ladder) - 1)] / 2
        scores[at] = [0.0 if math.isnan(between) else between]
    return [score for (score,) in scores]
