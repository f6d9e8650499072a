"""A fitted model, its card, its file, and its forecasts for new people."""

from forecog.model.archive import stored_type
from forecog.model.card import Card, usual_horizons
from forecog.model.cautions import mismatched_sources
from forecog.model.effects import by_measure, by_modality, effects
from forecog.model.inputs import input_notes, with_inputs_of
from forecog.model.loading import as_model, load_model
from forecog.model.model import Model, Recipe, fit_models
from forecog.model.prognosis import Prognosis, forecast_columns
from forecog.model.scans import scan_features, takes_scan
from forecog.model.summary import InputSummary, Performance, TrainingSummary
from forecog.model.tadpole import tadpole_submission
