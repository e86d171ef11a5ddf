"""Looking things up in tidy tables, for reports and figures."""

from typing import Any

import numpy as np
import pandas as pd


def rows_where(table: pd.DataFrame, **values: object) -> pd.DataFrame:
    keep = np.ones(len(table), bool)
    for column, value in values.items():
        keep &= (table[column] == value).to_numpy(bool)
    return table.loc[keep]


def records(table: pd.DataFrame, **values: object) -> list[Any]:
    """The matching rows, with their columns as attributes."""
    return list(rows_where(table, **values).itertuples(index=False))


def levels(table: pd.DataFrame, column: str) -> list[Any]:
    """A column's distinct values, in order of first appearance."""
    return list(dict.fromkeys(table[column]))
