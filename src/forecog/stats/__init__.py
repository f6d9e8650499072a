"""Statistics on plain arrays. Metrics return a `Statistic`: read its `value`, or hand it to a `Bootstrap`."""

from forecog.stats.bootstrap import Bootstrap, Estimate, Statistic, average, bootstrap_weights, combine, interval, mean
from forecog.stats.censoring import (
    Censoring,
    Chances,
    Status,
    aalen_johansen,
    kaplan_meier,
    martingale_residuals,
    pseudo_observations,
)
from forecog.stats.concordance import auc, auc_value, harrell_c, multiclass_auc, percentile_ranks, time_auc, uno_c
from forecog.stats.hazard_information import IllnessDeathFit
from forecog.stats.hazard_regression import (
    ASSUMED_EXCESS_MORTALITY,
    IllnessDeath,
    PenalisedLikelihood,
    assumes_excess,
    fit_illness_death,
    midpoints,
)
from forecog.stats.illness_death import (
    Expected,
    Hazards,
    Likelihood,
    Observed,
    cumulative_risks,
    draw_onsets,
    posterior_risks,
    risks_at,
    time_grid,
)
from forecog.stats.metrics import (
    accuracy,
    average_precision,
    balanced_accuracy,
    centred,
    confusion,
    correlation,
    coverage,
    coverage_error,
    f1,
    interval_score,
    mae,
    precision,
    recall,
    rmse,
    roc_curve,
    weighted_error,
)
from forecog.stats.people import headcount
from forecog.stats.recalibration import LogRate, Recalibration, Term, Transitions
from forecog.stats.risk import (
    brier,
    calibration_line,
    calibration_slope,
    converter_error,
    decision_curve,
    integrated_brier,
    net_benefit,
    observed_over_expected,
    observed_risk,
    recalibrated,
    restricted_error,
    skill,
)
from forecog.stats.shrinkage import error_correction, influence, interval_correction, spike_and_slab
from forecog.stats.significance import Z_95, chi_squared, fisher_exact, holm, likelihood_ratio_p, normal_p, welch_anova
from forecog.stats.solver import Solution, maximise
