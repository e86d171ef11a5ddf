"""The answers of a recording that serves as the judge, for the n candidates under study."""

from typing import Any

import numpy as np
import pandas as pd

from ...framework.study import Case
from .judges import own_judge


def recorded_pairs(case: Case) -> pd.DataFrame:
    """A row for each pair: its query's number, the places `a` < `b`, and the margins with `a` first and with `b`."""
    judge = own_judge(case)
    lengths = np.minimum(np.diff(judge.starts), case.n)
    a, b = np.triu_indices(lengths.max(), 1)
    query, pair = np.nonzero(b < lengths[:, None])
    a, b = a[pair], b[pair]
    margins = {"forward": judge.margins[query, a, b], "backward": judge.margins[query, b, a]}
    return pd.DataFrame({"query": query, "a": a, "b": b, **margins})


def as_judgements(case: Case) -> pd.DataFrame:
    """The same, as a judgements file has them."""
    world: Any = case.world
    query, a, b, forward, backward = (column.to_numpy() for _, column in recorded_pairs(case).items())
    a, b = (world.doc_ids.to_numpy()[world.starts[query] + place] for place in (a, b))
    query_ids = np.array(world.query_ids)[query]
    columns = {"query_id": (query_ids, query_ids), "first": (a, b), "second": (b, a), "margin": (forward, backward)}
    judgements = pd.DataFrame({name: np.concatenate(halves) for name, halves in columns.items()})
    judgements.attrs["has_margins"] = case.judge.has_margins
    return judgements
