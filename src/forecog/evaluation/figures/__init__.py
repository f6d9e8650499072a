"""The points of every figure about the models: curves on fixed grids, and means of bins."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

import pandas as pd

from forecog.evaluation.figures import discrimination, risk, scores
from forecog.evaluation.privacy import enough
from forecog.evaluation.targets import Categorical, Risk, Score, Target
from forecog.stats import Bootstrap

_COLUMNS = {
    "curves": ["model", "grouping", "group", "outcome", "years", "predicted", "observed", "low", "high", "people"],
    "calibration": ["model", "horizon", "predicted", "observed", "low", "high", "people"],
    "decisions": ["model", "horizon", "threshold", "net_benefit", "act_on_all"],
    "roc": ["model", "target", "group", "horizon", "false_rate", "sensitivity", "auc"],
    "confusion": ["model", "target", "observed", "predicted", "count", "share"],
    "agreement": ["model", "score", "horizon", "predicted", "observed", "sd", "people"],
    "mean_scores": ["model", "score", "group", "horizon", "predicted", "observed", "people"],
    "coverage": ["model", "score", "by", "group", "coverage", "low", "high", "width", "people"],
}


def figure_tables(targets: Sequence[Target], models: Sequence[str], bootstrap: Bootstrap) -> dict[str, pd.DataFrame]:
    records: dict[str, list[tuple]] = defaultdict(list)
    for target in targets:
        for place, model in enumerate(model for model in models if model in target.models):
            own = target.forecast_by(model)
            if not enough(own.person):
                continue
            for table, rows in _tables(own, model, bootstrap, first=place == 0).items():
                records[table] += [(model, *row) for row in rows]
    return {table: pd.DataFrame(records[table], columns=columns) for table, columns in _COLUMNS.items()}


def _tables(target: Target, model: str, bootstrap: Bootstrap, *, first: bool) -> dict[str, Iterator[tuple]]:
    if isinstance(target, Risk):
        return {
            "curves": risk.curves(target, model, bootstrap) if first else iter(()),
            "calibration": risk.calibration(target, model, bootstrap),
            "decisions": risk.decisions(target, model),
            "roc": discrimination.risk_roc(target, model),
        }
    if isinstance(target, Categorical):
        return {"roc": discrimination.class_roc(target, model), "confusion": discrimination.confusion(target, model)}
    assert isinstance(target, Score)
    return {
        "agreement": scores.agreement(target, model),
        "mean_scores": scores.mean_scores(target, model),
        "coverage": scores.coverage(target, model, bootstrap),
    }
