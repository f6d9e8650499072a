"""Peers for `benchmarks.forecast`, run in scikit-survival's own environment: forecast_sksurv.py NAME[,NAME] FOLDER...

Each learns from every dementia-free visit, with usual settings and no search. History features are those of TADPOLE's
winner: each measure's latest, lowest and highest values, their slope, and the time since the latest. Cox's follow-up is
cut at $RISK_YEARS, the horizon that it is scored at, which is where it does best.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

HORIZONS = np.array([0.5, 1, 2, 3, 4, 5, 6, 8, 10])
QUANTILES = {"mmse_low": 0.05, "mmse": 0.5, "mmse_high": 0.95}


def describe(visits: pd.DataFrame, *, history: bool) -> pd.DataFrame:
    """Features for every visit, from it and earlier ones."""
    person, years = visits["participant"], visits["years"]
    values = visits.drop(columns=["participant", "years", "sex", "diagnosis"])
    latest = values.groupby(person).ffill()
    parts = {"latest": latest.assign(male=visits["sex"].eq("M"), mci=visits["diagnosis"].eq("MCI"))}
    if history:
        values = values.drop(columns=["age", "education", "school_certificate"], errors="ignore")
        when = values.notna().mul(years, axis=0).where(values.notna())

        def mean(table: pd.DataFrame) -> pd.DataFrame:
            return table.fillna(0).groupby(person).cumsum() / table.notna().groupby(person).cumsum()

        spread = mean(when**2) - mean(when) ** 2
        parts |= {
            "lowest": values.groupby(person).cummin().groupby(person).ffill(),
            "highest": values.groupby(person).cummax().groupby(person).ffill(),
            "mean": mean(values),
            "slope": ((mean(when * values) - mean(when) * mean(values)) / spread).where(spread > 1e-6, 0.0),
            "since": when.groupby(person).ffill().rsub(years, axis=0).assign(first=years),
        }
    return pd.concat([part.add_prefix(f"{name}_") for name, part in parts.items()], axis=1).astype(float)


def risks(name: str, training: pd.DataFrame, features: pd.DataFrame, new: pd.DataFrame) -> dict[str, np.ndarray]:
    person, years = training["participant"], training["years"]
    cut_at = float(os.environ.get("RISK_YEARS", 0))
    onset = years.where(training["diagnosis"].eq("dementia")).groupby(person).transform("min")
    time = onset.fillna(years.groupby(person).transform("max")) - years
    event = onset.notna()
    if cut_at and name != "survival-forest":
        time, event = time.clip(upper=cut_at), event & (time <= cut_at)
    if name == "survival-forest":
        learner = RandomSurvivalForest(200, min_samples_leaf=15, random_state=0)
    else:
        learner = CoxPHSurvivalAnalysis(alpha=features.shape[1], ties="efron")
    model = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), learner)
    model.fit(features[time > 0], Surv.from_arrays(event[time > 0], time[time > 0]))
    curves = np.pad(model.predict_survival_function(new, return_array=True), ((0, 0), (1, 0)), constant_values=1)
    return {"risk_dementia": 1 - curves[:, np.searchsorted(learner.unique_times_, HORIZONS, side="right")]}


def scores(training: pd.DataFrame, features: pd.DataFrame, new: pd.DataFrame) -> dict[str, np.ndarray]:
    """Quantiles of the change in MMSE, from every pair of a dementia-free visit and a later one."""
    landmarks = training.loc[training["diagnosis"].ne("dementia"), ["participant", "years"]].reset_index()
    pairs = landmarks.merge(training.dropna(subset="mmse"), on="participant", suffixes=("_of_landmark", ""))
    pairs = pairs.eval("ahead = years - years_of_landmark").query("0 < ahead <= 12")
    known = features.loc[pairs["index"]].assign(ahead=pairs["ahead"].to_numpy())
    asked = new.loc[new.index.repeat(len(HORIZONS))].assign(ahead=np.tile(HORIZONS, len(new)))
    last, new_last = (table["latest_mmse"].fillna(training["mmse"].median()).to_numpy() for table in (known, asked))
    found = {}
    for column, level in QUANTILES.items():
        model = LGBMRegressor(
            objective="quantile", alpha=level, n_estimators=300, learning_rate=0.03, num_leaves=8,
            min_child_samples=40, colsample_bytree=0.6, n_jobs=int(os.environ.get("OMP_NUM_THREADS", -1)), verbose=-1,
        )  # fmt: skip
        found[column] = (new_last + model.fit(known, pairs["mmse"] - last).predict(asked)).clip(0, 30)
    return found


def main(name: str, folder: Path) -> None:
    training, histories = pd.read_csv(folder / "training.csv"), pd.read_csv(folder / "histories.csv")
    last = ~histories["participant"].duplicated(keep="last")
    features, new = (describe(table, history=name != "cox-latest") for table in (training, histories))
    found = scores(training, features, new[last]) if name == "lightgbm" else risks(name, training, features, new[last])
    rows = pd.MultiIndex.from_product([histories["participant"][last], HORIZONS], names=["participant", "horizon"])
    pd.DataFrame({column: values.ravel() for column, values in found.items()}, rows).to_csv(folder / f"{name}.csv")


if __name__ == "__main__":
    for path in sys.argv[2:]:
        for peer in sys.argv[1].split(","):
            main(peer, Path(path))
