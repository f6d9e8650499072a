"""Planning a trial from held-out forecasts: whom to screen in, how many to randomise, and what adjustment saves."""

from forecog.trial.candidates import Candidates
from forecog.trial.changes import repeated_measures
from forecog.trial.design import TrialDesign
from forecog.trial.plan import Groups, SampleSizes, make_plan
