"""Finding the prompts of a batch that start alike, so that a causal model reads that start once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Group(NamedTuple):
    shared: int  # tokens
    rows: list[int]


def group_by_prefix(prompts: Sequence[np.ndarray], pass_cost: int) -> list[Group]:
    """Each prompt is in one group, and has a token or more past its group's prefix.

    Prompts with a longer prefix in common are a group of their own only if that saves more tokens than it costs:
    reading that prefix, and `pass_cost` for the further passes.
    """
    order = sorted(range(len(prompts)), key=lambda row: prompts[row].tobytes())
    groups, nested = [], [Group(0, [])]  # the second holds ever longer prefixes of the present prompt
    for row, following in zip(order, [*order[1:], None], strict=True):
        shared = 0 if following is None else _in_common(prompts[row], prompts[following])
        loose = [row]
        while nested[-1].shared > shared:
            group = nested.pop()
            group.rows.extend(loose)
            saved = len(group.rows) * (group.shared - max(shared, nested[-1].shared))
            if saved > group.shared + pass_cost:
                groups.append(group)
                loose = []
            else:
                loose = group.rows
        if nested[-1].shared < shared:
            nested.append(Group(shared, []))
        nested[-1].rows.extend(loose)
    return groups + [group for group in nested if group.rows]


def _in_common(one: np.ndarray, other: np.ndarray) -> int:
    most = min(len(one), len(other)) - 1
    return int(np.append(one[:most] != other[:most], True).argmax())
