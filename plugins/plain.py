"""The `duel` of a user's algorithm in plain Python, which is simply unwound at the budget."""

import operator
from typing import Any

import numpy as np

from ..native.kernels import run
from .player import Player, Rounds, begin, finish_kernel, place_kernel, random_kernel, round_kernel, score_kernel


class Unwind(BaseException):
    """Not an Exception, so that a user's `except Exception` does not swallow it."""


class PlainDuel(Rounds):
    over = False
    whole = staticmethod(operator.index)

    def __init__(self, player: Player) -> None:
        self._player = player
        self._call(begin)
        self.n, self.k = player.face.n, player.face.k

    def _call(self, function: Any, **values: Any) -> None:
        self._player.set(**values)
        if not run(function, self._player):
            raise Unwind

    def ask(self, a: int, b: int) -> float:
        return float(self.ask_round([a], [b])[0])

    def beats(self, a: int, b: int) -> bool:
        return bool(self.beats_round([a], [b])[0])

    def place(self, item: int) -> None:
        self._call(place_kernel, a=item)

    def score(self, item: int, value: float) -> None:
        self._call(score_kernel, a=item, value=value)

    def random(self) -> float:
        self._call(random_kernel)
        return self._player.value

    def replies_to(self, prompts: np.ndarray) -> np.ndarray:
        replies = np.empty(prompts.shape)
        self._call(round_kernel, size=prompts.shape[1], prompts=prompts, replies=replies)
        return replies

    def refuse(self, fault: int, a: int, b: int) -> None:
        self._player.set(fault=fault, a=a, b=b)
        raise Unwind

    def finish(self, order: Any) -> None:
        order = [operator.index(item) for item in (() if order is None else order)]
        self._call(finish_kernel, a=len(order), prompts=order)
