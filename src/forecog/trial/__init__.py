"""Planning a trial from held-out forecasts: whom to screen in, how many to randomise, and what adjustment saves."""

from forecog.trial.candidates import Candidates
from forecog.trial.design import TrialDesign
from forecog.trial.formulas import events_needed, people_for_means
from forecog.trial.plan import SampleSizes, make_plan
