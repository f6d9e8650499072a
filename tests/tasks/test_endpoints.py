from dataclasses import replace

import numpy as np
import pytest

from forecog import read_cohort
from forecog.tasks import Event, TaskSettings
from forecog.tasks.follow_up import follow_up
from tests.synthetic import history

CENSORED, ENDPOINT, COMPETING = Event


def from_baseline(*diagnoses, cause=None, origin=0.0, **settings):
    cohort = read_cohort(history("a", *diagnoses, mmse=[None if d == "dead" else 25 for d in diagnoses]))
    visits = cohort.visits.assign(cause=cause or np.nan)
    visits.loc[0, "origin"] = origin
    return tuple(follow_up(replace(cohort, visits=visits), TaskSettings(**settings)).loc[0, ["time", "event"]])


@pytest.mark.parametrize(
    ("diagnoses", "settings", "expected"),
    [
        (("MCI", "MCI", "dementia", "dementia"), {}, (2, ENDPOINT)),
        (("MCI", "dementia", "MCI"), {}, (1, ENDPOINT)),
        (("MCI", "MCI", None, None), {}, (1, CENSORED)),
        (("CN", "CN", "dead"), {}, (2, COMPETING)),
        (("CN", "dementia", "dead"), {}, (1, ENDPOINT)),
        (("MCI", "MCI", None, "dementia"), {"onset": "midway"}, (2, ENDPOINT)),
        (("MCI", "MCI", "dead"), {"onset": "midway"}, (2, COMPETING)),
        (("MCI", "dementia", "MCI", "dementia", "dementia"), {"confirmed": True}, (3, ENDPOINT)),
        (("MCI", "MCI", "dementia"), {"confirmed": True}, (2, ENDPOINT)),
        (("MCI", "dementia", "dead"), {"confirmed": True}, (1, ENDPOINT)),
        (("CN", "CN", "MCI", "dementia"), {"endpoint": "impairment"}, (2, ENDPOINT)),
        (("CN", "dementia"), {"endpoint": "impairment"}, (1, ENDPOINT)),
        (("CN", "MCI", "CN", "CN"), {"endpoint": "impairment", "confirmed": True}, (3, CENSORED)),
    ],
)
def test_time_and_event(diagnoses, settings, expected):
    assert from_baseline(*diagnoses, **settings) == expected


@pytest.mark.parametrize(
    ("cause", "event"),
    [
        ([None, "alzheimer", None], ENDPOINT),
        ([None, None, "alzheimer"], ENDPOINT),
        ([None, "other", "alzheimer"], COMPETING),
        ([None, None, None], CENSORED),
    ],
)
def test_another_dementia_competes_with_alzheimers(cause, event):
    assert from_baseline("MCI", "dementia", "dementia", cause=cause, endpoint="alzheimer") == (1, event)


@pytest.mark.parametrize(
    ("diagnoses", "settings"),
    [
        (("dementia", "dementia"), {}),
        (("MCI",), {}),
        ((None, "dementia"), {}),
        (("MCI", "dementia"), {"endpoint": "impairment"}),
    ],
)
def test_a_landmark_that_is_not_at_risk_or_not_followed_has_no_time(diagnoses, settings):
    assert np.isnan(from_baseline(*diagnoses, **settings)[0])


def test_the_clock_starts_at_a_scan_taken_after_the_visit():
    assert from_baseline("MCI", "dementia", origin=0.25) == (0.75, ENDPOINT)
