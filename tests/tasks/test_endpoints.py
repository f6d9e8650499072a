from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from forecog import InputError, fit, load_model, read_cohort
from forecog.tasks import Event, TaskSettings, build_examples
from forecog.tasks.follow_up import follow_up
from tests.synthetic import among_crowd, crowd, history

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


def outcomes(endpoint, confirmed=False, **measures):
    """From each yearly visit of one person: the years until last free of the endpoint and until found with it."""
    count = len(next(iter(measures.values())))
    cohort = read_cohort(history("a", *["MCI"] * count, **measures))
    table = follow_up(cohort, TaskSettings(endpoint=endpoint, confirmed=confirmed, onset="interval"))
    return [None if np.isnan(row.time) else (row.free_until, row.found_at) for row in table.itertuples()]


NEVER = np.inf


@pytest.mark.parametrize(
    ("endpoint", "given", "expected"),
    [
        ("mmse < 24", {"mmse": [27, 24, None, 23, 25]}, [(1, 3), (0, 2), None, None, None]),
        ("mmse < 24", {"mmse": [27, 23, 25, 22, 21], "confirmed": True}, [(2, 3), None, None, None, None]),
        ("mmse < 24 or faq > 9", {"mmse": [27, 26, 25], "faq": [1, None, 10]}, [(0, 2), None, None]),
        ("care_home", {"care_home": ["no", "no", "yes"]}, [(1, 2), (0, 1), None]),
        ("change(cdr_sb) >= 1", {"cdr_sb": [1, 1.5, 2, 2.5, 2.5]}, [(1, 2), (1, 2), (2, NEVER), (1, NEVER), None]),
        ("change(mmse) <= -3", {"mmse": [None, 28, None, 25]}, [None, (0, 2), None, None]),
        ("fall(mmse) >= 3", {"mmse": [None, 28, None, 25]}, [None, (0, 2), None, None]),
        ("rise(mmse) >= 1", {"mmse": [None, 25, None, 28]}, [None, (0, 2), None, None]),
        (
            "change(mmse) <= -3",
            {"mmse": [28, 25, 27, 26], "confirmed": True},
            [(3, NEVER), (2, NEVER), (1, NEVER), None],
        ),
        (
            "change(marker) >= 0.2 and mmse < 28",
            {"marker": [0.1, 0.3, 0.3], "mmse": [29, 28, 27]},
            [(1, 2), (1, NEVER), None],
        ),
    ],
)
def test_an_endpoint_of_ones_own(endpoint, given, expected):
    assert outcomes(endpoint, **given) == expected


@pytest.mark.parametrize(
    ("endpoint", "message"),
    [
        ("dementa", 'no endpoint called "dementa".*Choose from dementia'),
        ("moca < 20", '--endpoint "moca < 20": the table has no "moca"'),
        ("mmse <", "cannot be read"),
        ("mmse", "not yes or no"),
        ("change(sex) > 0", "is a category"),
        ("mmse <= 30", "no visit shows anyone to be free of it"),
        ("sex == F", "does so from their first value on"),
        ("change(mmse) >= 3", r"met by getting better. For a decline, write fall\(mmse\) >= 3"),
        ("age > 60 and not change(MMSE) < 2", "met by getting better"),
        ("mmse < 3", "Too few events: 0 of 60"),
        ("diagnosis in (dementia, dead)", "death competes with every endpoint"),
    ],
)
def test_an_endpoint_that_cannot_be_used_is_explained(endpoint, message):
    with pytest.raises(InputError, match=message):
        build_examples(among_crowd(), TaskSettings(endpoint=endpoint))


def test_a_saved_model_keeps_its_endpoint_and_gives_no_risk_to_those_past_it(tmp_path):
    fit(crowd().drop(columns=["diagnosis", "memory"]), model="cox", endpoint="mmse < 24").save(
        tmp_path / "model.forecog"
    )
    model = load_model(tmp_path / "model.forecog")
    people = pd.DataFrame({"participant": [*"abcd"], "mmse": [29, 25, 22, None], "age": 70, "sex": "F"})
    risks = model.predict(people, horizons=[2])["risk_endpoint"]
    assert "the risk of mmse < 24" in str(model)
    assert risks[0] < risks[1]
    assert list(risks.isna()) == [False, False, True, False]
