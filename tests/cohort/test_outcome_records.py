"""However a table records outcomes and visits, it gives the same risks or a refusal. The people are synthetic."""

import numpy as np
import pandas as pd
import pytest

import forecog
from forecog import InputError, read_cohort
from forecog.tasks import TaskSettings, build_examples

pytestmark = pytest.mark.filterwarnings("ignore::forecog.InputWarning")
ONSET = {"participant": "participant", "onset": {"event": "dem", "years": "time"}}


@pytest.fixture(scope="module")
def cohort():
    tidy = forecog.simulate_cohort(300, seed=4, deaths=True).cohort.to_tidy()
    table = tidy[["participant", "years", "diagnosis", "age", "mmse"]]
    return table[table["diagnosis"].notna()].replace({"diagnosis": {"EMCI": "MCI", "LMCI": "MCI"}})


@pytest.fixture(scope="module")
def a_row_a_person():
    random = np.random.default_rng(0)
    onset, death, leaving = random.exponential([[12], [9], [8]], (3, 300))
    time = np.min([onset, death, leaving], axis=0)
    outcomes = {"time": time + 0.01, "dem": (onset == time).astype(int), "died": (death == time).astype(int)}
    return pd.DataFrame({"participant": np.arange(300), "age": random.normal(75, 5, 300), **outcomes})


def examples_of(table, **options):
    return build_examples(read_cohort(table, **options), TaskSettings())


def test_deaths_leave_a_row_a_person_exact(a_row_a_person):
    examples = examples_of(a_row_a_person, columns=ONSET | {"death": {"event": "died", "years": "time"}})
    assert examples.observation == "exact"
    assert np.bincount(examples.event)[1:].tolist() == a_row_a_person[["dem", "died"]].sum().tolist()


def test_a_time_only_for_the_events_is_refused(a_row_a_person):
    table = a_row_a_person.assign(time=a_row_a_person["time"].where(a_row_a_person["dem"] == 1)).drop(columns="died")
    with pytest.raises(InputError, match="end of follow-up of those with no event"):
        examples_of(table, columns=ONSET)


def test_diagnoses_given_only_when_they_change_are_refused(cohort):
    unchanged = cohort["diagnosis"].eq(cohort.groupby("participant")["diagnosis"].shift())
    with pytest.raises(InputError, match="only when it changes"):
        examples_of(cohort.assign(diagnosis=cohort["diagnosis"].mask(unchanged)))


@pytest.mark.parametrize(("flag", "codes"), [("died", (0, 1)), ("Vital status", ("Alive", "Dead"))])
def test_a_flag_says_whose_time_of_death_is_one(cohort, flag, codes):
    dead = cohort["diagnosis"].eq("dead")
    died, end = dead.groupby(cohort["participant"]).transform("any"), cohort.groupby("participant")["years"]
    table = cohort.assign(**{flag: np.where(died, codes[1], codes[0])}, death_years=end.transform("max"))[~dead]
    assert read_cohort(table).visits["diagnosis"].eq("dead").sum() == dead.sum() > 10

    with pytest.raises(InputError, match="marks people as dead"):
        read_cohort(table.drop(columns="death_years"))


def test_empty_rows_for_planned_visits_are_no_signs_of_life(cohort):
    last = cohort.groupby("participant").tail(1).query("diagnosis != 'dead'")[["participant", "years"]]
    padded = pd.concat([cohort, *(last.assign(years=last["years"] + later) for later in (1, 2))])
    pd.testing.assert_frame_equal(read_cohort(padded).visits, read_cohort(cohort).visits)


def test_a_trials_covariate_comes_from_baseline_or_not_at_all(cohort):
    model = forecog.fit(cohort, model="cox")
    rows = [("late", 0.5, 20), ("plain", 0, 24), ("screened", -0.1, 28), ("screened", 0, 24), ("screened", 1, 15)]
    trial = pd.DataFrame(rows, columns=["participant", "years", "mmse"]).assign(diagnosis="MCI", age=np.nan)
    found = model.predict(trial, horizons=[2], start="first").set_index("participant")
    assert found.loc["screened", "risk_dementia"] == found.loc["plain", "risk_dementia"]
    assert found.loc["screened", "from_years"] == 0
    assert np.isnan(found.loc["late", "risk_dementia"])
    assert "after baseline" in found.loc["late", "warnings"]
    assert model.predict(trial, horizons=[2])["from_years"].tolist() == [0.5, 0, 1]


def test_a_dementia_flag_is_not_passed_over_for_an_absent_diagnosis(cohort):
    person = pd.DataFrame({"participant": ["a"], "age": 74, "mmse": 24, "dementia": 1})
    with pytest.raises(InputError, match='column "dementia"'):
        forecog.fit(cohort, model="cox").predict(person)


def test_visits_may_be_named_with_at():
    wide = pd.DataFrame({"participant": ["a"], "mmse": 28, "MMSE at 12 months": 24})
    assert read_cohort(wide).visits[["years", "mmse"]].to_numpy().tolist() == [[0, 28], [1, 24]]


def test_spaces_separate_where_nothing_else_does(cohort, tmp_path):
    cohort.to_csv(tmp_path / "cohort.txt", sep=" ", index=False, na_rep="NA")
    pd.testing.assert_frame_equal(read_cohort(tmp_path / "cohort.txt").visits, read_cohort(cohort).visits)
