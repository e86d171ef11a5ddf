"""From a file, a table or a name to a real model's answers."""

import json
import warnings
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import pandas as pd

from ..corpora.judgements import count_unanswered
from ..corpora.scores import holds_scores, read_scores
from ..corpora.shipped import RECORDINGS, shipped_candidates, shipped_pairs
from ..oracles.llm.replay import first_answers, load_prompts
from ..oracles.llm.store import is_store
from ..outputs.manifest import hash_of, plain
from ..sim.answers import Answers, Recording, Scores
from ..support.errors import InputError
from ..support.repeating import repeatable


@repeatable
def load_judge(source: str | PathLike[str] | pd.DataFrame, /, **terms: object) -> Answers:
    """Make a judge for the simulator out of a real model's saved answers. docs/real-answers.md explains both kinds.

    Args:
        source: A recording of answers about pairs: a judgements file or DataFrame, a store, or the name
            "flan-t5-large-dl19". Or a score for each passage: a table of scores, or a TREC run.
        **terms: For scores only, the position bias and noise to add, such as `bias=0.5`.
    """
    name = "the judge's table" if isinstance(source, pd.DataFrame) else fspath(source)
    is_file = not isinstance(source, pd.DataFrame) and source not in RECORDINGS and not is_store(name)
    given = source if isinstance(source, pd.DataFrame) else name

    def described(*tables: pd.DataFrame) -> dict[str, str]:
        found = plain(Path(name)) if is_file else None
        return found if isinstance(found, dict) else {"path": name, "sha256": hash_of(*tables)}

    if isinstance(source, str) and source in RECORDINGS:
        tables, has_margins = (shipped_candidates(name), shipped_pairs(name)), True
    elif (is_file or isinstance(source, pd.DataFrame)) and holds_scores(given):
        scores = read_scores(given)
        return Scores(name, described(scores), scores).replace(**terms)
    else:
        prompts = load_prompts(given)
        tables, has_margins = _by_size(first_answers(prompts), name), prompts.attrs["has_margins"]
    if terms:
        raise InputError(f"{name} is a recording, which answers as recorded: it takes no settings")
    return Recording(name, described(*tables), *tables, has_margins)


def _by_size(prompts: Any, name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The answers to single prompts, and to pairs. As in a replay, no answer is a tie."""
    if count := count_unanswered(prompts):
        warnings.warn(f"{name}: {count:,} of {len(prompts):,} prompts went unanswered, and are ties", stacklevel=3)
    others = prompts[prompts["shown"] != ""]
    singles = [
        (query_id, ids[0], json.loads(scores)[0] if scores else 0.0)
        for query_id, ids, scores in zip(
            others["query_id"], map(json.loads, others["shown"]), others["scores"], strict=True
        )
        if len(ids) == 1
    ]
    pairs = prompts.loc[prompts["shown"] == "", ["query_id", "first", "second", "margin"]].fillna({"margin": 0.0})
    columns = {"query_id": str, "doc_id": str, "pointwise": float}
    return pd.DataFrame(singles, columns=list(columns)).astype(columns), pairs
