"""A lab for pairwise LLM reranking. Names load on first use, so that importing is instant."""

import importlib
from typing import Any

__version__ = "0.3.0"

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


def __getattr__(name: str) -> Any:
    if name == "plugins":
        return importlib.import_module(".plugins", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module 'duelrank' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(_HOMES[name], __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted([*_HOMES, "__version__"])
