"""Evaluation: folds, external validation, and every number in a report."""

from forecog.evaluation.added_value import AddedValue, assess_added_value
from forecog.evaluation.assessment import Assessment, assess
from forecog.evaluation.audits import cohort_leakage, find_leakage
from forecog.evaluation.case_mix import Records, compare_case_mix, compare_records
from forecog.evaluation.cohorts import CALIBRATION_METRICS, COHORT_COLUMNS, NEW_COHORT, POOLED, Cohorts
from forecog.evaluation.cross_validation import BOX, EPOCHS, Comparison, Fit, FitResult, run_fits, summarise_folds
from forecog.evaluation.definitions import METRICS, SCORE_METRICS, Metric
from forecog.evaluation.description import describe
from forecog.evaluation.folds import INNER_FOLDS, forecast_error, make_folds, most_folds, tune
from forecog.evaluation.hazard_ratios import HazardRatios
from forecog.evaluation.held_out import HeldOut
from forecog.evaluation.privacy import SMALLEST_GROUP
from forecog.evaluation.recalibration import assess_recalibration
from forecog.evaluation.subgroups import CALIBRATION_TOLERANCE, NEGLIGIBLE_ERROR, is_far_from_one, subgroup_variables
