"""One synthetic cohort, written as each study would hand it out. The writers use nothing of forecog's readers.

Each takes the simulator's ADNIMERGE table and a folder, and returns what to read and the columns that it carries.
"""

import numpy as np
import pandas as pd

STAGES = ["participant", "years", "diagnosis"]
VOLUMES = {
    "Ventricles": "ventricles",
    "Hippocampus": "hippocampus",
    "Entorhinal": "entorhinal",
    "Fusiform": "fusiform",
    "MidTemp": "middle_temporal",
    "ICV": "icv",
}
SCORES = {
    "PTEDUCAT": "education",
    "APOE4": "apoe4",
    "MMSE": "mmse",
    "CDRSB": "cdr_sb",
    "ADAS13": "adas13",
    "FAQ": "faq",
    "LDELTOTAL": "logical_memory_delayed",
    "TRABSCOR": "trails_b",
    "RAVLT_immediate": "ravlt_immediate",
    "FDG": "fdg",
    "AV45": "av45",
}
FLUID = {"ABETA": "abeta", "TAU": "tau", "PTAU": "ptau"}
EVERYTHING = [*STAGES, "date", "mci_stage", "age", "sex", *SCORES.values(), *VOLUMES.values(), *FLUID.values()]
CDR = {"CN": 0, "MCI": 0.5, "Dementia": 1}


def diagnosed_visits(table):
    """The rows that every layout can hold, in order."""
    return table[table.DX.notna()].sort_values(["RID", "EXAMDATE"], ignore_index=True)


def days(table):
    return (pd.to_datetime(table.EXAMDATE) - pd.to_datetime(table.EXAMDATE_bl)).dt.days


def unlimited(column):
    return column.astype("str").str.lstrip("<>").astype(float)


def truth(table):
    """What the table means, in plain pandas."""
    staged = (table.VISCODE == "bl") & (table.DX == "MCI")
    return pd.DataFrame(
        {
            "participant": table.RID.astype("str"),
            "years": days(table) / 365.25,
            "date": pd.to_datetime(table.EXAMDATE).astype("datetime64[s]"),
            "diagnosis": table.DX.replace({"Dementia": "dementia"}),
            "mci_stage": table.DX_bl.map({"EMCI": "early", "LMCI": "late"}).where(staged),
            "age": table.AGE + days(table) / 365.25,
            "sex": table.PTGENDER.str[0],
            **{name: table[column].astype(float) for column, name in SCORES.items()},
            **{name: table[column] / 1000 for column, name in VOLUMES.items()},
            **{name: unlimited(table[column]) for column, name in FLUID.items()},
        }
    )


def save(frame, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.to_csv(path, **{"index": False, "sep": "\t" if path.suffix == ".tsv" else ","} | options)
    return path


def shifted(table, by):
    return (pd.to_datetime(table.EXAMDATE) + pd.Timedelta(days=by)).dt.strftime("%Y-%m-%d")


def born(table):
    return pd.to_datetime(table.EXAMDATE_bl) - pd.to_timedelta(table.AGE * 365.25, unit="D")


def shares(total, parts):
    """Whole numbers, as equal as can be, that add up to the total."""
    return [(total + part) // parts for part in range(parts)]


def tidy(table, folder):
    frame = truth(table)
    frame["diagnosis"] = frame.pop("mci_stage").map({"early": "EMCI", "late": "LMCI"}).fillna(frame.diagnosis)
    return save(frame.drop(columns="years"), folder / "tidy.csv"), EVERYTHING


def wide(table, folder):
    frame = truth(table).assign(visit=table.VISCODE).set_index(["participant", "visit"])
    frame = frame[["date", "diagnosis", "age", "sex", "mmse", "hippocampus"]].unstack()
    frame.columns = frame.columns.map("_".join)
    return save(frame, folder / "wide.csv", index=True), [*STAGES, "date", "age", "sex", "mmse", "hippocampus"]


def adnimerge_2023(table, folder):
    return save(table.sample(frac=1, random_state=0), folder / "ADNIMERGE_30Aug2023.csv"), EVERYTHING


def _as_in_2017(table):
    newer = table.columns.str.match("ABETA|TAU|PTAU|FBB|IMAGEUID|mPACC|LDELTOTAL|DIGITSCOR|TRABSCOR|ADASQ4")
    now, before = (each.replace({"CN": "NL"}) for each in (table.DX, table.groupby("RID").DX.shift()))
    worse = before.isin(["NL", "MCI"]) & (now != before)
    return table.loc[:, ~newer].assign(DX=now.mask(worse, before + " to " + now))


def adnimerge_2017(table, folder):
    absent = {*FLUID.values(), "logical_memory_delayed", "trails_b"}
    return save(_as_in_2017(table), folder / "ADNIMERGE.csv"), [name for name in EVERYTHING if name not in absent]


def adnimerge_from_r(table, folder):
    dotted = table.rename(columns=lambda name: name.replace("_", "."))
    return save(dotted, folder / "adnimerge.csv", index=True, na_rep="NA", quoting=2), EVERYTHING


def tadpole(table, folder):
    frame = _as_in_2017(table).assign(D1=1, D2=0, DXCHANGE=table.DX.map({"CN": 1, "MCI": 2, "Dementia": 3}))
    frame.loc[::3, "DX"] = None
    frame["ST29SV_UCSFFSL_02_01_16_UCSFFSL51ALL_08_01_16"] = " "
    for column in FLUID:
        frame[f"{column}_UPENNBIOMK9_04_19_17"] = table[column].astype(object).fillna(" ")
    absent = {"logical_memory_delayed", "trails_b"}
    return save(frame, folder / "TADPOLE_D1_D2.csv"), [name for name in EVERYTHING if name not in absent]


def adni_tables(table, folder, decoded=False):
    baseline = table.VISCODE == "bl"

    def form(name, columns, *, rows=slice(None), screening=False, date="VISDATE", early=0):
        moved = baseline & screening
        keys = {
            "COLPROT" if decoded else "PHASE": table.COLPROT,
            "PTID": table.PTID,
            "RID": table.RID,
            "VISCODE": table.VISCODE.mask(moved, "v01"),
            "VISCODE2": table.VISCODE.mask(moved, "sc"),
            date: shifted(table, -early).mask(moved, shifted(table, -25)),
            "USERDATE": shifted(table, 40),
        }
        save(pd.DataFrame(keys | columns)[rows], folder / f"{name}_25Jul2025.csv", na_rep="NA" if decoded else "-4")

    def coded(column, codes):
        return column if decoded else column.map(codes)

    def halves(column, *names):
        return dict(zip(names, shares(table[column], len(names)), strict=True))

    form("DXSUM", {"DIAGNOSIS": coded(table.DX, {"CN": 1, "MCI": 2, "Dementia": 3})}, date="EXAMDATE")
    form(
        "ARM",
        {"ARM": table.DX_bl.map({"CN": 1, "LMCI": 2, "AD": 3, "EMCI": 10, "SMC": 11})},
        rows=baseline,
        screening=True,
    )
    person = {"PTGENDER": coded(table.PTGENDER, {"Male": 1, "Female": 2}), "PTEDUCAT": table.PTEDUCAT}
    form("PTDEMOG", person | {"PTDOB": born(table).dt.strftime("%m/%Y"), "PTADDX": 9999}, rows=baseline, screening=True)
    form("APOERES", {"GENOTYPE": table.APOE4.map({0: "2/3", 1: "3/4", 2: "4/4"})}, rows=baseline)
    form("MMSE", {"MMSCORE": table.MMSE}, screening=True)
    boxes = shares(table.CDRSB * 2, 6)
    names = ["CDMEMORY", "CDORIENT", "CDJUDGE", "CDCOMMUN", "CDHOME", "CDCARE"]
    form("CDR", {name: box / 2 for name, box in zip(names, boxes, strict=True)}, screening=True)
    form("ADAS", {"TOTAL13": table.ADAS13}, early=-2)
    form("FAQ", {"FAQTOTAL": table.FAQ})
    trials = halves("RAVLT_immediate", *(f"AVTOT{trial}" for trial in range(1, 6)))
    form("NEUROBAT", trials | {"LDELTOTAL": table.LDELTOTAL, "TRABSCOR": table.TRABSCOR})
    regions = halves("Hippocampus", "ST29SV", "ST88SV") | halves("Ventricles", "ST37SV", "ST96SV", "ST30SV", "ST89SV")
    regions |= halves("Entorhinal", "ST24CV", "ST83CV") | halves("Fusiform", "ST26CV", "ST85CV")
    regions |= halves("MidTemp", "ST40CV", "ST99CV") | {"ST10CV": table.ICV, "OVERALLQC": "Pass"}
    form("UCSFFSX7", regions, screening=True, date="EXAMDATE", early=3)
    fluid = {"ABETA42": unlimited(table.ABETA).replace(1700, 2400), "TAU": unlimited(table.TAU)}
    form("UPENNBIOMK_ROCHE_ELECSYS", fluid | {"PTAU": unlimited(table.PTAU), "BATCH": "UPENNBIOMK9"}, date="EXAMDATE")
    scans = pd.DataFrame({"RID": table.RID, "SCANDATE": shifted(table, -9)})
    amyloid = scans.assign(TRACER="FBP", SUMMARY_SUVR=table.AV45, qc_flag=2).dropna()
    save(amyloid, folder / "UCBERKELEY_AMY_6MM_25Jul2025.csv")
    glucose = [scans.assign(ROINAME="MetaROI", MEAN=table.FDG * 2), scans.assign(ROINAME="Top50PonsVermis", MEAN=2)]
    save(pd.concat(glucose).dropna(), folder / "UCBERKELEYFDG_8mm_02_17_23_25Jul2025.csv")
    save(pd.DataFrame({"FLDNAME": ["RID"], "TEXT": ["Roster ID"]}), folder / "DATADIC_25Jul2025.csv")
    return folder, EVERYTHING


def adni_tables_decoded(table, folder):
    return adni_tables(table, folder, decoded=True)


def nacc_frame(table):
    dates, items = (
        pd.to_datetime(table.EXAMDATE),
        "BILLS TAXES SHOPPING GAMES STOVE MEALPREP EVENTS PAYATTN REMDATES TRAVEL",
    )
    return pd.DataFrame(
        {
            "NACCID": "NACC" + table.RID.astype("str"),
            "NACCADC": table.SITE,
            "FORMVER": 2,
            "VISITMO": dates.dt.month,
            "VISITDAY": dates.dt.day,
            "VISITYR": dates.dt.year,
            "NACCVNUM": table.groupby("RID").cumcount() + 1,
            "NACCFDYS": days(table),
            "NACCDAYS": days(table).groupby(table.RID).transform("max"),
            "NACCIDEM": (table.DX == "Dementia").groupby(table.RID).transform("max").astype(int),
            "BIRTHMO": born(table).dt.month,
            "BIRTHYR": born(table).dt.year,
            "NACCAGE": (table.AGE + days(table) / 365.25).astype(int),
            "SEX": table.PTGENDER.map({"Male": 1, "Female": 2}),
            "EDUC": table.PTEDUCAT.fillna(99),
            "NACCNE4S": table.APOE4.fillna(9),
            "NACCUDSD": table.DX.map({"CN": 1, "MCI": 3, "Dementia": 4}),
            "NACCMMSE": table.MMSE.fillna(97),
            "CDRSUM": table.CDRSB.fillna(99),
            "MEMUNITS": table.LDELTOTAL.fillna(-4),
            "TRAILB": table.TRABSCOR.fillna(996),
            **{item: share.fillna(9) for item, share in zip(items.split(), shares(table.FAQ, 10), strict=True)},
            "NACCYOD": 8888,
            "NACCMOD": 88,
        }
    )


def nacc(table, folder):
    scores = ["education", "apoe4", "mmse", "cdr_sb", "logical_memory_delayed", "trails_b", "faq"]
    return save(nacc_frame(table), folder / "investigator_nacc70.csv"), [*STAGES, "date", "age", "sex", *scores]


def oasis_2(table, folder):
    subject, visit = "OAS2_" + table.RID.astype("str"), table.groupby("RID").cumcount() + 1
    frame = {
        "Subject ID": subject,
        "MRI ID": subject + "_MR" + visit.astype("str"),
        "Group": np.where(table.groupby("RID").DX.transform("last") == "CN", "Nondemented", "Demented"),
        "Visit": visit,
        "MR Delay": days(table),
        "M/F": table.PTGENDER.str[0],
        "Age": truth(table).age,
        "EDUC": table.PTEDUCAT,
        "MMSE": table.MMSE,
        "CDR": table.DX.map(CDR),
        "eTIV": table.ICV / 1000,
    }
    return save(pd.DataFrame(frame), folder / "oasis_longitudinal.csv"), [
        *STAGES,
        "age",
        "sex",
        "education",
        "mmse",
        "icv",
    ]


def oasis_3(table, folder):
    subject, day = "OAS3" + table.RID.astype("str"), days(table) + 30
    label = "_d" + day.astype("str").str.zfill(4)
    visits = {"OASISID": subject, "OASIS_session_label": subject + "_UDSb4" + label, "days_to_visit": day}
    visits |= {"MMSE": table.MMSE, "CDRSUM": table.CDRSB, "CDRTOT": table.DX.map(CDR), "dx1": "uncertain dementia"}
    save(pd.DataFrame(visits), folder / "OASIS3_UDSb4_cdr.csv")
    people = {"OASISID": subject, "AgeatEntry": table.AGE - 30 / 365.25, "AgeatDeath": None, "EDUC": table.PTEDUCAT}
    people |= {"GENDER": table.PTGENDER.map({"Male": 1, "Female": 2}), "APOE": table.APOE4.map({0: 33, 1: 34, 2: 44})}
    save(pd.DataFrame(people).drop_duplicates(), folder / "OASIS3_demographics.csv")
    left, right = shares(table.Hippocampus, 2)
    scans = {"Subject": subject, "MR_session": subject + "_MR_d" + (day - 12).astype("str").str.zfill(4)}
    scans |= {"IntraCranialVol": table.ICV, "Left-Hippocampus_volume": left, "Right-Hippocampus_volume": right}
    save(pd.DataFrame(scans), folder / "OASIS3_Freesurfer_output.csv")
    return folder, [*STAGES, "age", "sex", "education", "apoe4", "mmse", "cdr_sb", "hippocampus", "icv"]


def clinica_bids(table, folder):
    subject = "sub-ADNI" + table.PTID.str.replace("_", "")
    people = {
        "participant_id": subject,
        "alternative_id_1": table.PTID,
        "sex": table.PTGENDER.str[0],
        "age_bl": table.AGE,
    }
    people |= {"education_level": table.PTEDUCAT, "apoe4": table.APOE4, "diagnosis_sc": table.DX_bl}
    save(pd.DataFrame(people).drop_duplicates(), folder / "participants.tsv", na_rep="n/a")
    names = {
        "MMSE": "MMSE",
        "CDRSB": "cdr_sb",
        "ADAS13": "adas13",
        "FAQ": "FAQ",
        "FDG": "adni_fdg",
        "ABETA": "adni_abeta",
    }
    names |= {"Hippocampus": "adni_hippocampus_vol", "ICV": "adni_icv", "EXAMDATE": "examination_date"}
    sessions = table[list(names)].rename(columns=names)
    sessions.insert(0, "session_id", "ses-M" + table.M.astype("str").str.zfill(3))
    sessions = sessions.assign(age=truth(table).age, diagnosis=table.DX.replace({"Dementia": "AD"}))
    for name, rows in sessions.groupby(subject):
        save(rows, folder / name / f"{name}_sessions.tsv", na_rep="n/a")
    scores = ["education", "apoe4", "mmse", "cdr_sb", "adas13", "faq", "fdg", "abeta", "hippocampus", "icv"]
    return folder, [*STAGES, "date", "mci_stage", "age", "sex", *scores]
