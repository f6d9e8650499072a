"""Statistics on plain arrays. Metrics return a `Statistic`: read its `value`, or hand it to a `Bootstrap`."""

from forecog.stats.bootstrap import Bootstrap, bootstrap_weights, interval
from forecog.stats.censoring import Censoring, Status
from forecog.stats.concordance import auc, harrell_c, uno_c
from forecog.stats.incidence import aalen_johansen, kaplan_meier
from forecog.stats.statistic import Statistic, average, combine, mean

__all__ = [
    "Bootstrap",
    "Censoring",
    "Statistic",
    "Status",
    "aalen_johansen",
    "auc",
    "average",
    "bootstrap_weights",
    "combine",
    "harrell_c",
    "interval",
    "kaplan_meier",
    "mean",
    "uno_c",
]
