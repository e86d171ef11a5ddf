"""What a simulation takes for granted, in words."""

from typing import Any

from ..oracles.judges.presets import SyntheticJudge
from .collection import Collection
from .fitted import FittedJudge
from .judge_range import JudgeRange, evidence
from .unlabelled import Unlabelled
from .worlds import Gaussian, TrecDl


def assumptions(judge: Any, world: Any) -> str:
    """A paragraph, or nothing if both are real or the user's own."""
    return " ".join(filter(None, [_of_world(world), _of_judge(judge, world)]))


def _of_world(world: Any) -> str:
    if isinstance(world, TrecDl):
        stage = (
            "a first stage as good as BM25 is there: its NDCG@10 is about 50, and a perfect rerank of 100 reaches 88"
            if world.quality == 1
            else f"a first stage under which relevance falls with rank {world.quality:g} times as steeply as under BM25"
        )
        return (
            "The queries are synthetic. They assume short passages with grades from 0 to 3, dozens of them relevant, "
            f"as in TREC DL, and {stage}. A stronger first stage leaves less to gain."
        )
    if isinstance(world, Gaussian):
        return (
            "The queries are synthetic. They assume that relevance is normally distributed, that it correlates with "
            f"the first stage at {world.quality:g}, and that no relevant passage is missing from the list."
        )
    if isinstance(world, Unlabelled):
        parts = {"lengths": True, "first-stage scores": len(world.scores), "tokens": len(world.lengths)}
        *most, last = [name for name, known in parts.items() if known]
        return (
            f"With no qrels, only the {' and '.join(filter(None, [', '.join(most), last]))} of your "
            f"{world.list_count:,} lists are real. Relevance is drawn by rank, with grades as in TREC DL, so the NDCG "
            "is not yours. The intervals span first stages from weaker than BM25 to stronger than SPLADE."
        )
    return ""


def _of_judge(judge: Any, world: Any) -> str:
    if isinstance(judge, JudgeRange):
        used, total = judge.used(world), len(evidence())
        which = f"the {used} that were measured on lists as fully judged as yours" if used < total else "all of them"
        return (
            f"The judge is not known. Real models, from Flan-T5-large up, give evidence of {total} judges, and the "
            f"intervals span {which}. A mean is only the middle of that range, and no forecast for any one model."
        )
    if isinstance(judge, SyntheticJudge) and not isinstance(judge, FittedJudge):
        text = "The judge is a formula, and the intervals do not allow for a real one that behaves otherwise."
        return text + " Name no judge to span the real ones." * isinstance(world, Collection | Unlabelled)
    return ""
