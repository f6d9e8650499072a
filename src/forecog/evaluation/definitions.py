"""The name, label and reading of every metric."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

from forecog.tasks import Question


@dataclass(frozen=True)
class Metric:
    label: str
    target: str
    better: Literal["higher", "lower", "nearer", "neither"]
    meaning: str
    """What a headline row measures, in a sentence."""
    format: str = ".3f"
    ideal: float | None = None
    """The value to be nearer to."""

    def show(self, value: float, *, signed: bool = False) -> str:
        return format(value, f"{'+' if signed else ''}z{self.format}")


# fmt: off
METRICS = {
    "c_index": Metric("Harrell's C", "risk", "higher",
        "How often the person who reached the endpoint sooner had the higher risk. Chance is 0.5."),
    "truncated_c": Metric("Harrell's C by a horizon", "risk", "higher",
        "The same for endpoints seen by one horizon, ranking by the risk at that horizon."),
    "uno_c": Metric("Uno's C", "risk", "higher", "The same, weighted so as not to depend on censoring."),
    "time_auc": Metric("Time-dependent AUC", "risk", "higher",
        "How often someone who reached the endpoint by the main horizon had a higher risk than someone who did not."),
    "brier": Metric("Brier score", "risk", "lower",
        "The squared error of the risks, averaged up to the last estimable horizon."),
    "diagnosis_brier": Metric("Brier score for diagnosis", "risk", "lower",
        "The squared error against diagnoses made by a horizon, as tools that ignore unseen onset report it."),
    "null_brier": Metric("Null Brier score", "risk", "neither", "The Brier score of giving everyone the same risk."),
    "brier_skill": Metric("Brier skill", "risk", "higher", "The share of the null Brier score removed.", ".1%"),
    "calibration_slope": Metric("Calibration slope", "risk", "nearer",
        "At the main horizon. Below 1, the risks are too extreme; above 1, too timid.", ".2f", 1),
    "observed_expected": Metric("Observed/expected", "risk", "nearer",
        "At the main horizon. Above 1, the risks are too low overall.", ".2f", 1),
    "competing_observed_expected": Metric("Observed/expected, competing event", "risk", "nearer",
        "The same for the competing event.", ".2f", 1),
    "mae_days": Metric("MAE among converters (days)", "risk", "lower",
        "The error of the forecast time, among those seen to convert. It favours models that forecast early.", ".0f"),
    "restricted_mae_days": Metric("MAE with censoring (days)", "risk", "lower",
        "The error of everyone's time free of the endpoint, up to the last estimable horizon.", ".0f"),
    "accuracy": Metric("Accuracy", "classes", "higher", "The share put in the right class.", ".1%"),
    "auc": Metric("AUC", "classes", "higher", "Each class against the rest, averaged over classes. Chance is 0.5."),
    "average_precision": Metric("Average precision", "classes", "higher",
        "The area under the precision-recall curve, averaged over classes."),
    "precision": Metric("Precision", "classes", "higher", "Of those put in a class, the share who belong in it."),
    "recall": Metric("Recall", "classes", "higher", "Of a class's members, the share found (sensitivity)."),
    "f1": Metric("F1", "classes", "higher", "The harmonic mean of precision and recall, averaged over classes."),
    "mauc": Metric("mAUC", "stages", "higher", "TADPOLE's mean AUC over pairs of later diagnoses. Chance is 0.5."),
    "horizon_mauc": Metric("mAUC within horizons", "stages", "higher",
        "The same among visits that lie equally far ahead, so that the passing of time gives no help."),
    "bca": Metric("BCA", "stages", "higher", "TADPOLE's mean of sensitivity and specificity over later diagnoses."),
    "stage_accuracy": Metric("Diagnosis accuracy", "stages", "higher", "The share of later diagnoses right.", ".1%"),
}
SCORE_METRICS = {
    "mae": Metric("MAE", "", "lower", "The mean absolute error over later visits.", ".2f"),
    "rmse": Metric("RMSE", "", "lower", "The root mean squared error over later visits.", ".2f"),
    "correlation": Metric("correlation", "", "higher", "Pearson's r between forecast and observed."),
    "horizon_correlation": Metric("correlation within horizons", "", "higher",
        "The same among visits that lie equally far ahead, so that the passing of time gives no help."),
    "coverage": Metric("90% coverage", "", "nearer", "The share of scores inside their 90% interval.", ".1%", 0.9),
    "width": Metric("90% width", "", "neither", "The mean width of the 90% intervals.", ".2f"),
    "interval_score": Metric("interval score", "", "lower",
        "The 90% interval's width, plus 20 times the distance of any score outside it.", ".2f"),
    "wes": Metric("WES", "", "lower", "TADPOLE's absolute error, weighted by the 50% interval's narrowness.", ".2f"),
    "cpa": Metric("CPA", "", "lower", "TADPOLE's distance from one half of the 50% intervals' coverage."),
}
SCORE_METRICS |= {
    f"cumulative_{name}": replace(metric, label=f"{metric.label} up to a horizon")
    for name, metric in SCORE_METRICS.items()
    if name in ("mae", "coverage", "interval_score")
}
"""Each is named after its score, as in `mmse_mae`."""
# fmt: on


def define_metrics(question: Question) -> dict[str, Metric]:
    return METRICS | {
        f"{score.name}_{name}": replace(metric, label=f"{score.label} {metric.label}", target=score.name)
        for score in question.scores
        for name, metric in SCORE_METRICS.items()
    }
