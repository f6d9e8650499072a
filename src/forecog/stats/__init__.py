"""Statistics on plain arrays. Metrics return a `Statistic`: read its `value`, or hand it to a `Bootstrap`."""

from forecog.stats.bootstrap import Bootstrap, Estimate, bootstrap_weights, interval
from forecog.stats.calibration import calibration_line, calibration_slope, observed_over_expected, recalibrated
from forecog.stats.censoring import Censoring, Status
from forecog.stats.classification import (
    accuracy,
    average_precision,
    balanced_accuracy,
    confusion,
    f1,
    multiclass_auc,
    precision,
    recall,
    roc_curve,
)
from forecog.stats.concordance import auc, harrell_c, uno_c
from forecog.stats.incidence import aalen_johansen, kaplan_meier
from forecog.stats.regression import centred, correlation, coverage, coverage_error, mae, rmse, weighted_error
from forecog.stats.risk import (
    brier,
    converter_error,
    integrated_brier,
    net_benefit,
    observed_risk,
    restricted_error,
    skill,
    time_auc,
)
from forecog.stats.significance import chi_squared, holm, normal_p, overlap_p, welch_anova
from forecog.stats.statistic import Statistic, average, combine, mean

__all__ = [
    "Bootstrap",
    "Censoring",
    "Estimate",
    "Statistic",
    "Status",
    "aalen_johansen",
    "accuracy",
    "auc",
    "average",
    "average_precision",
    "balanced_accuracy",
    "bootstrap_weights",
    "brier",
    "calibration_line",
    "calibration_slope",
    "centred",
    "chi_squared",
    "combine",
    "confusion",
    "converter_error",
    "correlation",
    "coverage",
    "coverage_error",
    "f1",
    "harrell_c",
    "holm",
    "integrated_brier",
    "interval",
    "kaplan_meier",
    "mae",
    "mean",
    "multiclass_auc",
    "net_benefit",
    "normal_p",
    "observed_over_expected",
    "observed_risk",
    "overlap_p",
    "precision",
    "recalibrated",
    "recall",
    "restricted_error",
    "rmse",
    "roc_curve",
    "skill",
    "time_auc",
    "uno_c",
    "weighted_error",
    "welch_anova",
]
