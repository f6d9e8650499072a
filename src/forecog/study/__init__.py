"""Runs: their settings, their folder, resuming them, and the papers' experiments."""

from forecog.study.analysis import Analysis, run_in_folder
from forecog.study.api import cross_validate, export_folds, reproduce, write_report
from forecog.study.entrants import as_entrants, names_among, parse_forecasts
from forecog.study.evaluate import Evaluation
from forecog.study.external import Validation
from forecog.study.formulas import publish
from forecog.study.model_api import fit, plot_forecast, trained_people, update, validate
from forecog.study.papers import Reproduction, find_paper
from forecog.study.pooling import Pooled, pool
from forecog.study.questions import write_questions
from forecog.study.results import Results, headline
from forecog.study.run import Run, open_run
from forecog.study.runner import OtherShardsPending, Runner
from forecog.study.settings import Study, merge, parse_assignments, read_config
from forecog.study.training import Training, save_model
from forecog.study.trial import TrialPlan, plan_trial
from forecog.study.updating import Updating
