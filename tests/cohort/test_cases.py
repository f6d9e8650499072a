"""Tables as clinics keep them, and tables that were once misread. Every row is invented."""

import json
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import forecog
from forecog import InputError, read_cohort
from forecog.cohort import inspect_tables, summarise

pytestmark = pytest.mark.filterwarnings("ignore::forecog.InputWarning")
CASES = Path(__file__).with_name("cases")
CLINICS = CASES / "clinics"
WIDE = ("09_wide_fu.csv", "10_wide_dot.csv", "11_wide_hrs.csv")


def counts(cohort):
    summary = summarise(cohort)
    return summary.participants, summary.visits, summary.incident_dementias, summary.deaths


def same(cohort, other):
    pd.testing.assert_frame_equal(cohort.visits, other.visits)


@pytest.fixture(scope="module")
def plain():
    return pd.read_csv(CASES / "label-says-unknown/same.csv")


@pytest.fixture(scope="module")
def vital():
    return pd.read_csv(CASES / "vital-other-names/same.csv")


@pytest.mark.parametrize("name", sorted({each.name for each in CLINICS.iterdir()} - {"06_dict.csv", "20_coded.csv"}))
def test_a_clinics_table_needs_no_map_and_its_draft_changes_nothing(name, plain):
    tables = [CLINICS / name, *[CLINICS / "06_dict.csv"] * name.startswith("06")]
    reading = inspect_tables(tables)
    cohort = reading.result()
    expected = plain.groupby("participant").head(4 if name in WIDE else 99)
    dementias = expected.participant[expected.diagnosis == "dementia"].nunique()
    if name == "12_conversion.csv":
        assert counts(cohort)[::2] == (77, pd.read_csv(tables[0]).converted.sum())
        assert "onset_months" in " ".join(cohort.notes)
    else:
        assert counts(cohort) == (130, len(expected), dementias, 39 * (name == "15_vital.csv"))
        assert cohort.visits.age[cohort.is_visit].mean() == pytest.approx(expected.age.mean(), abs=0.1)
    assert {"age", "sex", "mmse"} <= cohort.measures.keys()
    same(read_cohort(tables, columns=tomllib.loads(reading.draft)), cohort)


def test_bare_codes_are_asked_about_once(plain):
    draft = tomllib.loads(inspect_tables(CLINICS / "20_coded.csv").draft)
    with pytest.raises(InputError, match="unanswered"):
        read_cohort(CLINICS / "20_coded.csv", columns=draft)
    assert {name: list(each["codes"]) for name, each in draft["columns"].items()} == {
        "diagnosis": ["0", "1", "2"],
        "sex": ["1", "2"],
    }
    draft["columns"]["diagnosis"]["codes"] = {"0": "CN", "1": "MCI", "2": "dementia"}
    draft["columns"]["sex"]["codes"] = {"1": "M", "2": "F"}
    same(read_cohort(CLINICS / "20_coded.csv", columns=draft), read_cohort(plain))


def test_a_label_that_says_unknown_is_still_a_dementia(plain):
    visits = read_cohort(CASES / "label-says-unknown/t.sav").visits
    assert visits.diagnosis.tolist() == plain.diagnosis.tolist()


def test_every_label_that_is_read_as_a_gap_is_named():
    account = "\n".join(read_cohort(CLINICS / "17_timed.csv").account.lines())
    assert '28 blanked in moca: "nd" is no answer' in account
    assert '"Missing"' in "\n".join(read_cohort(CLINICS / "04_spss.sav").account.lines())


def test_labels_apply_to_known_measures():
    folder = CASES / "labels-on-known-measure"
    assert read_cohort(folder / "cdr.sav").visits.cdr_global.item() == 0.5
    codes = pd.read_csv(folder / "redcap.csv").cdr_global
    labelled = read_cohort([folder / "redcap.csv", folder / "dictionary.csv"]).visits.cdr_global
    assert sorted(labelled) == sorted(codes.map({0: 0, 1: 0.5, 2: 1, 3: 2}))


def test_amyloid_pet_is_the_users_own_column():
    folder = CASES / "amyloid-pet-not-centiloids"
    model = forecog.fit(folder / "train.csv", model="cox")
    for name in ("suvr.csv", "positive.csv"):
        assert "centiloids" not in read_cohort(folder / name).measures
    with pytest.raises(InputError, match='needs centiloids, and does not use the column "amyloid_pet"'):
        model.predict(folder / "suvr.csv")
    assert model.predict(folder / "centiloids.csv", horizons=[3]).risk_dementia.item() > 0.5


@pytest.mark.parametrize(
    ("flag", "codes", "time"), [("death", (0, 1), "deathdt"), ("status", ("Alive", "Dead"), "date_deceased")]
)
def test_deaths_are_read_under_other_names(flag, codes, time, vital):
    table = vital.assign(vital_status=np.where(vital.vital_status == "Dead", codes[1], codes[0]))
    same(read_cohort(table.rename(columns={"vital_status": flag, "death_date": time})), read_cohort(vital))


def test_skipping_never_revives_the_dead(vital):
    table = vital.assign(
        died=vital.vital_status.eq("Dead") * 1, last_contact_date=vital.death_date.fillna("2023-01-01")
    )
    table = table.drop(columns=["vital_status", "death_date"])
    with pytest.raises(InputError, match=r'columns.last_contact_date.role = "death_date"') as refusal:
        read_cohort(table, skip_invalid=True)
    assert "--skip-invalid" not in str(refusal.value)
    assert counts(read_cohort(table, columns={"columns": {"last_contact_date": "death_date"}}))[3] == 39


@pytest.mark.parametrize(("name", "codes"), [("with_minus2.csv", "-9, -8, -2, -1"), ("mmse_zero.csv", "0")])
def test_missing_codes_are_asked_about(name, codes):
    with pytest.raises(InputError, match=rf"missing_codes = \[{codes}\]"):
        read_cohort(CASES / "missing-codes-minus-2" / name)


def test_seven_falls_and_eight_children_are_values():
    visits = read_cohort(CASES / "honest-counts/t.csv").visits
    assert (visits.falls.max(), visits.children.max()) == (7, 8)


def test_a_date_of_visit_gives_the_age(plain):
    assert read_cohort(CASES / "date-of-visit/t.csv").visits.age.tolist() == pytest.approx(plain.age.tolist(), abs=0.06)


def test_later_scores_are_visits_whatever_their_labels():
    folder = CASES / "wide-other-labels"
    cohort = read_cohort(folder / "mfu.csv", columns=folder / "map.toml")
    assert list(cohort.measures) == ["age", "sex", "mmse"]
    assert cohort.visits[["years", "mmse"]][:3].to_numpy().tolist() == [[0, 28], [1, 28], [2, 25]]
    assert set(read_cohort(CLINICS / "11_wide_hrs.csv", columns=folder / "r1.toml").visits.years) == {0, 1, 2, 3}


def test_reused_ids_are_separate_cohorts_or_refused(plain, tmp_path, cli):
    paths = [tmp_path / "leeds.csv", tmp_path / "york.csv"]
    numbers = plain.participant.str[1:].astype(int)
    plain[numbers <= 65].assign(participant=numbers).to_csv(paths[0], index=False)
    plain[numbers > 65].assign(participant=numbers - 65).rename(columns={"mmse": "moca"}).to_csv(paths[1], index=False)
    with pytest.raises(InputError, match="--cohorts"):
        read_cohort(paths, skip_invalid=True)
    cohort = read_cohort(paths, cohorts=True)
    assert counts(cohort) == (130, 503, 49, 0)
    assert cohort.visits.groupby("cohort").participant.nunique().to_dict() == {"leeds": 65, "york": 65}
    assert cohort.measures["cohort"].modality == "context"
    assert json.loads(cli("check", *paths, "--cohorts", "--json").out)["account"]["people"] == {"in": 130, "out": 130}


def test_a_row_a_person_may_give_dates():
    folder = CASES / "one-row-dates"
    assert counts(read_cohort(folder / "t.csv", columns=folder / "map.toml"))[2] == 85
    assert counts(read_cohort(folder / "t.csv"))[2] == 85


def test_a_placeholder_date_is_refused():
    with pytest.raises(InputError, match="1970-01-01"):
        read_cohort(CASES / "placeholder-date/t.csv", skip_invalid=True)


def test_a_redcap_form_that_was_never_opened_is_no_answer():
    cohort = read_cohort(CASES / "redcap-checkbox/t.csv")
    assert counts(cohort)[1] == 5
    assert cohort.visits.history_1[cohort.is_visit].fillna(-1).tolist() == [1, -1, -1, 0, 0]


def test_redcap_with_its_dictionary_or_a_list_of_medicines():
    assert counts(read_cohort([CLINICS / "06_redcap.csv", CASES / "redcap-dictionary/dictionary.csv"])) == (
        130,
        503,
        49,
        0,
    )
    cohort = read_cohort(CASES / "redcap-medications/t.csv")
    assert counts(cohort) == (130, 503, 49, 0)
    assert 'form "medications" has no dates' in " ".join(cohort.notes)


def test_maps_written_from_older_messages_keep_real_values():
    folder = CASES / "remedy-does-not-work"
    table = pd.read_csv(CLINICS / "17_timed.csv", dtype="str")
    for columns in (None, folder / "trails.toml"):
        visits = read_cohort(table, columns=columns).visits
        assert visits.trails_b.tolist() == table.trails_b.str.lstrip(">").astype(float).tolist()
    assert counts(read_cohort(CLINICS / "02_subtypes.csv", columns=folder / "second_try.toml"))[2] == 49


def test_a_measures_name_on_something_else_is_the_users_own(plain):
    cohort = read_cohort(plain.assign(apoe4=np.where(plain.apoe4 > 0, "Yes", "No")))
    assert "apoe4" not in cohort.measures
    assert cohort.visits.apoe4_carrier.tolist() == (plain.apoe4 > 0).tolist()
    assert {"csf_category", "amyloid_pet", "abeta"} <= read_cohort(CLINICS / "14_biomarkers.csv").measures.keys()


def test_items_and_blood_groups_do_not_stop_a_forecast():
    folder = CASES / "predict-false-refusals"
    model = forecog.fit(folder / "train.csv", model="cox")
    for name in ("blood_group.csv", "items.csv", "ravlt.csv"):
        assert len(read_cohort(folder / name).visits) == 1
        assert 0 < model.predict(folder / name, horizons=[3]).risk_dementia.item() < 1


def test_thousands_of_other_markers_are_not_compared_in_pairs(plain, monkeypatch):
    from forecog.model import inputs

    random = np.random.default_rng(0)
    markers = pd.DataFrame(random.normal(size=(len(plain), 60)))
    model = forecog.fit(plain.join(markers.add_prefix("prot").add_suffix("x")), model="cox")
    calls = []
    monkeypatch.setattr(inputs, "resemblance", lambda *pair: calls.append(pair) or 0)
    assert len(model.predict(plain.join(markers.add_prefix("metab").add_suffix("z")).head(3), horizons=[3])) == 1
    assert len(calls) < 60


def test_a_row_a_test():
    folder = CASES / "adam-long"
    for columns in (None, folder / "map.toml"):
        visits = read_cohort(folder / "adqs.csv", columns=columns).visits
        assert len(visits) == 9
        assert visits[["mmse", "cdr_sb"]][:2].to_numpy().tolist() == [[27, 1.5], [26, 2.5]]


def test_the_waves_of_hrs():
    cohort = read_cohort(CASES / "hrs-wide/rand.csv", columns=CASES / "hrs-wide/map.toml")
    assert cohort.visits.query("participant == '900010'")[["years", "cog27"]].to_numpy().tolist() == [
        [0, 16],
        [2, 17],
        [4, 16],
        [6, 12],
    ]


def test_three_city_as_distributed(real_data):
    cohort = read_cohort(real_data / "cohorts/three_city.RData")
    assert cohort.tallies["dementias"] == (122, 122)
    assert cohort.tallies["deaths"] == (387, 387)
    assert list(cohort.measures) == ["age", "sex", "apoe4", "age0", "age0_65", "edu", "sbp"]
    tidy = pd.read_csv(real_data / "cohorts/three_city.csv")
    assert sorted(cohort.visits.sbp.dropna()) == pytest.approx(sorted(tidy.sbp.dropna()), abs=0.051)
    assert cohort.visits.diagnosis.eq("dementia").sum() == tidy.diagnosis.eq("dementia").sum()
