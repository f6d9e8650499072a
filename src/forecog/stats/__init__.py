"""Statistics on plain arrays. Metrics return a `Statistic`: read its `value`, or hand it to a `Bootstrap`."""

from forecog.stats.bootstrap import Bootstrap, Estimate, Statistic, average, bootstrap_weights, combine, interval, mean
from forecog.stats.calibration import calibration_line, calibration_slope, observed_over_expected, recalibrated
from forecog.stats.censoring import Censoring, Status, aalen_johansen, kaplan_meier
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
from forecog.stats.significance import chi_squared, fisher_exact, holm, normal_p, welch_anova
