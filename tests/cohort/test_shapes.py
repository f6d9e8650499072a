"""One synthetic cohort, written in every shape, file type and labelling, reads back the same or is refused."""

import os
import random
import tomllib

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from forecog.cohort import inspect_tables, read_cohort

TRIALS = int(os.environ.get("FORECOG_PROPERTY_TRIALS", "120"))
NAMES = {
    "participant": ["participant", "ID", "Subject ID", "PatientNo", "USUBJID", "study_id", "Hospital number"],
    "date": ["date", "Visit date", "VISITDT", "Date of assessment", "examdate"],
    "months": ["months", "month", "months_since_baseline", "time"],
    "diagnosis": ["diagnosis", "DX", "Clinical diagnosis", "cog_status", "Diagnose"],
    "age": ["age", "Age (years)", "age_at_visit", "Alter"],
    "sex": ["sex", "Gender", "Geschlecht"],
    "mmse": ["mmse", "MMSE total", "MMST", "mmse_tot"],
    "died": ["died", "death", "Vital status", "status"],
    "death": ["death_{}", "{} of death", "death{}"],
}
WORDS = [
    {"CN": "CN", "MCI": "MCI", "dementia": "dementia"},
    {"CN": "Subjective cognitive decline", "MCI": "amnestic MCI", "dementia": "Dementia, aetiology unknown"},
    {"CN": "Normal", "MCI": "MCI due to AD", "dementia": "Probable DLB"},
]
LABELS = ["{name}_W{wave}", "{name}.{wave}", "r{wave}{name}", "V{wave}_{name}", "{name}_m{months}", "{name}_{letter}"]
VISIT = ["date", "months", "age", "diagnosis", "mmse", "grip"]


@pytest.fixture(scope="module")
def truth():
    rng = np.random.default_rng(0)
    rows = []
    for person in range(101, 131):
        entry, age = pd.Timestamp("2012-01-13") + pd.Timedelta(days=rng.integers(900)), rng.uniform(62, 85)
        start, pace, visits = rng.uniform(0, 1.3), rng.uniform(0.1, 0.9), rng.integers(2, 5)
        facts = {"participant": person, "sex": rng.choice(["F", "M"]), "died": rng.random() < 0.3}
        for wave in range(visits):
            severity = start + pace * wave
            visit = {"wave": wave, "months": 12 * wave, "date": entry + pd.Timedelta(days=round(365.25 * wave))}
            visit |= {
                "age": round(age + wave, 1),
                "diagnosis": ["CN", "MCI", "dementia"][np.digitize(severity, [0.7, 2])],
            }
            visit |= {"mmse": np.nan if rng.random() < 0.1 else round(29 - 3 * severity), "grip": rng.integers(15, 45)}
            rows.append(
                facts | visit | {"death_months": 12 * visits, "death_date": entry + pd.Timedelta(days=365 * visits)}
            )
    table = pd.DataFrame(rows)
    return table.assign(**{name: table[name].where(table.died) for name in ("death_months", "death_date")})


class Writer:
    """Makes one seeded choice of each kind, and notes whether the result leaves anything to be guessed."""

    def __init__(self, truth, seed, folder):
        self.rng, self.folder = random.Random(seed), folder
        self.kind = self.rng.choice(["csv", "semicolons", "parquet", "xlsx", "sav", "dta"])
        self.shape = self.rng.choice(["visit", "wide", "test", "reading", "redcap", "two tables"])
        self.clock = self.rng.choice(["date", "months"])
        self.is_ambiguous, self.levels = False, {}
        self.names = {name: self.rng.choice(names).format(self.clock) for name, names in NAMES.items()}
        unused = "months" if self.clock == "date" else "date"
        table = truth.drop(columns=[unused, f"death_{unused}"]).rename(columns={f"death_{self.clock}": "death"})
        self.tables = self.shaped(self.labelled(table))

    def labelled(self, table):
        rng, words = self.rng, self.rng.choice(WORDS)
        table = table.assign(diagnosis=table.diagnosis.map(words), died=table.died.map({True: "Dead", False: "Alive"}))
        if self.names["died"] in ("died", "death") and rng.random() < 0.5:
            table["died"] = table.died.eq("Dead") * 1
        if rng.random() < (0.7 if self.kind in ("sav", "dta") else 0.1) and self.shape != "test":
            self.is_ambiguous = self.kind not in ("sav", "dta")
            codes = dict(zip(rng.sample([1, 2, 3], 3), words.values(), strict=True))
            self.levels = {"diagnosis": codes, "sex": {1: "Male", 2: "Female"}, "mmse": {99: "Not done"}}
            table["diagnosis"] = table.diagnosis.map({word: code for code, word in codes.items()})
            table = table.assign(sex=table.sex.map({"M": 1, "F": 2}), mmse=table.mmse.fillna(99))
        elif self.kind in ("csv", "semicolons", "xlsx") and rng.random() < 0.3:
            table["mmse"] = table.mmse.astype(object).fillna(rng.choice(["ND", "not done", "n/a"]))
        spelling = rng.choice(["%Y-%m-%d", "%d/%m/%Y", "%d %b %Y"])
        return table.assign(**{name: table[name].dt.strftime(spelling) for name in table.select_dtypes("datetime")})

    def shaped(self, table):
        visit = [name for name in VISIT if name in table]
        person = [name for name in table if name not in (*visit, "wave")]
        people = table[person].drop_duplicates()
        if self.shape == "wide":
            form = self.rng.choice(LABELS)
            for wave, rows in table.groupby("wave"):
                marks = {"wave": wave + 1, "months": 12 * wave, "letter": "ABCD"[wave]}
                columns = {name: form.format(name=self.names.get(name, name), **marks) for name in visit}
                self.levels |= {columns[name]: self.levels[name] for name in visit if name in self.levels}
                people = people.merge(rows[["participant", *visit]].rename(columns=columns), how="left")
            return [people]
        if self.shape == "redcap":
            self.names["participant"] = "record_id"
            visits = table[["participant", *visit]].assign(
                redcap_repeat_instrument="visit", redcap_repeat_instance=table.wave + 1
            )
            return [pd.concat([people, visits]).sort_values("participant", kind="stable")]
        table = table.drop(columns="wave")
        if self.shape == "test":
            tests = table.rename(columns={"mmse": self.names["mmse"]})
            kept = [name for name in table if name not in ("mmse", "grip")]
            return [tests.melt(kept, var_name="PARAMCD", value_name="AVAL").dropna(subset="AVAL")]
        if self.shape == "reading":
            return [pd.concat([table.assign(grip=table.grip + step) for step in (-1, 1)])]
        return [table[["participant", *visit]], people] if self.shape == "two tables" else [table]

    def save(self):
        """The files, and each table as it was written."""
        paths, written = [], []
        for at, table in enumerate(self.tables):
            names = {name: self.names.get(name, name) for name in table}
            if self.kind in ("sav", "dta"):
                names = {old: "".join(each if each.isalnum() else "_" for each in new) for old, new in names.items()}
            levels = {names[name]: each for name, each in self.levels.items() if name in names}
            table, path = table.rename(columns=names).reset_index(drop=True), self.folder / f"table{at}.{self.kind}"
            if self.kind in ("sav", "dta"):
                table = table.astype(dict.fromkeys(table.select_dtypes("str"), object))
                table = table.fillna(dict.fromkeys(table.select_dtypes(object), ""))
                getattr(pyreadstat, f"write_{self.kind}")(table, path, variable_value_labels=levels)
            elif self.kind in ("csv", "semicolons"):
                table.to_csv(path, index=False, **({"sep": ";", "decimal": ","} if self.kind == "semicolons" else {}))
            else:
                (table.to_parquet if self.kind == "parquet" else table.to_excel)(path, index=False)
            paths.append(path)
            written.append(table)
        return paths, written


def assert_cells_are_conserved(cohort, paths, written):
    for path, table in zip(paths, written, strict=True):
        for name, cells in table.items():
            uses = [each for each in cohort.columns if each.file == str(path) and each.column.split(" [")[0] == name]
            assert sum(each.cells for each in uses) == len(table), name
            if not uses[0].ignored_because:
                assert sum(each.empty for each in uses) == (cells.isna() | cells.isin(["", "n/a"])).sum(), name
    kept = [each.used + sum(each.converted.values()) for each in cohort.columns if each.used_as == "mmse"]
    assert sum(kept) % cohort.visits.mmse.count() == 0


def test_every_way_of_writing_a_cohort_gives_it_back_or_is_refused(truth, tmp_path):
    tidy = truth[["participant", "months", "diagnosis", "age", "sex", "mmse", "grip", "death_months"]]
    expected = read_cohort(tidy.assign(death_years=tidy.death_months / 12).drop(columns="death_months")).visits
    assert expected.diagnosis.eq("dead").sum() == truth[truth.died].participant.nunique() > 5
    expected = expected.drop(columns=["date", "cause"])
    unambiguous, refused = 0, []
    for seed in range(TRIALS):
        writer = Writer(truth, seed, tmp_path)
        paths, written = writer.save()
        reading = inspect_tables(paths)
        unambiguous += not writer.is_ambiguous
        if reading.problems:
            refused += [(seed, str(reading.problems[0]))] * (not writer.is_ambiguous)
            continue
        cohort = reading.result()
        pd.testing.assert_frame_equal(
            cohort.visits.drop(columns=["date", "cause"]), expected, atol=0.01, obj=f"seed {seed}"
        )
        assert_cells_are_conserved(cohort, paths, written)
        if reading.draft and seed % 4 == 0:
            pd.testing.assert_frame_equal(
                read_cohort(paths, columns=tomllib.loads(reading.draft)).visits, cohort.visits
            )
    assert len(refused) <= unambiguous / 20, refused
