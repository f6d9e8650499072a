import pandas as pd
import pytest

from forecog.cohort import read_cohort, summarise
from forecog.evaluation import cohort_leakage

PAQUID_MAP = {
    "participant": "ID",
    "ignore": ["age_init"],
    "time": {"age": "age"},
    "onset": {"event": "dem", "age": "agedem"},
    "measures": {
        "sex": {"column": "male", "codes": {"0": "F", "1": "M"}},
        "dependency": "HIER",
        "school_certificate": "CEP",
    },
}


@pytest.mark.parametrize(
    ("name", "people", "visits", "dementias", "deaths"),
    [
        ("paquid.csv", 500, 2250, 128, 0),
        ("paquid_deaths.csv", 2561, 4488, 449, 634),
        ("oasis2_longitudinal.csv", 150, 373, 26, 0),
        ("oasis2_longitudinal.xlsx", 150, 373, 26, 0),
        ("oasis1_cross_sectional.csv", 416, 416, 30, 0),
    ],
)
def test_open_cohorts_have_their_published_sizes(real_data, name, people, visits, dementias, deaths):
    cohort = read_cohort(real_data / "cohorts" / name)
    summary = summarise(cohort)
    assert (summary.participants, summary.visits, summary.deaths) == (people, visits, deaths)
    assert summary.incident_dementias + summary.at_baseline.get("dementia", 0) == dementias
    assert not {"group", "ses"} & set(cohort.measures)
    assert not cohort_leakage(cohort)


def test_paquid_as_published_reads_like_its_tidy_form(real_data):
    expected = read_cohort(real_data / "cohorts" / "paquid.csv").visits
    visits = read_cohort(real_data / "cohorts" / "paquid_original.csv", columns=PAQUID_MAP).visits
    visits["participant"] = "P" + visits.participant.str.zfill(3)
    visits = visits.sort_values(["participant", "years"], ignore_index=True)
    pd.testing.assert_frame_equal(visits, expected, atol=0.006)


def test_paquid_as_published_needs_no_map(real_data):
    assert read_cohort(real_data / "cohorts" / "paquid_original.csv").tallies["dementias"] == (128, 128)


def test_an_outcome_under_an_unknown_name_is_named(real_data):
    table = pd.read_csv(real_data / "cohorts" / "paquid_original.csv").rename(columns={"dem": "flag"})
    tidy = pd.read_csv(real_data / "cohorts" / "paquid.csv").assign(flag=table.flag)
    assert list(cohort_leakage(read_cohort(tidy))) == ["flag"]
