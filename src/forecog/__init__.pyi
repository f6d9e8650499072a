from .cohort import Cohort, read_cohort
from .cohort.simulation import simulate_cohort
from .errors import ForecogError, InputError, InputWarning
from .imaging import process_scans
from .imaging.benchmark import benchmark_scans
from .learners import Abilities, Forecast, Learner
from .model import Model, load_model
from .radiomics import extract_features
from .report.person import plot_forecast
from .study import (
    Results,
    cross_validate,
    export_folds,
    fit,
    open_run,
    plan_trial,
    pool,
    publish,
    reproduce,
    update,
    validate,
    write_report,
)
from .workers import Workers

__version__: str
__all__ = [
    "Abilities",
    "Cohort",
    "Forecast",
    "ForecogError",
    "InputError",
    "InputWarning",
    "Learner",
    "Model",
    "Results",
    "Workers",
    "benchmark_scans",
    "cross_validate",
    "export_folds",
    "extract_features",
    "fit",
    "load_model",
    "open_run",
    "plan_trial",
    "plot_forecast",
    "pool",
    "process_scans",
    "publish",
    "read_cohort",
    "reproduce",
    "simulate_cohort",
    "update",
    "validate",
    "write_report",
]
