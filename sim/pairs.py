"""Which of a comparison's rows its report and figures show."""

import pandas as pd

_MOST_PAIRS = 21  # those of seven systems


def last_budget(table: pd.DataFrame) -> pd.DataFrame:
    return table.loc[table["budget"] == table["budget"].max()]


def leading_pairs(results: pd.DataFrame, differences: pd.DataFrame) -> pd.DataFrame:
    """The pairs at the largest budget. Of too many to read, those that hold the first system or the highest."""
    rows, pairs = last_budget(results), last_budget(differences)
    if len(pairs) <= _MOST_PAIRS:
        return pairs
    chosen = [rows["system"].iloc[0], rows["system"].iloc[rows["ndcg"].to_numpy().argmax()]]
    return pairs.loc[pairs["system"].isin(chosen) | pairs["other"].isin(chosen)]
