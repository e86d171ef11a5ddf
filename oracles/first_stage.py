"""What a place in the first stage says of a candidate."""

from typing import Any

import numpy as np


def rank_prior(ranks: Any) -> np.ndarray:
    """What a first-stage rank (from 1) suggests. It has mean 0 and variance 1 over the top 100."""
    return (3.64 - np.log(ranks)) / 0.92
