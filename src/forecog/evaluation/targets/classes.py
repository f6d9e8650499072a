"""A class for each landmark, and a diagnosis at each later visit."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from forecog import stats
from forecog.evaluation.held_out import HeldOut
from forecog.evaluation.privacy import enough
from forecog.evaluation.targets.target import MetricRow, Target, VisitTarget, per_row
from forecog.stats import Statistic
from forecog.tasks import UNLABELLED


@dataclass(frozen=True, eq=False)
class Categorical(Target):
    """`rows` have a `label`, a position in `classes`."""

    classes: tuple[str, ...]

    @cached_property
    def truth(self) -> np.ndarray:
        return self.column("label")

    @cached_property
    def common(self) -> list[int]:
        """The classes with enough people to be reported on their own."""
        return [one for one in range(len(self.classes)) if enough(self.person[self.truth == one])]

    def chances(self, model: str) -> np.ndarray:
        """Rows by classes."""
        return self.ranking(model)

    @per_row
    def ranks(self, model: str) -> np.ndarray:
        return stats.percentile_ranks(self.chances(model))

    @per_row
    def likeliest(self, model: str) -> np.ndarray:
        return self.chances(model).argmax(axis=1)

    def regression_outcome(self) -> np.ndarray:
        return np.eye(len(self.classes))[self.truth]


@dataclass(frozen=True, eq=False)
class Classes(Categorical):
    kind, key, comparators = "classes", "classes", ("carry-forward", "logistic")
    primary, chance_metric = "accuracy", "auc"

    @classmethod
    def of(cls, held_out: HeldOut) -> Classes:
        examples = held_out.examples
        rows = pd.DataFrame({"landmark": np.arange(len(examples)), "label": examples.label})
        classes, horizons = examples.question.classes, examples.question.horizons
        label = f"class at {12 * horizons[-1]:g} months" if horizons else " or ".join(classes)
        return cls(held_out, "classes", label, rows[examples.label != UNLABELLED], classes)

    def subgroup_metrics(self, model: str) -> dict[str, Statistic]:
        metrics = {"accuracy": stats.accuracy(self.truth, self.likeliest(model))}
        if len(self.common) > 1:
            metrics["auc"] = self.discrimination(self.chances(model))
        return metrics

    def headline(self, model: str) -> dict[str, Statistic]:
        by_class = [self._of_class(self.chances(model), one) for one in np.unique(self.truth)]
        means = {name: stats.average([each[name] for each in by_class]) for name in by_class[0]}
        return self.subgroup_metrics(model) | means

    def details(self, model: str) -> Iterator[MetricRow]:
        for one in self.common:
            metrics = self._of_class(self.chances(model), one)
            yield from (MetricRow(*metric, self.person, f"class={self.classes[one]}") for metric in metrics.items())

    def ranking(self, model: str) -> np.ndarray:
        return self.read(model, "classes")

    def discrimination(self, ranking: np.ndarray) -> Statistic:
        return stats.average(
            [stats.auc(self.truth == one, ranking[:, one], strata=self.fold) for one in range(len(self.classes))]
        )

    def _of_class(self, chances: np.ndarray, one: int) -> dict[str, Statistic]:
        member, predicted = self.truth == one, chances.argmax(axis=1) == one
        return {
            "auc": stats.auc(member, chances[:, one], strata=self.fold),
            "average_precision": stats.average_precision(member, self.without_fold_effect(chances[:, one])),
            "precision": stats.precision(member, predicted),
            "recall": stats.recall(member, predicted),
            "f1": stats.f1(member, predicted),
        }


@dataclass(frozen=True, eq=False)
class Stages(Categorical, VisitTarget):
    kind, comparators = "stages", ("carry-forward",)
    primary, chance_metric = "mauc", "horizon_mauc"

    @classmethod
    def of(cls, held_out: HeldOut, later: pd.DataFrame) -> Stages:
        stages = held_out.examples.question.stages
        rows = later[["landmark", "time", "horizon"]].assign(label=pd.Index(stages).get_indexer(later["diagnosis"]))
        return cls(held_out, "stages", "later diagnosis", rows[(rows["label"] >= 0) & (rows["time"] > 0)], stages)

    @property
    def key(self) -> str:
        return f"stages/{self.classes[0]}"

    @per_row
    def chances(self, model: str) -> np.ndarray:
        return self._among_the_living(model, "time")

    def subgroup_metrics(self, model: str) -> dict[str, Statistic]:
        metrics = {"stage_accuracy": stats.accuracy(self.truth, self.likeliest(model))}
        if len(self.common) > 1:
            metrics["mauc"] = stats.multiclass_auc(self.truth, self.ranks(model), strata=self.fold)
        return metrics

    def headline(self, model: str) -> dict[str, Statistic]:
        return self.subgroup_metrics(model) | {"bca": stats.balanced_accuracy(self.truth, self.likeliest(model))}

    def ranking(self, model: str) -> np.ndarray:
        return self._among_the_living(model, "horizon")

    def discrimination(self, ranking: np.ndarray) -> Statistic:
        return stats.multiclass_auc(self.truth, ranking, strata=self.fold_and_horizon)

    def _among_the_living(self, model: str, times: str) -> np.ndarray:
        """A diagnosis was made, so the person had not died."""
        chances = np.column_stack([self.read_at(model, f"stages/{stage}", times) for stage in self.classes])
        return chances / np.maximum(chances.sum(axis=1, keepdims=True), 1e-12)
