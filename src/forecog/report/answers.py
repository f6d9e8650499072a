"""The rules behind the first screen's answers. `templates/answers.jinja` puts what they decide into words."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from forecog.evaluation import (
    CALIBRATION_METRICS,
    CALIBRATION_TOLERANCE,
    NEGLIGIBLE_ERROR,
    NEW_COHORT,
    POOLED,
    Cohorts,
    Metric,
    is_far_from_one,
)
from forecog.evaluation.comparisons import LEVEL
from forecog.report import wording
from forecog.report.content import Content
from forecog.report.document import Cell
from forecog.report.estimates import Estimates, Target

LEAST_DISCRIMINATION = 0.6
"""Of C or an AUC."""
MOST_BEHIND = 0.05
"""How far behind its comparator a model's C or AUC may be."""
WIDEST_INTERVAL = 0.25
"""How far from 1 the interval of a calibration figure may reach, for the figure to be called good."""
NARROW_COVERAGE, SURE_COVERAGE = 0.88, 0.85
"""A 90% interval is too narrow if its coverage is clearly below the first, and sound if clearly above the second."""

Standing = Literal["good", "near", "unknown", "poor"]
Skill = Literal["too few", "chance", "behind", "weak", "sound"]
_BEST_FIRST: tuple[Standing, ...] = ("good", "near", "unknown", "poor")


def standing(value: float, low: float, high: float) -> Standing:
    """Of a figure that should be 1. An interval that merely includes 1 does not show that it is."""
    error = abs(value - 1) if low > 1 or high < 1 else 0
    if error > NEGLIGIBLE_ERROR:
        return "poor" if error > CALIBRATION_TOLERANCE else "near"
    return "good" if low >= 1 - WIDEST_INTERVAL and high <= 1 + WIDEST_INTERVAL else "unknown"


class Check(NamedTuple):
    """How observed/expected or the calibration slope stands."""

    metric: str
    value: float
    standing: Standing

    @property
    def is_fault(self) -> bool:
        return self.standing in ("near", "poor")


@dataclass(frozen=True, eq=False)
class AcrossCohorts:
    """What the meta-analysis of several cohorts says of one model."""

    cohorts: Cohorts
    model: str
    definitions: Mapping[str, Metric]

    @property
    def noun(self) -> str:
        return self.cohorts.noun

    @cached_property
    def metrics(self) -> list[str]:
        """Those that some cohort has a figure for."""
        return [metric for metric in self.cohorts.figures["metric"].unique() if len(self.rows(metric))]

    @property
    def pooled_metrics(self) -> list[str]:
        """Those that two cohorts or more have a figure for."""
        return [metric for metric in self.metrics if self.heterogeneity(metric)]

    def rows(self, metric: str) -> pd.DataFrame:
        return self.cohorts.of(self.model, metric)

    def cell(self, cohort: str, metric: str) -> Cell:
        return wording.estimate(*self.cohorts.get(cohort, self.model, metric), self.definitions[metric].format)

    def mean(self, metric: str) -> Cell:
        return self.cell(POOLED, metric)

    def new_range(self, metric: str) -> str:
        """The prediction interval. That of a ratio may span several powers of ten."""
        if metric != "observed_expected" or not self.heterogeneity(metric):
            return self.cell(NEW_COHORT, metric).detail
        _, *ends = self.cohorts.get(NEW_COHORT, self.model, metric)
        return " to ".join(wording.number(end, wording.three_figures(end)) for end in ends)

    def heterogeneity(self, metric: str) -> Any:
        """Its row of `Cohorts.heterogeneity`, or None if too few cohorts could be pooled."""
        rows = self.cohorts.heterogeneity.itertuples()
        return next((row for row in rows if (row.model, row.metric) == (self.model, metric)), None)

    def differs(self, metric: str) -> bool:
        """Whether the cohorts differ by more than chance."""
        return bool((row := self.heterogeneity(metric)) and row.p_value < LEVEL)

    def miscalibrated(self, metric: str) -> list[str]:
        """The cohorts in which a figure that should be 1 clearly is not."""
        return [row.Index for row in self.rows(metric).itertuples() if standing(row.value, row.low, row.high) == "poor"]

    def varies(self, metric: str) -> bool:
        """Whether the cohorts' calibration differs by more than chance, and by enough to matter."""
        return self.differs(metric) and bool(self.miscalibrated(metric))

    @property
    def levels_differ(self) -> bool:
        return self.varies("observed_expected")

    @property
    def poorly_ranked(self) -> list[str]:
        rows = self.rows("c_index")
        return list(rows.index[rows["value"] < LEAST_DISCRIMINATION])

    def check(self, metric: str) -> Check:
        """Of the mean. A few cohorts give it a wide interval, so it is also poor if most of them err on its side."""
        value, low, high = self.cohorts.get(POOLED, self.model, metric)
        rows = self.rows(metric)
        alike = (rows.loc[self.miscalibrated(metric), "value"] > 1) == (value > 1)
        most_err = 2 * alike.sum() > len(rows) > 1 and abs(value - 1) > CALIBRATION_TOLERANCE
        return Check(metric, value, "poor" if most_err else standing(value, low, high))


@dataclass(frozen=True, eq=False)
class Answers:
    """Does the first model beat its comparator, is it calibrated, and can it be used?"""

    content: Content
    estimates: Estimates

    # Does it beat its comparator?

    @property
    def main(self) -> Target | None:
        """The outcome that the answers rest on: the risk, or else the first score."""
        return next(iter(self.estimates.verdicts), None)

    @property
    def rivals(self) -> list[str]:
        comparators = dict.fromkeys(target.comparator for target in self.estimates.verdicts)
        return [model for model in comparators if model not in ("", self.estimates.first)]

    @property
    def beats(self) -> tuple[str, bool]:
        """The verdicts on all its outcomes in a word, and whether it lost on any."""
        verdicts, wins = {row.verdict for row in self.estimates.verdicts.values()}, {"better", "informative"}
        lost = "worse" in verdicts
        if verdicts & wins:
            return "all" if verdicts <= wins else "some", lost
        if verdicts == {"too few"}:
            return "too few", lost
        return "unclear" if "unclear" in verdicts and not lost else "none", lost

    @property
    def other_verdicts(self) -> dict[tuple[str, str], list[str]]:
        """The labels of the other outcomes, by their verdict and their comparator."""
        labels: dict[tuple[str, str], list[str]] = {}
        for target, row in list(self.estimates.verdicts.items())[1:]:
            compared = row.verdict in ("better", "unclear", "worse")
            labels.setdefault((row.verdict, target.comparator if compared else ""), []).append(target.label)
        return labels

    def skill(self, target: Target) -> Skill:
        """How well it ranks or forecasts, which no recalibration can mend."""
        verdict = self.estimates.verdicts[target].verdict
        if verdict in ("too few", "chance"):
            return verdict
        own, other = (self.estimates.get(each, target.metric)[0] for each in (self.estimates.first, target.comparator))
        if verdict == "worse" and (target.kind == "score" or other - own > MOST_BEHIND):
            return "behind"
        at_best = np.fmax(*self.estimates.get(self.estimates.first, target.chance_metric)[::2])
        return "weak" if target.kind == "risk" and at_best < LEAST_DISCRIMINATION else "sound"

    @property
    def unreliable_outcomes(self) -> list[str]:
        return [target.label for target in list(self.estimates.verdicts)[1:] if self.skill(target) != "sound"]

    # Is it calibrated?

    @property
    def has_risks(self) -> bool:
        return self.estimates.has(self.estimates.first, "c_index")

    @cached_property
    def across(self) -> AcrossCohorts | None:
        cohorts = self.content.assessment.cohorts
        return AcrossCohorts(cohorts, self.estimates.first, self.estimates.definitions) if cohorts else None

    @property
    def levels_differ(self) -> bool:
        return bool(self.across and self.across.levels_differ)

    @cached_property
    def checks(self) -> list[Check]:
        """At the main horizon. Cohorts of different levels bend the slope when mixed, so it is then judged within."""
        if self.across and self.levels_differ:
            return [self.across.check("calibration_slope")]
        figures = {metric: self.estimates.get(self.estimates.first, metric) for metric in CALIBRATION_METRICS}
        return [Check(metric, each[0], standing(*each)) for metric, each in figures.items()]

    @property
    def faults(self) -> list[Check]:
        return [check for check in self.checks if check.is_fault]

    @cached_property
    def horizon_faults(self) -> dict[bool, list[float]]:
        """The other horizons at which the risks are grossly wrong, by whether they are too low there."""
        wrong: dict[bool, list[float]] = {}
        for years in self.estimates.horizons("risk"):
            if years != self.content.assessment.main_horizon and (ratio := self._if_gross("observed_expected", years)):
                wrong.setdefault(ratio > 1, []).append(years)
        return wrong

    @property
    def competing_fault(self) -> float | None:
        """Observed/expected for the competing event, if it is grossly wrong."""
        return self._if_gross("competing_observed_expected", None)

    def _if_gross(self, metric: str, years: float | None) -> float | None:
        """Among so many figures, only one that is far from 1, and clearly so, is named."""
        value, low, high = self.estimates.get(self.estimates.first, metric, horizon=years)
        return value if is_far_from_one(value, low, high) else None

    @cached_property
    def flagged_groups(self) -> list[Any]:
        """The flagged rows of `Assessment.subgroup_tests`, the clearest first, with each group's names and size."""
        assessment = self.content.assessment
        if assessment.subgroup_tests.empty:
            return []
        flagged = assessment.subgroup_tests.query("flagged").sort_values("p_value", kind="stable")
        return list(flagged.merge(assessment.subgroups.query("target == 'risk'"), on="subgroup").itertuples())

    @property
    def miscalibrated_groups(self) -> list[Any]:
        return [row for row in self.flagged_groups if row.metric in CALIBRATION_METRICS]

    @property
    def poorly_ranked_groups(self) -> list[Any]:
        return [row for row in self.flagged_groups if row.metric not in CALIBRATION_METRICS]

    @cached_property
    def calibration(self) -> Standing | Literal["levels differ", "poor elsewhere", "poor in a group"]:
        """The worst of what is known about the risks."""
        worst = max((check.standing for check in self.checks), key=_BEST_FIRST.index)
        if self.levels_differ:
            return "levels differ"
        if worst == "poor":
            return worst
        if self.miscalibrated_groups:
            return "poor in a group"
        return "poor elsewhere" if self.horizon_faults or self.competing_fault else worst

    @property
    def worse_than_one_risk(self) -> bool:
        return self.estimates.get(self.estimates.first, "brier_skill")[0] < 0

    @property
    def risks_are_wrong(self) -> bool:
        """For people as a whole. A fault in one group limits whom the model is for, and is judged apart."""
        elsewhere = self.horizon_faults or self.competing_fault
        wrong = self.calibration in ("poor", "levels differ") or elsewhere or self.worse_than_one_risk
        return self.has_risks and bool(wrong)

    @property
    def coverages(self) -> dict[str, str]:
        """The metric of each score's 90% intervals, by the score's label."""
        metrics = {target.label: target.metric_named("coverage") for target in self.estimates.of_kind("score")}
        return {label: metric for label, metric in metrics.items() if self.estimates.has(self.estimates.first, metric)}

    @property
    def narrow_intervals(self) -> dict[str, str]:
        """Those of the `coverages` that clearly held too few scores."""
        highs = {metric: self.estimates.get(self.estimates.first, metric)[2] for metric in self.coverages.values()}
        return {label: metric for label, metric in self.coverages.items() if highs[metric] < NARROW_COVERAGE}

    @property
    def intervals_hold(self) -> bool:
        lows = (self.estimates.get(self.estimates.first, metric)[1] for metric in self.coverages.values())
        return all(low >= SURE_COVERAGE for low in lows)

    # Can it be used?

    @cached_property
    def audit_flags(self) -> list[str]:
        """The gravest first: an input that gives the answer away, then the strongest shortcut."""
        audits = self.content.assessment.audits
        if audits.empty:
            return []
        ranked = audits.assign(mild=audits["audit"].eq("context"), gain=audits["value"] - audits["chance"])
        flagged = ranked[ranked["flagged"]].sort_values(["mild", "gain"], ascending=[True, False])
        return list(flagged["finding"].unique())

    @property
    def may_leak(self) -> bool:
        audits = self.content.assessment.audits
        return len(audits) > 0 and bool((audits["flagged"] & audits["audit"].ne("context")).any())

    @property
    def is_sound(self) -> bool:
        return self.main is not None and self.skill(self.main) == "sound"

    @property
    def recalibration(self) -> Any:
        """Where a frozen model's risks are wrong, the row that says what recalibrating would gain. Otherwise None."""
        if not (self.content.external and self.risks_are_wrong):
            return None
        wanted = self.estimates.first, self.content.assessment.main_horizon
        rows = self.content.external.recalibration.itertuples()
        return next((row for row in rows if (row.model, row.horizon) == wanted), None)

    @property
    def verdict(self) -> Literal["usable", "after update", "not usable"]:
        """On a frozen model in a new cohort."""
        beyond_mending = (row := self.recalibration) is not None and row.brier_after >= row.null_brier
        if self.may_leak or not self.is_sound or beyond_mending:
            return "not usable"
        return "after update" if self.risks_are_wrong or self.narrow_intervals else "usable"
