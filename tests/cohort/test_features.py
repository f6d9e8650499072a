"""The columns of `forecog mri`'s feature table as measures."""

from types import SimpleNamespace

import pandas as pd
import pytest

from forecog.cohort import read_cohort
from forecog.errors import InputError
from forecog.tasks.inputs import choose_inputs, predictors

FINGERPRINT = "forecog-volumes2-thickness1-change1-radiomics2-1mm-32bins"
VISITS = pd.DataFrame({"participant": list("ab"), "years": 0, "diagnosis": "CN", "mmse": [29, 27]})
FEATURES = pd.DataFrame(
    {
        "participant": list("ab"),
        "fingerprint": FINGERPRINT,
        "hippocampus_ml": [7.0, 6.0],
        "wm_lesions_ml": [0.0, 12.0],
        "precuneus_left_ml": [9.0, 8.0],
        "entorhinal_thickness_mm": [3.1, 2.7],
        "precuneus_thickness_mm": [2.4, 2.2],
        "hippocampus_change_pct": [-1.0, -4.0],
        "scan_interval_years": [1.0, 1.1],
        "gm_glcm_Contrast": [1.0, 2.0],
        "scan": ["sub-a", "sub-b"],
    }
)


def test_each_group_of_features_has_its_own_version_and_keeps_it_in_a_tidy_table(tmp_path):
    cohort = read_cohort(VISITS, imaging=FEATURES.assign(fingerprint=f"{FINGERPRINT}-spm"))
    sources = {name: measure.source for name, measure in cohort.measures.items()}
    assert sources["hippocampus"] == sources["precuneus_left"] == "forecog:volumes2-spm"
    assert sources["entorhinal_thickness"] == "forecog:thickness1-spm"
    assert sources["hippocampus_change"] == sources["scan_interval"] == "forecog:change1-spm"
    assert sources["gm_glcm_Contrast"] == "forecog:radiomics2-1mm-32bins-spm"
    assert cohort.visits.hippocampus_change.tolist() == [-1, -4]
    assert read_cohort(cohort.to_tidy()).measures == cohort.measures


def test_old_and_new_features_are_never_joined():
    with pytest.raises(InputError, match="different methods or settings"):
        read_cohort(VISITS, imaging=FEATURES.assign(fingerprint=[FINGERPRINT, "forecog1-1mm-32bins"]))


def test_small_regions_are_inputs_only_if_named():
    measures = read_cohort(VISITS, imaging=FEATURES).measures
    usual = predictors(measures)
    assert measures.keys() - {measure.name for measure in usual} == {"precuneus_left", "precuneus_thickness"}
    asked = SimpleNamespace(inputs=("regional_thickness", "precuneus_left"), exclude=())
    assert {each.name for each in choose_inputs(measures, asked, usual=usual)} == {
        "precuneus_left",
        "precuneus_thickness",
    }


def test_a_measure_that_forecog_makes_poorly_is_a_default_input_only_from_another_program():
    own = read_cohort(VISITS, imaging=FEATURES.assign(entorhinal_ml=[3.5, 3.0])).measures
    theirs = read_cohort(VISITS.assign(entorhinal_ml=[3.5, 3.0])).measures
    assert own["entorhinal"] not in predictors(own)
    assert theirs["entorhinal"] in predictors(theirs)


def test_only_anatomy_in_millilitres_is_a_brain_volume():
    measures = read_cohort(VISITS.assign(alcohol_ml=[0, 250], putamen_ml=[9, 8], skinfold_thickness=[12, 20])).measures
    assert [measures[name].modality for name in ("alcohol_ml", "putamen", "skinfold_thickness")] == [
        "other",
        "mri",
        "other",
    ]


@pytest.mark.parametrize(
    ("review", "kept"),
    [
        ("scan,decision,reason\nsub-a,keep,\nsub-b,,\n", [True, True]),
        ("\ufeffScan;Decision\r\nsub-b;EXCLUDE\r\n", [False, False]),
    ],
    ids=["overrules the table", "as saved"],
)
def test_a_review_beside_the_table_is_honoured(tmp_path, review, kept):
    three = pd.concat([FEATURES, FEATURES[1:].assign(participant="c", scan="sub-c")]).assign(
        qc=["excluded", "ok", "ok"]
    )
    three.to_csv(tmp_path / "features.csv", index=False)
    (tmp_path / "review.csv").write_text(review)
    visits = read_cohort(
        pd.concat([VISITS, VISITS[1:].assign(participant="c")]), imaging=tmp_path / "features.csv"
    ).visits
    assert visits.hippocampus.notna().tolist() == [*kept, True]


def test_a_decision_that_cannot_be_read_is_refused(tmp_path):
    FEATURES.to_csv(tmp_path / "features.csv", index=False)
    (tmp_path / "review.csv").write_text("scan,decision\nsub-a,drop\n")
    with pytest.raises(InputError, match=r'review\.csv, row 2: "drop" is no decision'):
        read_cohort(VISITS, imaging=tmp_path / "features.csv")
