"""A trial plan as a short report, and as text."""

from forecog.report.trial.content import TrialContent
from forecog.report.trial.output import TRIAL_FILES, TRIAL_PAGE, render_trial, summarise_trial
