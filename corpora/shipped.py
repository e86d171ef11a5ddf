"""The dense recordings that come with duelrank. recordings/README.md describes their files."""

from pathlib import Path
from typing import Any

import pandas as pd

from .judgements import read_judgements

FOLDER = Path(__file__).parents[1] / "recordings"
RECORDINGS = ("flan-t5-large-dl19",)


def own_run(name: Any) -> Path | None:
    """The candidates of the recording of that name, as a run. None for anything else."""
    return FOLDER / f"{name}.candidates.parquet" if isinstance(name, str) and name in RECORDINGS else None


def shipped_candidates(name: str) -> pd.DataFrame:
    return pd.read_parquet(FOLDER / f"{name}.candidates.parquet")


def shipped_pairs(name: str) -> pd.DataFrame:
    """Each answer is kept once: those that rankers asked for in one file, and the rest in another."""
    parts = [read_judgements(FOLDER / f"{name}{ending}") for ending in (".tsv", ".pairs.parquet")]
    return pd.concat(parts, join="inner", ignore_index=True)
