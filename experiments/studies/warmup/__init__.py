"""How many calls an active ranker needs before it is of any use, and for how long it leads the sorts."""

from ....support.limits import MAX_K, MAX_N
from ....support.specs import Option
from ...framework.conditions import NOISES, QUALITIES
from ...framework.study import Several, Study
from .grid import measure
from .report import report

STUDY = Study(
    measure,
    report,
    trials=6_000,
    options={
        "min_gain": Option(1.0, 0.01, 100),
        "ns": Several((20, 50, 100, 300, 1000), 2, MAX_N),
        "ks": Several((1, 3, 10, 20, 50), 1, MAX_K),
        "noises": NOISES,
        "qualities": QUALITIES,
        "oracles": Several(("randomized", "bidirectional"), choices=("randomized", "bidirectional", "one-way")),
        "crossed": Option(False),
        "phase_noises": Several((0.25, 0.5, 1.0, 2.0, 4.0), 0.01, 100),
    },
    takes=("algorithms",),
    aliases={"margin": "min_gain"},
)
