"""The judges and lists on which the three questions are answered."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from duelrank import load_judge, load_world
from duelrank.corpora.scores import read_scores
from duelrank.corpora.trec import read_qrels, read_run
from duelrank.experiments.framework.cases import make_case
from duelrank.experiments.framework.study import Case

RECORDING, SYNTHETIC = "flan-t5-large-dl19", "like-flan-t5-xl"
N, K, RECORDED_KS = 100, 10, (3, 10)
QUIET = {"threads": 1, "progress": False}

_ADDED = ("bias", "query_bias", "item_bias", "cycles", "order_noise")  # to a file of scores
_YEARS = ("dl19", "dl20")
_IMITATED = "Flan-T5-XL"
_MODELS = {
    "flan-t5-large": "Flan-T5-large",
    "flan-t5-xl": _IMITATED,
    "mistral-7b-v0.3": "Mistral-7B",
    "qwen2.5-72b-awq": "Qwen2.5-72B",
}
_STAGES = {"BM25": (".run", list(_MODELS)), "E5": (".e5.run", ["flan-t5-xl"])}


@dataclass(frozen=True, eq=False)
class Subject:
    name: str
    stage: str
    judge: Any
    world: Any
    n: int = N
    k: int = K
    yearly_worlds: tuple[Any, ...] = ()

    def case(self, trials_a_query: int, **options: Any) -> Case:
        trials = trials_a_query * self.world.query_count
        return make_case(self.judge, self.world, self.n, self.k, trials, 0, options=options, threads=1, show=False)

    def years(self) -> list["Subject"]:
        return [replace(self, world=world) for world in self.yearly_worlds]

    @cached_property
    def scores_alone(self) -> "Subject":
        """With none of the simulated terms, so that the higher score always wins."""
        return replace(self, judge=self.judge.replace(**dict.fromkeys(_ADDED, 0)))


@dataclass(frozen=True)
class Subjects:
    data: Path
    recorded: list[Subject]  # one for each k
    scored: list[Subject]
    synthetic: dict[str, Subject]  # on each first stage's lists

    @property
    def real(self) -> list[Subject]:
        return [*self.recorded, *self.scored]

    @property
    def every(self) -> list[Subject]:
        return [*self.real, *self.synthetic.values()]

    def stand_in(self, subject: Subject) -> Subject:
        """The synthetic judge on its lists."""
        return replace(subject, judge=SYNTHETIC) if subject in self.recorded else self.synthetic[subject.stage]

    def imitated(self, stage: str) -> Subject:
        """The model that the synthetic judge was fitted to."""
        return next(it for it in self.scored if it.name == f"{_IMITATED} on {stage}")


def load_subjects(data: Path) -> Subjects:
    qrels, scored, synthetic = [read_qrels(data / f"trec-dl/{year}.qrels") for year in _YEARS], [], {}
    for stage, (ending, models) in _STAGES.items():
        runs = [read_run(data / f"trec-dl/{year}{ending}").query(f"rank <= {N}") for year in _YEARS]
        runs = [run.loc[run["query_id"].isin(own["query_id"])] for run, own in zip(runs, qrels, strict=True)]
        both, yearly = load_world(pd.concat(runs), pd.concat(qrels)), tuple(map(load_world, runs, qrels))
        for model in models:
            scores = pd.concat(read_scores(data / f"scores/{year}.{stage.lower()}.{model}.tsv.gz") for year in _YEARS)
            name = f"{_MODELS[model]} on {stage}"
            scored.append(Subject(name, stage, load_judge(scores), both, yearly_worlds=yearly))
        synthetic[stage] = Subject(f"*Synthetic on {stage}*", stage, SYNTHETIC, both)
    judge, world = load_judge(RECORDING), load_world(RECORDING, qrels[0])
    depth = int(min(judge.depth(world), N))
    recorded = [Subject(f"the recording at k = {k}", "BM25", judge, world, depth, k) for k in RECORDED_KS]
    return Subjects(data, recorded, scored, synthetic)
