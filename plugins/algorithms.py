"""A user's algorithm where a built-in one goes."""

import contextlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..algorithms.duel import Duel, Run
from ..algorithms.registry import Algorithm, Configured, configure
from ..algorithms.running import failure
from ..native.allocation import padded
from ..native.kernels import Callback, Stop, address_of, invoke
from ..native.structs import Struct
from ..support.errors import InputError
from .compiling import compiled, raised
from .declaring import Plugin
from .plain import PlainDuel, Unwind
from .player import FAULTS, Player, begin, finish_kernel, round_kernel


@dataclass(frozen=True)
class OwnAlgorithm(Configured):
    plugin: Plugin

    def __reduce__(self) -> tuple[Any, ...]:
        return own_algorithm, (self.plugin, self.name, {**self.options, "depth": self.depth})

    @property
    def in_python(self) -> bool:
        return not self.plugin.jit

    def attach(self, run: Run, errors: list[BaseException]) -> tuple[int, Struct]:
        plugin, n = self.plugin(**self.options), run.duel.n
        values = plugin.values()
        player = Player(duel=run.duel, round=address_of(round_kernel), taken=padded(n, np.int32))
        player.set(order=padded(n, np.int32), returned=padded(n, np.int64))
        player.set(one_prompt=padded(2, np.int64), one_reply=padded(2, np.float64))

        def complain() -> None:
            if errors or run.oracle.halted:
                return
            run.oracle.ledger.passed = 0  # so that a fault past the budget is not taken for the budget
            n = player.face.n
            fault = FAULTS[player.fault].format(a=player.a, b=player.b, n=n, last=n - 1)
            raise InputError(f"{plugin.name} {fault}") if fault else raised(plugin)

        def play() -> None:
            plain = PlainDuel(player)
            with contextlib.suppress(Unwind):
                return plain.finish(plugin.function(plain, *values))
            if player.fault:
                complain()
            if run.oracle.ledger.passed < run.oracle.ledger.budgets_size:
                raise errors.pop() if errors else failure(run, self.spec)

        player.held["callback"] = callback = Callback(complain if plugin.jit else play, errors)
        player.complain = callback.address
        return compiled(plugin, _entry) if plugin.jit else callback.address, player


def _entry(function: Any, values: tuple[Any, ...]) -> Any:
    def entry(duel: Duel, player: Player) -> None:
        begin(player)
        try:
            arguments = (player.face,) + values  # noqa: RUF005 (Numba cannot unpack into a tuple)
            order = function(*arguments)
            if not player.face.over:
                player.a, player.prompts = len(order), player.returned[: len(order)]
                player.prompts[:] = order
                finish_kernel(player)
            return
        except Exception:
            pass
        invoke(player.complain, ())
        raise Stop

    return entry


def own_algorithm(plugin: Plugin, name: str, given: dict[str, Any]) -> OwnAlgorithm:
    algorithm = Algorithm(plugin.function, options=plugin.options, published=False, reads_margins=plugin.margins)
    return OwnAlgorithm(**vars(configure(name, algorithm, given, False)), plugin=plugin)
