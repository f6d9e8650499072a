"""Freeze other libraries' statistics on small synthetic data sets, as survival.json.

make .peers/oracles && .peers/oracles/bin/python tests/oracles/survival.py
"""

import json
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
from dcurves import dca
from lifelines import KaplanMeierFitter
from lifelines.utils import concordance_index
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sksurv import metrics as survival_metrics
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.nonparametric import CensoringDistributionEstimator, cumulative_incidence_competing_risks
from sksurv.util import Surv
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.oneway import anova_oneway

HORIZONS = [1.0, 2.0, 3.25, 4.0]
THRESHOLDS = [0.1, 0.2, 0.35, 0.5]
MOMENT = 1e-6


def follow_up(rng, people, *, censoring_offset):
    """Visits every half year and coarse risks, so that both are tied. Offset censorings never tie with events."""
    marker = rng.normal(size=people).round(1)
    event_time = np.ceil(2 * rng.exponential(5 * np.exp(-marker))) / 2
    last_seen = rng.integers(1, 13, people) / 2 + censoring_offset
    risks = 1 - np.exp(-np.outer(np.exp(0.8 * marker + rng.normal(0, 0.4, people).round(1)), HORIZONS) / 5)
    return np.minimum(event_time, last_seen), (event_time <= last_seen).astype(int), risks.round(2).clip(0.01, 0.99)


def survival(rng, *, censoring_offset):
    time, event, risks = follow_up(rng, 120, censoring_offset=censoring_offset)
    # scikit-survival's weights count a censoring as coming before a tied event, though its C-index counts it after.
    # Where there are such ties it is told the order, by moving each censoring a moment later.
    ordered = time + MOMENT * (event == 0) * (censoring_offset == 0)
    y = Surv.from_arrays(event == 1, ordered)
    observed = CensoringDistributionEstimator().fit(y)
    case = (event == 1) & (time <= 2)
    known = case | (ordered > 2)
    weights = 1 / observed.predict_proba(np.minimum(ordered, 2)[known])
    odds = np.log(risks[known, 1] / (1 - risks[known, 1]))
    line = LogisticRegression(C=np.inf, tol=1e-12, solver="newton-cholesky").fit(odds[:, None], case[known], weights)
    table = pd.DataFrame({"time": time, "event": event, "risk": risks[:, 1]})
    curves = dca(table, "event", ["risk"], THRESHOLDS, time=2.0, time_to_outcome_col="time")
    return {
        "time": time,
        "event": event,
        "risks": risks,
        "kaplan_meier": KaplanMeierFitter().fit(time, event).predict(HORIZONS).to_numpy(),
        "harrell": survival_metrics.concordance_index_censored(event == 1, time, risks[:, 1])[0],
        "harrell_lifelines": concordance_index(time, -risks[:, 1], event),
        "uno_until_4.1": survival_metrics.concordance_index_ipcw(y, y, risks[:, 1], tau=4.1)[0],
        "auc": survival_metrics.cumulative_dynamic_auc(y, y, risks, HORIZONS)[0],
        "brier": survival_metrics.brier_score(y, y, 1 - risks, HORIZONS)[1],
        "integrated_brier": survival_metrics.integrated_brier_score(y, y, 1 - risks, HORIZONS),
        "calibration_line_at_2": [line.intercept_[0], line.coef_[0, 0]],
        "net_benefit_at_2": curves.loc[curves["model"] == "risk", "net_benefit"].to_numpy(),
        "net_benefit_of_all_at_2": curves.loc[curves["model"] == "all", "net_benefit"].to_numpy(),
    }


def competing(rng):
    time, event, risks = follow_up(rng, 120, censoring_offset=0)
    event = event * rng.choice([1, 2], len(time), p=[0.6, 0.4])
    steps, incidence = cumulative_incidence_competing_risks(event, time)
    at_horizons = incidence[1:, np.searchsorted(steps, HORIZONS, side="right") - 1]
    return {"time": time, "event": event, "risks": risks, "incidence": at_horizons}


def cox(rng):
    x = rng.normal(size=(40, 3)).round(2)
    event_time = np.ceil(rng.exponential(4 * np.exp(-x @ [0.8, -0.5, 0])))
    last_seen = rng.integers(1, 8, len(x))
    time, event = np.minimum(event_time, last_seen), event_time <= last_seen
    frozen = {"x": x, "time": time, "event": event.astype(int), "curve_times": np.unique(time)}
    for alpha in (0, 1):
        model = CoxPHSurvivalAnalysis(alpha=alpha, ties="efron", tol=1e-12).fit(x, Surv.from_arrays(event, time))
        curves = model.predict_survival_function(x[:5], return_array=True)
        frozen[f"alpha_{alpha}"] = {"coefficients": model.coef_, "survival_of_first_5": curves}
    return frozen


def classes(rng):
    label = rng.choice(3, 90, p=[0.5, 0.3, 0.2])
    votes = rng.integers(1, 5, (90, 3)) + 2 * np.eye(3)[label] * rng.integers(0, 2, (90, 1))
    chances = votes / votes.sum(axis=1, keepdims=True)
    chosen, members = chances.argmax(axis=1), np.eye(3)[label]
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(label, chosen)
    false_rate, true_rate, _ = metrics.roc_curve(label == 1, chances[:, 1])
    return {
        "label": label,
        "chances": chances,
        "accuracy": metrics.accuracy_score(label, chosen),
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "auc": metrics.roc_auc_score(members, chances, average=None),
        "average_precision": metrics.average_precision_score(members, chances, average=None),
        "hand_till": metrics.roc_auc_score(label, chances, multi_class="ovo"),
        "one_against_rest_accuracy": [metrics.balanced_accuracy_score(label == k, chosen == k) for k in range(3)],
        "confusion": metrics.confusion_matrix(label, chosen),
        "roc_of_1_at_tenths": np.interp(np.arange(1, 10) / 10, false_rate, true_rate),
    }


def scores(rng):
    group = rng.choice(3, 60)
    observed = (25 + group * 0.5 + rng.normal(0, 1 + group)).round()
    forecast = (observed + rng.normal(0, 2, 60)).round(1)
    counts, p_values = np.array([[12, 5, 9], [7, 14, 10]]), [0.01, 0.04, 0.03, 0.005, 0.6]
    return {
        "observed": observed,
        "forecast": forecast,
        "group": group,
        "mae": metrics.mean_absolute_error(observed, forecast),
        "rmse": metrics.root_mean_squared_error(observed, forecast),
        "correlation": stats.pearsonr(observed, forecast).statistic,
        "welch_anova": anova_oneway(observed, group).pvalue,
        "welch_first_two": stats.ttest_ind(observed[group == 0], observed[group == 1], equal_var=False).pvalue,
        "counts": counts,
        "chi_squared": stats.chi2_contingency(counts, correction=False).pvalue,
        "fisher_first_two": stats.fisher_exact(counts[:, :2], alternative="greater").pvalue,
        "p_values": p_values,
        "holm": multipletests(p_values, method="holm")[1],
    }


def main():
    rng = np.random.default_rng(0)
    libraries = ["scikit-survival", "lifelines", "dcurves", "scikit-learn", "scipy", "statsmodels"]
    frozen = {
        "versions": {name: version(name) for name in libraries},
        "horizons": HORIZONS,
        "thresholds": THRESHOLDS,
        "tied_events": survival(rng, censoring_offset=0.125),
        "tied_with_censoring": survival(rng, censoring_offset=0),
        "competing": competing(rng),
        "cox": cox(rng),
        "classes": classes(rng),
        "scores": scores(rng),
    }
    lines = (f"{json.dumps(name)}: {json.dumps(part, default=np.ndarray.tolist)}" for name, part in frozen.items())
    Path(__file__).with_suffix(".json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
