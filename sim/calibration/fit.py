"""A fitted judge and its file. Nothing here needs JAX."""

import json
import math
import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from itertools import product
from os import PathLike, fspath
from typing import Any

import numpy as np
import pandas as pd

from ...corpora.text import json_records
from ...oracles.judges.presets import SET_TERMS, SHAPE, SINGLE_TERMS, range_of
from ...outputs.files import atomic_path
from ...support.errors import InputError
from ..fitted import FittedJudge

FORMAT_VERSION = 4  # 3 lacks single_noise, 2 all the FURTHER parameters, and 1 also the last two splits
Z = 1.959964
LOGISTIC_VARIANCE = math.pi**2 / 3
SPREADS = ("misread", "query_bias", "item_bias", "cycles", "order_noise", "temperature", "saturation")
PARAMETERS = ("signal", "lexical", "misread", "bias", "query_bias", "item_bias", "weak_bias", *SPREADS[3:])
FURTHER = (*SHAPE, *SINGLE_TERMS, *SET_TERMS)  # fitted after the likelihood's PARAMETERS, by matching statistics

# How often each variance counts in a margin's. Verdicts have no scale, so their fits hold the sum at 1.
VARIANCE_WEIGHTS = {"misread": 2, "query_bias": 1, "item_bias": 2, "cycles": 1, "order_noise": 1, "temperature": 1}

# The mean and variance of the grades in BM25's top 100 on TREC DL 2019 and 2020.
_TYPICAL_GRADES = 0.48, 0.79

# The splits that data may leave open, each a share from 0 to 1, and the share that a fit then assumes.
ASSUMED_SHARES = {"relevance": 0.5, "order": 0.5, "fresh": 0.0, "loops": 0.0, "irrelevant": 0.5}
_MOST_RELEVANCE = 0.95  # of the strengths' variance, where only a least signal is measured
_DRAWS_FOR_EXTREMES = 400


@dataclass(frozen=True)
class Unidentified:
    parameters: list[str]
    reason: str  # what the data lack, and what the fit assumes instead
    remedy: str


@dataclass(frozen=True)
class Uncertainty:
    """What was measured, and the splits of it that were not."""

    measured: dict[str, list[float]]  # a name -> its low limit, estimate and high limit
    correlation: list[list[float]]  # by sorted name, since JSON tools may reorder keys
    open_splits: list[str]
    max_temperature: float | None = None  # where repeats that agree bound it

    def __post_init__(self) -> None:
        if not set(self.open_splits) <= set(ASSUMED_SHARES):
            raise ValueError(f"unknown splits: {self.open_splits}")

    def values(self, column: int = 1) -> dict[str, float]:
        return {name: row[column] for name, row in self.measured.items()}

    def judge(self) -> dict[str, float]:
        """The parameters that fit the sample itself, with no split assumed."""
        return self._parameters_in(self.values())

    @staticmethod
    def _parameters_in(measured: Mapping[str, float]) -> dict[str, float]:
        return {name: measured[name] for name in (*PARAMETERS, *(name for name in FURTHER if name in measured))}

    def split(self, measured: Mapping[str, float], shares: Mapping[str, float]) -> dict[str, float]:
        """One judge out of those that the data cannot tell from `measured`."""
        judge = self._parameters_in(measured)
        if "relevance" in self.open_splits:
            mean, variance = _TYPICAL_GRADES
            judge["signal"] = measured["misread"] * math.sqrt(shares["relevance"] / variance)
            judge["misread"] *= math.sqrt(1 - shares["relevance"])
            judge["bias"] += 2 * judge["weak_bias"] * judge["signal"] * mean
        if "loops" in self.open_splits:
            judge["cycles"] = judge["misread"] * math.sqrt(2 * shares["loops"])
            judge["misread"] *= math.sqrt(1 - shares["loops"])
        if "irrelevant" in self.open_splits:
            share = min(shares["irrelevant"], _MOST_RELEVANCE)
            assumed = measured["misread"] * math.sqrt(share / (1 - share) / _TYPICAL_GRADES[1])
            judge["signal"] = max(judge["signal"], assumed) if share else judge["signal"]
        if "order" in self.open_splits:
            total = math.hypot(judge["cycles"], judge["order_noise"])
            judge["cycles"] = total * math.sqrt(1 - shares["order"])
            judge["order_noise"] = total * math.sqrt(shares["order"])
        if "fresh" in self.open_splits and shares["fresh"]:
            most = min(judge["cycles"], judge["order_noise"]) * math.sqrt(2 / LOGISTIC_VARIANCE)
            judge["temperature"] = shares["fresh"] * min(most, self.max_temperature or most)
            for name in ("cycles", "order_noise"):
                judge[name] = math.sqrt(max(judge[name] ** 2 - judge["temperature"] ** 2 * LOGISTIC_VARIANCE / 2, 0))
        return judge

    def intervals(self) -> dict[str, tuple[float, float]]:
        """Each parameter's 95% interval, stretched over every split that is open."""
        middle, judges = self.values(), []
        for column, *shares in product((0, 2), *[(0, 0.5, 1)] * len(ASSUMED_SHARES)):
            ends = self.values(int(column)) | {"weak_bias": middle["weak_bias"]}
            judges.append(self.split(ends, dict(zip(ASSUMED_SHARES, shares, strict=True))))
        intervals = {name: (min(j[name] for j in judges), max(j[name] for j in judges)) for name in judges[0]}
        return intervals | {"weak_bias": (self.measured["weak_bias"][0], self.measured["weak_bias"][2])}

    def draws(self, count: int, seed: int) -> list[dict[str, float]]:
        """Correlated normals, bent on each side to meet each interval's end; open splits are uniform."""
        random = np.random.default_rng(seed)
        names = sorted(self.measured)
        low, middle, high = np.array([self.measured[name] for name in names]).T
        # What later formats added is drawn last, so that the same measurements keep their draws.
        late = np.isin(names, FURTHER) & (np.count_nonzero(self.correlation, axis=0) == 1)
        z, correlation = np.empty((count, len(names))), np.array(self.correlation)[np.ix_(~late, ~late)]
        z[:, ~late] = random.multivariate_normal(0 * middle[~late], correlation, count, "ignore", method="eigh")
        shares = np.hstack([random.random((count, 3)), random.random((count, len(ASSUMED_SHARES) - 3))])
        z[:, late] = random.normal(size=(count, late.sum()))
        values = middle + z / Z * np.where(z > 0, high - middle, middle - low)
        ranges = [range_of(name) if name in FURTHER else (0 if name in SPREADS else -np.inf, np.inf) for name in names]
        values = values.clip(*np.transpose(ranges))
        return [
            self.split(dict(zip(names, row, strict=True)), dict(zip(ASSUMED_SHARES, share, strict=True)))
            for row, share in zip(values.tolist(), shares.tolist(), strict=True)
        ]


@dataclass(frozen=True)
class Fit:
    """A synthetic judge fitted to a real one. Pass it as the `judge` of `simulate`, `compare`, `advise` or a study.

    Attributes:
        parameters: The estimates, by the names in docs/simulator.md.
        intervals: The 95% interval of each, and of `trust`. None where the data say nothing.
        trust: How far `bayes` should trust this judge. None where the data cannot tell.
        unidentified: What the data leave open, each with its `parameters`, its `reason` and a `remedy`.
        data: Counts of what was fitted, `has_margins` and `log_likelihood`.
        strengths: The judge's fitted opinion of each candidate. It is not saved.
    """

    parameters: dict[str, float]
    intervals: dict[str, tuple[float, float] | None]
    trust: float | None
    unidentified: list[Unidentified]
    data: dict[str, Any]
    uncertainty: Uncertainty = field(repr=False)
    strengths: pd.DataFrame | None = field(default=None, repr=False, compare=False)

    def draws(self, count: int, seed: int = 0) -> list[dict[str, float]]:
        """The parameters of `count` judges that the data allow, in proportion to how well they do."""
        return self.uncertainty.draws(count, seed)

    @property
    def gaps_in_quality(self) -> list[Unidentified]:
        """What leaves it open how well the judge sees relevance, and so what reranking gains."""
        return [gap for gap in self.unidentified if {"signal", "misread"} & set(gap.parameters)]

    def as_judge(self, held: Mapping[str, object] | None = None) -> FittedJudge:
        """For the simulator, with the parameters `held` in place of the fitted ones."""
        held, gaps = dict(held or {}), self.gaps_in_quality
        plain = FittedJudge(has_margins=bool(self.data.get("has_margins", True)), trust=None if gaps else self.trust)
        judge = plain.replace(**self.parameters | held)
        if {name for gap in gaps for name in gap.parameters} & {"signal", "misread"} <= held.keys():
            return judge
        message = "the fit does not measure how well its judge sees relevance, so any NDCG rests on an assumption"
        warnings.warn(f"{message}. To settle it, {gaps[0].remedy}", stacklevel=1)
        drawn = [plain.replace(**draw | held) for draw in self.draws(_DRAWS_FOR_EXTREMES)]
        drawn.sort(key=lambda each: math.atan2(each.signal, each.misread))
        return replace(judge, extremes=(drawn[len(drawn) // 40], drawn[-1 - len(drawn) // 40]))

    def table(self) -> pd.DataFrame:
        """A row for each parameter and for trust: estimate, low, high, and whether the data identify it."""
        assumed = {name for gap in self.unidentified for name in gap.parameters}
        assumed |= {name for name in FURTHER if not self.intervals.get(name)}
        rows = [
            (name, value, *(self.intervals[name] or (None, None)), name not in assumed)
            for name, value in (self.parameters | {"trust": self.trust}).items()
        ]
        return pd.DataFrame(rows, columns=["parameter", "estimate", "low", "high", "identified"])

    def _repr_html_(self) -> str:
        from ...outputs.markdown import as_html, escaped, frame_table

        gaps = [escaped(f"{', '.join(gap.parameters)}: {gap.reason}.") for gap in self.unidentified]
        title = f"A judge fitted to {self.data.get('judgements', 0):,} judgements, with 95% intervals."
        return as_html("\n\n".join([title, str(frame_table(self.table())), *gaps]))

    def to_json(self) -> str:
        content = {"format_version": FORMAT_VERSION, **asdict(replace(self, strengths=None))}
        del content["strengths"]
        lines = (f" {json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in content.items())
        return "{\n" + ",\n".join(lines) + "\n}\n"

    def save(self, path: str | PathLike[str]) -> None:
        """Write it as JSON. A file whose name ends in .json can then be named as a judge."""
        with atomic_path(fspath(path)) as scratch:
            scratch.write_text(self.to_json(), encoding="utf-8")


def load_fit(path: str | PathLike[str]) -> Fit:
    """Read what `Fit.save` or `duelrank calibrate` wrote."""
    path = fspath(path)
    try:
        ((_, content),) = json_records(path)
        if content["format_version"] > FORMAT_VERSION:
            version = content["format_version"]
            raise InputError(f"{path} has format {version}, and this duelrank reads {FORMAT_VERSION}: upgrade it")
        fit = Fit(
            parameters={name: float(value) for name, value in content["parameters"].items()},
            intervals={name: ends and (float(ends[0]), float(ends[1])) for name, ends in content["intervals"].items()},
            trust=None if content["trust"] is None else float(content["trust"]),
            unidentified=[Unidentified(**gap) for gap in content["unidentified"]],
            data=dict(content["data"]),
            uncertainty=Uncertainty(**content["uncertainty"]),
        )
        fit.draws(1)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, IndexError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else "its content is damaged"
        raise InputError(f"{path} is not a fit that duelrank calibrate wrote: {cause}") from None
    return fit
