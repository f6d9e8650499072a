"""The synthetic table: its layout, its resemblance to ADNI, and its mess."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

from forecog.cohort import read_cohort
from forecog.cohort.simulation import simulate_cohort
from forecog.errors import InputError

ADNIMERGE_2023 = """
RID COLPROT ORIGPROT PTID SITE VISCODE EXAMDATE DX_bl AGE PTGENDER PTEDUCAT PTETHCAT PTRACCAT PTMARRY APOE4 FDG PIB AV45
FBB ABETA TAU PTAU CDRSB ADAS11 ADAS13 ADASQ4 MMSE RAVLT_immediate RAVLT_learning RAVLT_forgetting RAVLT_perc_forgetting
LDELTOTAL DIGITSCOR TRABSCOR FAQ MOCA EcogPtMem EcogPtLang EcogPtVisspat EcogPtPlan EcogPtOrgan EcogPtDivatt EcogPtTotal
EcogSPMem EcogSPLang EcogSPVisspat EcogSPPlan EcogSPOrgan EcogSPDivatt EcogSPTotal FLDSTRENG FSVERSION IMAGEUID
Ventricles Hippocampus WholeBrain Entorhinal Fusiform MidTemp ICV DX mPACCdigit mPACCtrailsB EXAMDATE_bl CDRSB_bl
ADAS11_bl ADAS13_bl ADASQ4_bl MMSE_bl RAVLT_immediate_bl RAVLT_learning_bl RAVLT_forgetting_bl RAVLT_perc_forgetting_bl
LDELTOTAL_BL DIGITSCOR_bl TRABSCOR_bl FAQ_bl mPACCdigit_bl mPACCtrailsB_bl FLDSTRENG_bl FSVERSION_bl IMAGEUID_bl
Ventricles_bl Hippocampus_bl WholeBrain_bl Entorhinal_bl Fusiform_bl MidTemp_bl ICV_bl MOCA_bl EcogPtMem_bl
EcogPtLang_bl EcogPtVisspat_bl EcogPtPlan_bl EcogPtOrgan_bl EcogPtDivatt_bl EcogPtTotal_bl EcogSPMem_bl EcogSPLang_bl
EcogSPVisspat_bl EcogSPPlan_bl EcogSPOrgan_bl EcogSPDivatt_bl EcogSPTotal_bl ABETA_bl TAU_bl PTAU_bl FDG_bl PIB_bl
AV45_bl FBB_bl Years_bl Month_bl Month M update_stamp
"""
# Table 1 of Tabarestani et al. (2022).
PUBLISHED = pd.DataFrame(
    {
        "n": [157, 191, 441, 328],
        "AGE": [76.77, 73.86, 70.85, 75.01],
        "PTEDUCAT": [14.63, 16.09, 16.09, 16.36],
        "MMSE": [23.24, 27.23, 28.30, 29.15],
        "CDRSB": [3.98, 1.62, 1.24, 0.03],
    },
    index=["Dementia", "converter", "MCI", "CN"],
)
TIMES_PUBLISHED = 6


@pytest.fixture(scope="module")
def simulation():
    return simulate_cohort(1117 * TIMES_PUBLISHED)


def baseline(table):
    rows = table[table.VISCODE == "bl"].set_index("RID").sort_index()
    converts = rows.index.isin(table.RID[(table.M <= 24) & (table.DX == "Dementia")])
    return rows.assign(group=rows.DX.mask(converts & (rows.DX == "MCI"), "converter"))


def test_layout_is_adnimerge_with_every_row_labelled(simulation):
    table = simulation.table
    assert list(table) == [*ADNIMERGE_2023.split(), "SYNTHETIC"]
    assert (table.SYNTHETIC == "synthetic").all()
    assert not table.duplicated(["RID", "VISCODE"]).any()
    assert table.notna().any().all()
    assert simulation.cohort.synthetic


def test_columns_agree_with_each_other(simulation):
    table = simulation.table
    first = baseline(table).loc[table.RID].reset_index(drop=True)
    for twin in table.filter(regex="(?i)_bl$").columns.difference(["DX_bl", "Years_bl", "Month_bl"]):
        assert table[twin].equals(first[twin[:-3]]), twin
    days = (pd.to_datetime(table.EXAMDATE) - pd.to_datetime(table.EXAMDATE_bl)).dt.days
    np.testing.assert_allclose(table.Years_bl, days / 365.25, atol=1e-6)
    assert table.AGE.equals(first.AGE)
    assert table.PTID.equals(table.SITE.astype(str) + "_S_" + table.RID.astype(str))
    assert not (table.ADAS13 < table.ADAS11 + table.ADASQ4 - 0.01).any()


def test_groups_resemble_the_published_cohort(simulation):
    groups = baseline(simulation.table).groupby("group")
    np.testing.assert_allclose(groups.size()[PUBLISHED.index] / TIMES_PUBLISHED, PUBLISHED.n, rtol=0.08)
    for column, tolerance in {"AGE": 0.6, "PTEDUCAT": 0.3, "MMSE": 0.45, "CDRSB": 0.15}.items():
        np.testing.assert_allclose(groups[column].mean()[PUBLISHED.index], PUBLISHED[column], atol=tolerance)


def test_logical_memory_and_education_define_early_and_late_mci(simulation):
    mci = baseline(simulation.table).query("DX == 'MCI'")
    cut_off = np.select([mci.PTEDUCAT >= 16, mci.PTEDUCAT >= 8], [8, 4], 2)
    assert (mci.DX_bl == np.where(cut_off < mci.LDELTOTAL, "EMCI", "LMCI")).all()
    assert (mci.DX_bl == "EMCI").mean() == pytest.approx(249 / 676, abs=0.03)


def test_phase_alone_gives_away_the_stage(simulation):
    mci = baseline(simulation.table).query("DX == 'MCI'")
    first_phase = mci[mci.ORIGPROT == "ADNI1"]
    assert set(first_phase.DX_bl) == {"LMCI"}
    assert set(first_phase.FLDSTRENG.dropna()) == {"1.5 Tesla MRI"}
    assert first_phase[["MOCA", "EcogSPTotal", "AV45"]].isna().all(axis=None)
    assert pd.crosstab(mci.ORIGPROT, mci.DX_bl).max(axis=1).sum() / len(mci) == pytest.approx(0.81, abs=0.03)


@pytest.mark.parametrize("confounded", [False, True])
def test_design_tells_of_stage_and_outcome_only_if_confounded(confounded):
    simulation = simulate_cohort(4000, seed=1, confounded=confounded)
    people, outcomes = baseline(simulation.table), simulation.true_outcomes
    design = people[["MOCA", "FDG", "ABETA", "TRABSCOR", "Hippocampus"]].isna()
    design = design.join(people[["ORIGPROT", "SITE", "FLDSTRENG"]]).assign(stays=outcomes.leaving_years.array > 3)
    for target in (people.DX_bl.replace("SMC", "CN"), outcomes.onset_years.array < 4):
        least_p = min(chi2_contingency(pd.crosstab(design[column], target)).pvalue for column in design)
        assert least_p < 1e-6 if confounded else least_p > 1e-3


def test_table_has_the_mess_of_a_real_one(simulation):
    table = simulation.table
    assert not table.RID.is_monotonic_increasing
    assert 0.2 < table.DX.isna().mean() < 0.35
    assert table.loc[table.VISCODE.isin(["m03", "m30"]), ["DX", "MMSE"]].isna().all(axis=None)
    assert {">1700", "<80", "<8"} <= {*table.ABETA, *table.TAU, *table.PTAU}
    assert baseline(table).PTRACCAT.value_counts(normalize=True).min() < 0.005
    seen = table.dropna(subset="DX").sort_values(["RID", "M"])
    before = seen.groupby("RID")[["DX", "M"]].shift()
    assert {("MCI", "CN"), ("Dementia", "MCI"), ("CN", "MCI")} <= set(zip(before.DX, seen.DX, strict=True))
    assert ((before.M == 12) & (seen.M == 36)).any()
    assert 0.2 < (seen.groupby("RID").M.max() >= 60).mean() < 0.6


def test_measures_follow_the_true_course(simulation):
    visits = simulation.cohort.visits.merge(simulation.true_visits, on=["participant", "date"], suffixes=("", "_true"))
    assert len(visits) == len(simulation.table)
    np.testing.assert_allclose(visits.years, visits.years_true, atol=1e-5)
    assert visits.mmse.corr(visits.severity) < -0.8
    assert visits.hippocampus.corr(visits.hippocampus_scale) > 0.7
    assert visits.ventricles.corr(visits.ventricle_scale) > 0.7
    assert visits.groupby("participant").atrophy.diff().min() > 0


def test_a_seed_repeats_exactly():
    table = simulate_cohort(40, seed=3).table
    assert table.equals(simulate_cohort(40, seed=3).table)
    assert not table.equals(simulate_cohort(40, seed=4).table)


@pytest.mark.parametrize("n", [1, 2, 7])
def test_tiny_cohorts_read(n):
    assert simulate_cohort(n, seed=n, deaths=True).cohort.visits.participant.nunique() == n


@pytest.mark.parametrize(
    ("options", "message"), [({"n": 0}, "Ask for 1 to"), ({"n": 10**9}, "Ask for 1 to"), ({"seed": -1}, "negative")]
)
def test_impossible_requests_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        simulate_cohort(**options)


def test_command_writes_what_the_function_returns(cli, tmp_path):
    path = tmp_path / "cohort.csv"
    finished = cli("simulate", "-n", 60, "--seed", 2, "-o", path)
    assert finished.code == 0
    assert "synthetic" in finished.out
    assert pd.read_csv(path, dtype=str).MMSE.dropna().str.isdecimal().all()
    pd.testing.assert_frame_equal(read_cohort(path).visits, simulate_cohort(60, seed=2).cohort.visits)


def test_command_replaces_another_result_only_when_asked(cli, tmp_path):
    path = tmp_path / "cohort.csv"
    assert cli("simulate", "-n", 5, "-o", path).code == cli("simulate", "-n", 5, "-o", path).code == 0
    first = path.read_bytes()
    refused = cli("simulate", "-n", 6, "-o", path)
    assert (refused.code, path.read_bytes()) == (2, first)
    assert "--overwrite" in refused.err
    assert cli("simulate", "-n", 6, "-o", path, "--overwrite").code == 0
    assert pd.read_csv(path).RID.nunique() == 6
