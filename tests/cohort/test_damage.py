"""Damaged tables give a sound cohort or a clear error, and never anything else."""

import gzip
import io
import os
import random
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from forecog.cohort import DIAGNOSES, inspect_tables, summarise
from forecog.files import csv_bytes
from tests.cohort import writers

TRIALS = int(os.environ.get("FORECOG_DAMAGE_TRIALS", "25"))
ODD_CELLS = [
    *(
        "",
        " ",
        "NA",
        "-4",
        "-1",
        "0",
        "1",
        "99",
        "1e308",
        "-1e308",
        "inf",
        "1,5",
        "1,234",
        ">1700",
        "<",
        "²",
        "٣",
        "\0",
    ),
    *("dead", "AD", "bl", "sc", "f", "m06", "Total", "=1+1", '"', "\n", "é" * 300, "9" * 5000, "True"),
    *("2020-02-30", "01/02/03", "13/13/2020", "1899-01-01", "2150-01-01", "0000-00-00"),
]
WRITERS = [
    writers.tidy,
    writers.wide,
    writers.adnimerge_2023,
    writers.adni_tables,
    writers.nacc,
    writers.oasis_2,
    writers.oasis_3,
    writers.clinica_bids,
]


def damage_cells(content, separator, rng):
    rows = [line.split(separator) for line in content.decode().splitlines()]
    for _ in range(rng.randint(1, 4)):
        row, at = rng.choice(rows), rng.randrange(min(len(rows[0]), rng.choice([8, 60])))
        fault = rng.choice(["cell", "cell", "column", "drop", "repeat", "cut"])
        if fault == "cell":
            row[at] = rng.choice(ODD_CELLS)
        elif fault == "column":
            cell = rng.choice(ODD_CELLS)
            rows[1:] = [[*each[:at], cell, *each[at + 1 :]] for each in rows[1:]]
        elif fault == "drop" and len(rows[0]) > 1:
            rows = [each[:at] + each[at + 1 :] for each in rows]
        elif fault == "repeat":
            rows.append(list(row))
        elif fault == "cut":
            rows = rows[: rng.randint(1, 3)]
    return "\n".join(map(separator.join, rows)).encode()


def damage_bytes(content, rng):
    at = rng.randrange(len(content))
    return content[:at] + rng.choice([b"", rng.randbytes(3) + content[at + 3 :], content[at + 20 :]])


def assert_sound_or_explained(source):
    reading = inspect_tables(source)
    assert reading.cohort or reading.problems
    assert all(str(problem).endswith((".", "?")) for problem in reading.problems)
    tomllib.loads(reading.draft)
    if cohort := reading.cohort:
        visits = cohort.visits
        assert summarise(cohort).participants == visits.participant.nunique()
        assert visits.participant.is_monotonic_increasing
        assert (visits.groupby("participant").years.diff().fillna(0) >= 0).all()
        assert (visits.groupby("participant").years.first() == 0).all()
        assert (visits.origin >= visits.years).all()
        assert visits.diagnosis.dropna().isin(DIAGNOSES).all()
        assert not np.isinf(visits.select_dtypes("number").to_numpy()).any()
        for name, measure in cohort.measures.items():
            assert measure.high is None or not ((visits[name] < measure.low) | (visits[name] > measure.high)).any(), (
                name
            )
        if not reading.problems:
            assert not inspect_tables(io.BytesIO(csv_bytes(cohort.to_tidy()))).problems


@pytest.fixture(scope="module")
def few(adnimerge):
    table = writers.diagnosed_visits(adnimerge)
    return table[table.RID.isin(table.RID.unique()[:3])].groupby("RID").head(3).reset_index(drop=True)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("write", WRITERS, ids=lambda write: write.__name__)
def test_damaged_cells_rows_and_columns(write, few, tmp_path):
    source, _ = write(few, tmp_path)
    files = sorted(tmp_path.rglob("*.?sv"))
    for seed in range(TRIALS):
        rng = random.Random(seed)
        path = rng.choice(files)
        content = path.read_bytes()
        path.write_bytes(damage_cells(content, "\t" if path.suffix == ".tsv" else ",", rng))
        assert_sound_or_explained(source)
        path.write_bytes(content)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["01_uk", "07_redcap_labels", "09_wide_fu", "12_conversion", "15_vital"])
def test_damaged_tables_that_are_read_by_hints(name):
    lines = (Path(__file__).with_name("cases") / "clinics" / f"{name}.csv").read_bytes().splitlines()
    for seed in range(TRIALS):
        assert_sound_or_explained(io.BytesIO(damage_cells(b"\n".join(lines[:25]), ",", random.Random(seed))))


@pytest.mark.parametrize("kind", ["csv", "gzip", "parquet", "xlsx"])
def test_damaged_bytes(kind, few):
    frame, saved = writers.truth(few).iloc[:, :10], io.BytesIO()
    save = {"parquet": pd.DataFrame.to_parquet, "xlsx": pd.DataFrame.to_excel}.get(kind, pd.DataFrame.to_csv)
    save(frame, saved, index=False)
    content = gzip.compress(saved.getvalue(), mtime=0) if kind == "gzip" else saved.getvalue()
    for seed in range(TRIALS):
        assert_sound_or_explained(io.BytesIO(damage_bytes(content, random.Random(seed))))
