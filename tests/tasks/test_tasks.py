from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from forecog import InputError, read_cohort
from forecog.tasks import UNLABELLED, Event, TaskSettings, build_examples, task_support
from tests.synthetic import among_crowd, crowd, history, of_people, simulation

YEARLY = {"months": (0, 12, 24)}


def build(cohort, task, **settings):
    return build_examples(cohort, TaskSettings(task=task, **settings))


def test_conversion_records_who_was_left_out_and_why():
    cohort = among_crowd(
        history("normal", "CN", "dementia", age=70),
        history("unknown", None, "dementia", age=70),
        history("once", "MCI", age=70),
        history("young", "MCI", "MCI", age=40),
        pd.DataFrame({"participant": ["blank"]}),
    )
    examples = build(cohort, "conversion", where="age > 50")
    assert examples.people == 60
    assert examples.left_out.to_dict() == {
        "blank": "no visit",
        "young": "facts outside: age > 50",
        "unknown": "no diagnosis at baseline",
        "normal": "a diagnosis other than MCI at baseline",
        "once": "no diagnosis after baseline",
    }


def test_without_mci_everyone_free_of_dementia_is_eligible():
    examples = build(among_crowd(history("ill", "dementia", "dementia"), first="nondemented"), "conversion")
    assert examples.left_out.to_dict() == {"ill": "dementia at baseline"}
    assert examples.question.classes == ()


def test_only_the_published_protocol_looks_ahead_for_reverters():
    cohort = among_crowd(history("back", "MCI", "CN", "MCI"), history("well", "MCI", "dementia", "MCI"))
    assert build(cohort, "conversion").left_out.empty
    assert set(build(cohort, "conversion", protocol="as-published").left_out.index) == {"back", "well"}


def test_the_delaying_time_lengthens_only_censored_times():
    plain, delayed = (build(among_crowd(), "conversion", conversion={"delay_years": years}) for years in (0, 0.5))
    np.testing.assert_allclose(delayed.time - plain.time, 0.5 * (plain.event == Event.CENSORED))


def test_what_defines_early_and_late_mci_is_never_an_input():
    cohort = simulation().cohort
    names = build(cohort, "conversion", inputs=("cognitive",)).question.input_names
    assert "faq" in names
    assert not {"logical_memory_delayed", "mpacc_digit", "mpacc_trails"} & set(names)
    with pytest.raises(InputError, match="defined by Logical Memory"):
        build(cohort, "conversion", inputs=("mpacc_digit",))


def test_trajectory_takes_the_papers_36_inputs_and_never_the_scores_own_test():
    cohort = simulation().cohort
    modalities = pd.Series([measure.modality for measure in build(cohort, "trajectory").question.inputs])
    expected = {"cognitive": 19, "mri": 7, "pet": 3, "csf": 3, "demographics": 3, "genetics": 1}
    assert modalities.value_counts().to_dict() == expected
    names = build(cohort, "trajectory", trajectory={"score": "ravlt_immediate"}).question.input_names
    assert len(names) == 32
    assert not [name for name in names if name.startswith("ravlt")]


@pytest.mark.parametrize(
    ("diagnoses", "expected"),
    [
        (("CN", "CN", "CN"), "CN"),
        (("MCI", "MCI", "CN"), "CN"),
        (("CN", "CN", "MCI"), "MCI non-converter"),
        (("MCI", "MCI", "MCI", "dementia"), "MCI non-converter"),
        (("MCI", "dementia", "MCI"), "MCI converter"),
        (("CN", "MCI", "dementia"), "MCI converter"),
        (("dementia", "dementia", "dementia"), "dementia"),
        (("MCI", "dementia"), None),
    ],
)
def test_trajectory_classes(diagnoses, expected):
    cohort = among_crowd(history("a", *diagnoses, mmse=25))
    examples = of_people(build(cohort, "trajectory", trajectory=YEARLY), ["a"])
    assert examples.label[0] == (examples.question.classes.index(expected) if expected else UNLABELLED)


def test_each_month_takes_the_nearest_visit_in_its_window_and_masks_the_rest():
    person = history("a", *["MCI"] * 4, years=[0, 0.7, 1.1, 2.6], mmse=[29, 28, 27, 26])
    cohort = among_crowd(person)
    scores = of_people(build(cohort, "trajectory", trajectory=YEARLY), ["a"]).score_table()
    np.testing.assert_array_equal(scores, [[29, 27, np.nan]])
    assert build(cohort, "trajectory", trajectory=YEARLY, protocol="as-published").left_out["a"] == "a missing visit"


def test_months_that_do_not_suit_the_visits_get_a_suggestion_that_works():
    with pytest.raises(InputError, match=r"0 at month 6.*trajectory.months=0,12,24,36"):
        build(among_crowd(), "trajectory")
    assert len(build(among_crowd(), "trajectory", trajectory={"months": (0, 12, 24, 36)})) == 60


def test_as_published_blanks_capped_csf_values():
    default, published = (
        build(simulation().cohort, "trajectory", protocol=protocol).landmarks.known["abeta"].max()
        for protocol in ("default", "as-published")
    )
    assert published < default == 1700


def test_forecast_starts_from_every_visit_that_has_a_later_outcome():
    person = history("a", "CN", "MCI", "dementia", "dementia", years=[0, 1, 3, 4], mmse=[30, None, 24, 20])
    examples = of_people(build(among_crowd(person), "forecast"), ["a"])
    np.testing.assert_array_equal(examples.time, [3, 2, np.nan])
    assert examples.later[["landmark", "time"]].to_numpy().tolist() == [[0, 1], [0, 3], [0, 4], [1, 2], [1, 3], [2, 1]]
    assert list(examples.landmarks.known["mmse"]) == [30, 30, 24]
    assert len(examples.landmarks.visits) == 3


def test_where_is_judged_at_each_landmark():
    person = history("a", "CN", "MCI", "MCI", mmse=[30, 27, 25])
    examples = of_people(build(among_crowd(person), "forecast", where="diagnosis == MCI"), ["a"])
    assert list(examples.landmarks.known["years"]) == [1]


def test_context_is_an_input_only_if_named():
    cohort = among_crowd()
    assert build(cohort, "conversion", exclude=("demographics",)).question.input_names == ["mmse", "memory"]
    assert build(cohort, "conversion", inputs=("Site", "age")).question.input_names == ["age", "site"]
    with pytest.raises(InputError, match='Did you mean "memory"'):
        build(cohort, "conversion", exclude=("memry",))


@pytest.mark.parametrize("task", ["conversion", "forecast"])
def test_twenty_people_with_one_converter_are_refused_with_the_counts(task):
    people = [history(f"p{n}", "MCI", "MCI" if n else "dementia", mmse=[28, 27]) for n in range(20)]
    with pytest.raises(InputError, match="1 of 20 eligible people reach dementia"):
        build(read_cohort(pd.concat(people)), task)


def test_scores_alone_can_be_forecast():
    question = build(read_cohort(crowd().drop(columns="diagnosis")), "forecast", forecast={"scores": "memory"}).question
    assert question.endpoint is None
    assert [score.name for score in question.scores] == ["memory"]


@pytest.mark.parametrize(("endpoint", "message"), [("alzheimer", "cause of dementia"), ("impairment", "as CN")])
def test_an_endpoint_that_the_table_cannot_show_is_refused(endpoint, message):
    with pytest.raises(InputError, match=message):
        build(among_crowd(), "forecast", endpoint=endpoint)


def test_folds_keep_people_whole_and_share_out_events():
    examples = build(simulation().cohort, "forecast")
    table = pd.DataFrame({"person": examples.person, "fold": examples.assign_folds(5, 0), "event": examples.event})
    assert table.groupby("person")["fold"].nunique().eq(1).all()
    assert np.ptp(table.groupby("person").max().groupby("fold")["event"].sum()) <= 1


def test_chunks_of_landmarks_keep_each_history():
    landmarks = build(simulation().cohort, "forecast").landmarks
    pd.testing.assert_frame_equal(
        pd.concat([c.known for c in landmarks.chunks(37)], ignore_index=True), landmarks.known
    )


def test_task_support_says_what_is_lacking():
    support = task_support(replace(among_crowd(), synthetic=True))
    assert support["conversion"].startswith("Yes: 60 people")
    assert support["trajectory"].startswith("No.")


def test_paquid_has_the_published_counts(real_data):
    examples = build(read_cohort(real_data / "cohorts/paquid.csv"), "forecast")
    assert examples.at_risk.sum() == 1647
    assert len(set(examples.person[examples.at_risk])) == 422


def test_a_score_that_only_excluded_people_have_is_not_forecast():
    cohort = read_cohort(crowd(90).assign(ventricles=lambda table: table["memory"].where(table["site"].eq("S1"))))
    scores = (build(cohort, "forecast", where=where).question.scores for where in ("site == S1", "site != S1"))
    assert [[score.name for score in each] for each in scores] == [["mmse", "ventricles"], ["mmse"]]


def test_a_users_own_column_from_a_barred_test_is_barred_too():
    cohort = read_cohort(crowd().assign(mmse_z=lambda table: table["mmse"] / 3 - 9, cdr_memory=0.5))
    assert build(cohort, "trajectory", trajectory=YEARLY).question.input_names == ["age", "sex", "memory"]


@pytest.mark.parametrize("name", ["landmark", "horizon", "warnings"])
def test_a_score_cannot_take_the_name_of_a_column_of_the_results(name):
    with pytest.raises(InputError, match="Rename"):
        build(read_cohort(crowd().rename(columns={"memory": name})), "forecast", forecast={"scores": name})


def test_without_the_risk_a_later_diagnosis_is_no_outcome():
    cohort = among_crowd(history("a", "MCI", "dementia", mmse=[25, None]))
    assert build(cohort, "forecast", forecast={"risk": False}).left_out.to_dict() == {"a": "no later outcome"}


def test_too_many_pairs_of_visits_are_refused_before_they_are_made():
    daily = history("a", *["MCI"] * 12_000, years=np.arange(12_000) / 365, mmse=25)
    with pytest.raises(InputError, match="one participant has 12,000 visits"):
        build(among_crowd(daily), "forecast")


@pytest.mark.parametrize("name", ["mpacc_trails", "pacc5"])
@pytest.mark.parametrize("diagnosis", ["CN", None])
def test_a_prevention_cohort_with_one_composite_needs_no_setting(name, diagnosis):
    table = crowd().assign(diagnosis=diagnosis, **{name: lambda visits: visits["mmse"] / 5 - 5})
    question = build_examples(read_cohort(table.drop(columns=["mmse", "memory"])), TaskSettings()).question
    assert (question.endpoint, [score.name for score in question.scores]) == (None, [name])
