"""Write the first tutorial's two synthetic spreadsheets, laid out as a memory clinic might keep them.

python scripts/make_tutorial_tables.py docs/tutorials
"""

import sys
from pathlib import Path

import pandas as pd

from forecog import files, simulate_cohort

CODES = {"CN": "1", "MCI": "2", "dementia": "3"}
DAY_FIRST = "%d/%m/%Y"


def spreadsheet(people: int, seed: int, prefix: str) -> pd.DataFrame:
    rows = simulate_cohort(people, seed=seed, deaths=True).cohort.visits
    entry = rows.groupby("participant")["date"].transform("first")
    rows = rows.assign(date=entry + pd.to_timedelta(365.25 * rows["years"], unit="D"))
    died = rows["date"].where(rows["diagnosis"].eq("dead")).groupby(rows["participant"]).transform("max")
    # A clinic sees people once a year, where the simulated study has extra visits between.
    yearly = (rows["years"] - rows["years"].round()).abs().lt(0.25) & rows["diagnosis"].isin(list(CODES))
    table = {
        "Patient ID": [f"{prefix}{number + 1:03}" for number in pd.factorize(rows["participant"])[0]],
        "Clinic date": rows["date"].dt.strftime(DAY_FIRST),
        "Age": rows["age"].round(1),
        "Gender": rows["sex"].map({"F": "Female", "M": "Male"}),
        "Dx": rows["diagnosis"].map(CODES),
        "MMSE": rows["mmse"].astype("Int64"),
        "FAQ": rows["faq"].astype("Int64"),
        "APOE4": rows["apoe4"].astype("Int64"),
        "Date of death": died.dt.strftime(DAY_FIRST),
        "Synthetic": "yes",
    }
    return pd.DataFrame(table)[yearly]


if __name__ == "__main__":
    files.write_csv(Path(sys.argv[1], "clinic.csv"), spreadsheet(400, seed=21, prefix="C"))
    files.write_csv(Path(sys.argv[1], "hospital.csv"), spreadsheet(300, seed=22, prefix="H"))
