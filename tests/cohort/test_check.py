import json
import tomllib

import pandas as pd
import pytest

from forecog.cohort import read_cohort


@pytest.fixture
def table(adnimerge, tmp_path):
    adnimerge.to_csv(tmp_path / "ADNIMERGE.csv", index=False)
    return tmp_path / "ADNIMERGE.csv"


def test_check_tells_what_was_read_ignored_and_possible(cli, table, adnimerge):
    finished = cli("check", table)
    assert finished.code == 0
    for words in ("ADNIMERGE (synthetic)", "PTEDUCAT as education", "update_stamp: it is worked out", "conversion: "):
        assert words in " ".join(finished.out.split())
    found = json.loads(cli("check", table, "--json").out)
    assert (found["layout"], found["participants"], found["visits"]) == ("ADNIMERGE", 40, len(adnimerge))
    assert found["problems"] == []
    gaps = {measure["name"]: measure["missing"] for measure in found["measures"]}
    assert gaps["mmse"] == pytest.approx(adnimerge.MMSE.isna().mean())


def test_a_download_with_renamed_and_missing_columns_names_what_is_absent(cli, adnimerge, tmp_path):
    renamed = adnimerge.rename(columns={"COLPROT": "PHASE", "DX": "DIAGNOSIS", "VISCODE": "VISCODE2"})
    renamed.drop(columns=["FAQ", "FBB"]).to_csv(tmp_path / "merged.csv", index=False)
    assert "absent\n  faq, fbb\n" in cli("check", tmp_path / "merged.csv").out
    expected = read_cohort(adnimerge).visits.drop(columns=["faq", "fbb"])
    pd.testing.assert_frame_equal(read_cohort(tmp_path / "merged.csv").visits, expected)


def test_the_tidy_copy_reads_back_the_same_and_replaces_nothing_unasked(cli, table, tmp_path):
    out = tmp_path / "tidy.csv"
    out.write_text("mine")
    assert cli("check", table, "--tidy", out).code == 2
    assert cli("check", table, "--tidy", table, "--overwrite").code == 2
    assert out.read_text() == "mine"
    assert cli("check", table, "--tidy", out, "--overwrite").code == 0
    original, copy = read_cohort(table), read_cohort(out)
    assert (copy.layout, copy.synthetic) == ("tidy", True)
    pd.testing.assert_frame_equal(copy.visits[original.visits.columns], original.visits)


def test_problems_give_exit_code_2_and_no_tidy_copy(cli, tmp_path):
    path = tmp_path / "visits.csv"
    path.write_text("participant,mmse\nA,45\nB,28\n")
    finished = cli("check", path, "--json", "--tidy", tmp_path / "tidy.csv")
    assert finished.code == 2
    assert [(each["column"], each["rows"]) for each in json.loads(finished.out)["problems"]] == [("mmse", [2])]
    assert "outside 0-30" in finished.err
    assert not (tmp_path / "tidy.csv").exists()
    skipping = cli("check", path, "--skip-invalid")
    assert skipping.code == 0
    assert "Left out" in skipping.out


@pytest.mark.parametrize("content", ["participant,mmse\nA,28\n", "participant\nA\n"])
def test_a_table_too_small_for_any_task_still_passes(content, cli, tmp_path):
    (tmp_path / "one.csv").write_text(content)
    finished = cli("check", tmp_path / "one.csv")
    assert finished.code == 0
    assert "forecast: No." in finished.out


def test_an_unknown_table_gets_a_map_that_reads_it(cli, tmp_path):
    path = tmp_path / "study.csv"
    path.write_text("ID,MMSE,age,agedem,dem,male\n1,28,70,71,1,0\n1,22,72,71,1,0\n2,29,75,77,0,1\n2,29,77,77,0,1\n")
    finished = cli("check", path)
    assert finished.code == 0
    assert tomllib.loads(finished.out)["onset"] == {"event": "dem", "age": "agedem"}
    (tmp_path / "map.toml").write_text(finished.out)
    found = json.loads(cli("check", path, "--columns", tmp_path / "map.toml", "--json").out)
    assert (found["incident_dementias"], found["problems"]) == (1, [])


def test_check_offers_the_test_that_a_trial_follows(cli, tmp_path):
    rows = [f"{person},{day},AD,{20 + person % 7 + day // 60}" for person in range(30) for day in (0, 60, 120)]
    (tmp_path / "trial.csv").write_text("\n".join(["participant,days,diagnosis,adas11", *rows]))
    offer = json.loads(cli("check", tmp_path / "trial.csv", "--json").out)["tasks"]["forecast"]
    assert offer.startswith("Yes: 30 people")
    assert "adas11" in offer


def test_check_offers_impairment_to_a_cohort_without_dementia(cli, tmp_path):
    stages = [("CN", "MCI" if person % 3 == 0 else "CN") for person in range(90)]
    rows = [
        f"{at},{2 * year},{stage},{70 + at % 9 + 2 * year}"
        for at, each in enumerate(stages)
        for year, stage in enumerate(each)
    ]
    (tmp_path / "healthy.csv").write_text("\n".join(["participant,years,diagnosis,age", *rows]))
    offer = json.loads(cli("check", tmp_path / "healthy.csv", "--json").out)["tasks"]["forecast"]
    assert "--endpoint impairment" in offer
    assert "30 who reach" in offer


def test_check_prints_the_account(cli, tmp_path):
    (tmp_path / "t.csv").write_text("participant,months,mmse,notes\nA,0,28,fine\nA,12,ND,\nB,0,,\nB,6,25,\n")
    printed = cli("check", tmp_path / "t.csv").out
    assert "cells: 6 used, 1 empty, 4 unread, 4 converted, 1 blanked." in printed
    assert '1 blanked in mmse: "nd" is no answer.' in printed


def test_check_says_when_it_found_no_outcome(cli, tmp_path):
    for header, is_said in (("participant,mmse,zzz", True), ("participant,mmse,diagnosis", False)):
        (tmp_path / "t.csv").write_text(f"{header}\nA,28,normal\n")
        assert ("NO DIAGNOSIS" in cli("check", tmp_path / "t.csv").out) == is_said
