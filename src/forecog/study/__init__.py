"""The studies that a user runs: evaluating, training, validating, updating, pooling and planning a trial.

Each has a file, which begins with its public function. The other files hold what they share: the settings, the models
to compare, the workers that fit them, the results and the run folder.
"""

from forecog.study.evaluate import Evaluation, cross_validate
from forecog.study.exchange import export_folds, write_questions
from forecog.study.formulas import publish
from forecog.study.lineup import as_entrants, names_among, parse_forecasts
from forecog.study.pooling import Pooled, pool
from forecog.study.reproduction import Reproduction, find_paper, reproduce
from forecog.study.results import Results, headline
from forecog.study.run import Analysis, Run, open_run, run_in_folder, write_report
from forecog.study.runner import OtherShardsPending, Runner
from forecog.study.settings import Study, merge, parse_assignments, read_config
from forecog.study.training import Training, Updating, fit, save_model, update
from forecog.study.trial import TrialPlan, plan_trial
from forecog.study.validation import Validation, trained_people, validate
