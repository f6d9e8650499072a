"""XGBoost's Cox objective with early stopping, for `benchmarks.size`. It runs in the environment .peers/xgboost.

python size_xgboost.py TRAINING.csv NEW.csv RISKS.csv
"""

import sys

import numpy as np
import pandas as pd
import xgboost

YEARS = 10
SETTINGS = {"objective": "survival:cox", "tree_method": "hist", "max_depth": 3, "eta": 0.1, "min_child_weight": 10}


def main(training: str, new: str, out: str) -> None:
    table, asked = (pd.read_csv(path, engine="pyarrow") for path in (training, new))
    first = table[table["years"] == 0].set_index("participant")
    last = table[table["years"] > 0].set_index("participant").loc[first.index]
    inputs = first.drop(columns=["years", "diagnosis"])
    time, event = last["years"].to_numpy(), last["diagnosis"].eq("dementia").to_numpy()

    label, checks = np.where(event, time, -time), np.arange(len(time)) % 5 == 0
    fit, check = (xgboost.DMatrix(inputs[rows], label[rows]) for rows in (~checks, checks))
    trees = xgboost.train(SETTINGS, fit, 5000, evals=[(check, "check")], early_stopping_rounds=30, verbose_eval=False)
    best = trees[: trees.best_iteration + 1]

    # Breslow's baseline hazard.
    order = np.argsort(-time)
    at_risk = np.cumsum(best.inplace_predict(inputs)[order], dtype=float)
    baseline = (1 / at_risk)[event[order] & (time[order] <= YEARS)].sum()
    risk = -np.expm1(-baseline * best.inplace_predict(asked[inputs.columns]))
    asked[["participant"]].assign(risk_dementia=risk).to_csv(out, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
