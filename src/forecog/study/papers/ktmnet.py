"""The experiments of Tabarestani and others (2022), and the figures that they published."""

from __future__ import annotations

from forecog.study.papers.paper import Paper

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
    "ktmnet": 0.6685,
    "svm": 0.5849,
    "random-forest": 0.6028,
    "ktmnet-direct": 0.6098,
    "ktmnet-dense": 0.6442,
    "ktmnet-gaussian": 0.6316,
    "ktmnet-classes-only": 0.6553,
}
_PUBLISHED = [
    *((model, "accuracy", value, None) for model, value in _ACCURACY.items()),
    *(
        (model, metric, value, years)
        for metric, table in (("mmse_rmse", _RMSE), ("mmse_correlation", _CORRELATION))
        for model, values in table.items()
        for years, value in zip(_YEARS, values, strict=True)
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
