"""The model that the page serves when it is given none. Everything here is synthetic."""

from __future__ import annotations

from forecog.cohort.simulation import simulate_cohort
from forecog.model import Model
from forecog.study import fit
from forecog.web.form import Visit

_PEOPLE = 500
_INPUTS = (
    *("diagnosis", "age", "sex", "education", "apoe4"),
    *("mmse", "cdr_sb", "adas13", "faq", "hippocampus", "icv", "abeta", "ptau"),
)
_QUICK = {"ensemble.members": ("ridge",), "forecast.scores": ("mmse", "cdr_sb")}
_PERSON: Visit = {"diagnosis": "MCI", "sex": "F", "education": 14, "apoe4": 1}

DEMO_VISITS: tuple[Visit, ...] = (
    {"years": 0, **_PERSON, "age": 72, "mmse": 29, "cdr_sb": 0.5, "adas13": 12, "faq": 0, "hippocampus": 6.9},
    {"years": 1, **_PERSON, "age": 73, "mmse": 28, "cdr_sb": 1, "adas13": 13, "faq": 1},
    {"years": 2, **_PERSON, "age": 74, "mmse": 27, "cdr_sb": 1.5, "adas13": 16, "faq": 2, "hippocampus": 6.6},
)


def demo_model() -> Model:
    return fit(simulate_cohort(_PEOPLE, deaths=True).cohort, inputs=_INPUTS, settings=_QUICK)
