"""Whether a judge's answers follow the passages, or only their positions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...corpora.judgements import answered_pairs
from ...corpora.lists import CandidateList

ENOUGH_ANSWERS = 20
NEARLY_ALWAYS = 0.9
# Flan-T5-base is near chance with 77% for one position; it is its small margins that give it away.
MOSTLY, SMALL_SPREAD = 0.65, 0.6


def describe_habits(judgements: pd.DataFrame, lists: Sequence[CandidateList]) -> list[str]:
    """A line on the position that the judge prefers, and a warning if it looks little better than chance."""
    judgements = answered_pairs(judgements, warn=False)
    if len(judgements) < ENOUGH_ANSWERS:
        return []
    margins = judgements["margin"].to_numpy()
    if not margins.any():
        return ["Warning: every answer was a tie, so the judge told no passages apart."]
    # An algorithm may show the likelier winner first. Weigh alike the prompts that follow and reverse the first stage.
    places = {each.query_id: {doc: at for at, doc in enumerate(each.doc_ids[: len(each.passages)])} for each in lists}
    names = zip(*(judgements[column].tolist() for column in ("query_id", "first", "second")), strict=True)
    in_order = np.array([places[query][first] < places[query][second] for query, first, second in names])
    sides = [margins[side & (margins != 0)] > 0 for side in (in_order, ~in_order)]
    if min(map(len, sides)) < ENOUGH_ANSWERS / 4:
        sides = [np.concatenate(sides)]
    share = np.mean([side.mean() for side in sides])
    position, share = ("first", share) if share >= 0.5 else ("second", 1 - share)
    lines = [f"The judge preferred the passage shown {position} in {share:.0%} of its answers."]
    advice = "It may be near chance: try a larger model, or check the template."
    graded = judgements.attrs["has_margins"] and np.isfinite(margins).all()
    if share >= NEARLY_ALWAYS:
        lines.append(f"Warning: the judge nearly always picks one position, whatever the passages. {advice}")
    elif share >= MOSTLY and graded and (spread := margins.std()) < SMALL_SPREAD:
        lines.append(f"Warning: the judge leans to one position, and its margins vary by only {spread:.2f}. {advice}")
    return lines
