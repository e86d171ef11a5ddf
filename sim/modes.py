"""The two modes, as reports and figures name them. Saved tables keep the names in MODES."""

from collections.abc import Mapping

import pandas as pd

from .report import MODES

PUBLISHED, DEFAULTS = MODES[True], MODES[False]
MODE_WORDS = {PUBLISHED: "as published", DEFAULTS: "with duelrank's defaults"}


def with_mode_words(tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    return {
        name: table.replace(dict.fromkeys({"mode", "field"} & {*table}, MODE_WORDS)) for name, table in tables.items()
    }
