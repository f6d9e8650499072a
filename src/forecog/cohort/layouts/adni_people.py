"""ADNI's tables of demographics and APOE, which describe people rather than visits."""

from __future__ import annotations

from itertools import combinations

import numpy as np

from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.findings import Findings
from forecog.cohort.layouts import adni
from forecog.cohort.layouts.layout import FUTURE, Field, Layout
from forecog.cohort.records import Groups, Records, either
from forecog.cohort.vocabulary import APOE_GENOTYPE, codes

NAME = "ADNI tables"
NOT_READ = "it is not among the measures that forecog reads from ADNI's tables"

_SEVERAL_RACES = "|".join("".join(races) for size in range(2, 6) for races in combinations("1234589", size))
_RACES = {
    "American Indian or Alaska Native": "1",
    "Asian": "2",
    "Native Hawaiian or Pacific Islander": "3|8|9",
    "Black": "4",
    "White": "5",
    "More than one": f"6|{_SEVERAL_RACES}",
    None: "7",
}
_MARITAL = {"married": "1|6", "widowed": "2", "divorced": "3", "never married": "4", None: "5"}

PERSONAL = {
    "birth_date": Field("PTDOB"),
    "_birth_year": Field("PTDOBYY", cells="birth date"),
    "_birth_month": Field("PTDOBMM"),
    "sex": Field("PTGENDER", codes=codes({"M": "1", "F": "2"})),
    "education": Field("PTEDUCAT"),
    "marital_status": Field("PTMARRY", codes=codes(_MARITAL)),
    "race": Field("PTRACCAT", codes=codes(_RACES)),
    "ethnicity": Field("PTETHCAT", codes=codes({"Hispanic": "1", "Not Hispanic": "2", None: "3"})),
    "apoe4": Field("GENOTYPE", codes=APOE_GENOTYPE),
    "_allele_1": Field("APGEN1"),
    "_allele_2": Field("APGEN2"),
}


def complete_people(records: Records) -> Records:
    """Put together the facts that older tables give in parts, and give the inborn ones to all of a person's rows."""
    if "_birth_year" in records:
        born = records["_birth_year"] + np.nan_to_num(30.4 * (records.numbers("_birth_month") - 6.5))
        records["birth_date"] = either(records.numbers("birth_date"), born)
    if "_allele_1" in records:
        alleles = np.array([records["_allele_1"], records.numbers("_allele_2")])
        count = np.where(np.isnan(alleles).any(axis=0), np.nan, (alleles == 4).sum(axis=0))
        records.add(CATALOGUE["apoe4"], either(records.numbers("apoe4"), count))
    for name in {"birth_date", "sex", "apoe4"} & records.values.keys():
        records[name] = either(records[name], Groups(records["participant"]).first(records[name]))
    return records


def _first_row_each(records: Records, findings: Findings) -> Records:
    """Later rows hold what was not yet known, such as a marital status that has changed."""
    records["participant"] = adni.roster_ids(records)
    records = complete_people(records.take(np.argsort(records.numbers("_form_date"), kind="stable")))
    kept = {name: values for name, values in records.values.items() if name in ("_file", "_row") or name[0] != "_"}
    return Records(kept, records.measures).take(Groups(records["participant"]).first_rows)


ADNI_PEOPLE = Layout(
    NAME,
    {
        "participant": Field("RID", "PTID"),
        "synthetic": Field("SYNTHETIC"),
        "_form_date": Field("VISDATE", "USERDATE", cells="date"),
        **PERSONAL,
    },
    signature=["RID|PTID", "PTDOB|PTDOBYY|PTGENDER|GENOTYPE|APGEN1"],
    ignored={"ptaddx|ptcogbeg|ptadbeg|updatestamp": FUTURE},
    others=NOT_READ,
    missing=adni.MISSING,
    derive=_first_row_each,
)
