"""A lab for LLM reranking: the same algorithms over simulated and real judges.

`rank` orders any items with a function that compares them, and `rerank` orders passages with a language model.
`simulate` measures algorithms over many trials, and `compare` tests which of them differ.
Names load on first use, so that importing is instant.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.5.0"

_HOMES = {
    "DuelrankError": ".support.errors",
    "InputError": ".support.errors",
    "JudgeError": ".support.errors",
    "Batched": ".oracles.judges.function",
    "TimeUp": ".oracles.judges.function",
    "Ranking": ".algorithms.ranking",
    "rank": ".api.ranking",
    "simulate": ".api.simulating",
    "compare": ".experiments.compare",
    "report": ".sim.report",
    "figures": ".paper_figs.redraw",
    "load_world": ".sim.collection",
    "load_judge": ".api.answers",
    "llm_judge": ".api.models",
    "rerank": ".api.reranking",
    "arerank": ".api.reranking",
    "rerank_lists": ".api.reranking",
    "record": ".api.recording",
    "Replay": ".oracles.llm.replay",
    "calibrate": ".sim.calibration.calibrate",
    "study": ".experiments.studies",
    "advise": ".experiments.advise",
    "sweep": ".experiments.sweep",
}

if TYPE_CHECKING:  # the same names, for editors and type checkers
    from . import plugins as plugins
    from .algorithms.ranking import Ranking as Ranking
    from .api.answers import load_judge as load_judge
    from .api.models import llm_judge as llm_judge
    from .api.ranking import rank as rank
    from .api.recording import record as record
    from .api.reranking import arerank as arerank
    from .api.reranking import rerank as rerank
    from .api.reranking import rerank_lists as rerank_lists
    from .api.simulating import simulate as simulate
    from .experiments.advise import advise as advise
    from .experiments.compare import compare as compare
    from .experiments.studies import study as study
    from .experiments.sweep import sweep as sweep
    from .oracles.judges.function import Batched as Batched
    from .oracles.judges.function import TimeUp as TimeUp
    from .oracles.llm.replay import Replay as Replay
    from .paper_figs.redraw import figures as figures
    from .sim.calibration.calibrate import calibrate as calibrate
    from .sim.collection import load_world as load_world
    from .sim.report import report as report
    from .support.errors import DuelrankError as DuelrankError
    from .support.errors import InputError as InputError
    from .support.errors import JudgeError as JudgeError
else:

    def __getattr__(name: str) -> Any:
        if name == "plugins":
            return importlib.import_module(".plugins", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module 'duelrank' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(_HOMES[name], __name__), name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted([*_HOMES, "plugins", "__version__"])
