"""The experiments of Tabarestani and others (2022), and the figures that they published."""

from __future__ import annotations

from forecog.study.papers.paper import Paper, Reported

_YEARS = (0, 0.5, 1, 2)
_RMSE = {
    "ktmnet": (1.79, 2.10, 2.42, 2.97),
    "elastic-net": (1.84, 2.58, 2.91, 3.64),
    "svr": (1.75, 2.02, 2.52, 3.12),
    "random-forest": (1.74, 1.98, 2.36, 3.15),
    "ktmnet-direct": (5.93, 6.02, 5.855, 6.45),
    "ktmnet-dense": (1.84, 2.46, 2.50, 3.17),
    "ktmnet-gaussian": (2.19, 2.39, 2.63, 3.25),
    "ktmnet-scores-only": (1.74, 2.09, 2.46, 3.10),
}
# Two are left out, which Table 3 misprints.
_RMSE_SD = {
    "ktmnet": (0.12, 0.15, 0.28, 0.45),
    "elastic-net": (0.35, 0.34, 0.53, 0.56),
    "svr": (0.44, 0.53, None, 0.41),
    "random-forest": (None, 0.45, 0.36, 0.28),
    "ktmnet-direct": (1.29, 1.17, 1.30, 1.08),
    "ktmnet-dense": (0.15, 0.22, 0.25, 0.32),
    "ktmnet-gaussian": (0.20, 0.35, 0.29, 0.32),
    "ktmnet-scores-only": (0.13, 0.14, 0.19, 0.26),
}
_CORRELATION = {
    "ktmnet": (0.66, 0.71, 0.71, 0.75),
    "elastic-net": (0.71, 0.54, 0.51, 0.50),
    "svr": (0.42, 0.54, 0.54, 0.51),
    "random-forest": (0.78, 0.67, 0.73, 0.70),
    "ktmnet-direct": (0.52, 0.50, 0.51, 0.52),
    "ktmnet-dense": (0.62, 0.61, 0.58, 0.69),
    "ktmnet-gaussian": (0.56, 0.62, 0.62, 0.70),
}
_ACCURACY = {
    "ktmnet": (0.6685, 0.0377),
    "svm": (0.5849, 0.0401),
    "random-forest": (0.6028, 0.0283),
    "ktmnet-direct": (0.6098, 0.0307),
    "ktmnet-dense": (0.6442, 0.0437),
    "ktmnet-gaussian": (0.6316, 0.0513),
    "ktmnet-classes-only": (0.6553, 0.0375),
}
_CLASS_METRICS = ("precision", "recall", "f1", "auc")
_BY_CLASS = {
    "CN": ((0.7789, 0.0662), (0.7978, 0.0974), (0.7810, 0.0589), (0.94, None)),
    "MCI non-converter": ((0.6972, 0.0863), (0.6757, 0.0700), (0.6816, 0.0506), (0.84, None)),
    "MCI converter": ((0.4533, 0.0722), (0.5079, 0.0942), (0.4772, 0.0762), (0.83, None)),
    "dementia": ((0.7049, 0.0933), (0.5721, 0.0941), (0.6272, 0.1011), (0.94, None)),
}
_PUBLISHED = [
    *(Reported(model, "accuracy", value, sd) for model, (value, sd) in _ACCURACY.items()),
    *(
        Reported(model, "mmse_rmse", value, sd, years)
        for model, values in _RMSE.items()
        for years, value, sd in zip(_YEARS, values, _RMSE_SD[model], strict=True)
    ),
    *(
        Reported(model, "mmse_correlation", value, horizon=years)
        for model, values in _CORRELATION.items()
        for years, value in zip(_YEARS, values, strict=True)
    ),
    *(
        Reported("ktmnet", metric, value, sd, subgroup=f"class={name}")
        for name, figures in _BY_CLASS.items()
        for metric, (value, sd) in zip(_CLASS_METRICS, figures, strict=True)
    ),
]

_EXPERIMENTS = {
    "Table 3: scores": ("ktmnet", "elastic-net", "svr", "random-forest", "carry-forward", "average"),
    "Table 4: classes": ("ktmnet", "svm", "random-forest", "logistic", "carry-forward", "average"),
    "Table 5: without tensorisation": ("ktmnet", "ktmnet-direct", "ktmnet-dense", "ktmnet-gaussian"),
    "Each task alone": ("ktmnet", "ktmnet-scores-only", "ktmnet-classes-only"),
    "Figures 7 and 8: sets of modalities": ("ktmnet-c1", "ktmnet-c2", "ktmnet-c3", "ktmnet-c4"),
}

KTMNET: Paper = Paper(
    "ktmnet",
    "KTMnet",
    "Tabarestani and others, Frontiers in Aging Neuroscience, 2022",
    _PUBLISHED,
    _EXPERIMENTS,
    grid=[{"filters": filters, "beta": beta} for filters in (8, 16, 32, 64, 128, 256) for beta in (10, 20, 200)],
    grid_share=0.15,
    other_scores={"ravlt": "ravlt_immediate", "adas11": "adas11"},
)
