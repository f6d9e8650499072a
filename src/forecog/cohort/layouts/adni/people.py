"""ADNI's tables of demographics and APOE, which describe people rather than visits."""

from __future__ import annotations

from itertools import combinations

import numpy as np

from forecog.cohort.arrays import DAYS_A_YEAR, Groups, either, only
from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.findings import Findings
from forecog.cohort.layouts.adni.visits import MISSING, NOT_READ, TABLES, use_roster_ids
from forecog.cohort.layouts.layout import FUTURE, Field, Layout
from forecog.cohort.observations import Observations
from forecog.cohort.vocabulary import APOE_GENOTYPE, codes

# ADNI4 lets a person tick several races, as in `4|5`.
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


def complete_people(table: Observations) -> None:
    """Put together the facts that older tables give in parts, and give the inborn ones to all of a person's rows."""
    if "_birth_year" in table:
        days_from_mid_year = (table.numbers("_birth_month") - 6.5) * DAYS_A_YEAR / 12
        born = table["_birth_year"] + np.nan_to_num(days_from_mid_year)
        table["birth_date"] = either(table.numbers("birth_date"), born)
    if "_allele_1" in table:
        alleles = np.array([table["_allele_1"], table.numbers("_allele_2")])
        copies = only(~np.isnan(alleles).any(axis=0), (alleles == 4).sum(axis=0))
        table.add(CATALOGUE["apoe4"], either(table.numbers("apoe4"), copies))
    for name in ("birth_date", "sex", "apoe4"):
        if name in table:
            table[name] = either(table[name], Groups(table["participant"]).first(table[name]))


def _first_row_each(table: Observations, findings: Findings) -> Observations:
    """Later rows hold what was not yet known, such as a marital status that has changed."""
    use_roster_ids(table)
    table = table.take(np.argsort(table.numbers("_form_date"), kind="stable"))
    complete_people(table)
    table = table.with_rows(table.rows.filter(regex="^[^_]"))
    later = table.rows["participant"].duplicated().to_numpy()
    return table.without(later, "a person's demographics are taken from their first form")


ADNI_PEOPLE = Layout(
    TABLES,
    {
        "participant": Field("RID", "PTID"),
        "synthetic": Field("SYNTHETIC"),
        "_form_date": Field("VISDATE", "USERDATE", cells="date"),
        **PERSONAL,
    },
    signature=["RID|PTID", "PTDOB|PTDOBYY|PTGENDER|GENOTYPE|APGEN1"],
    ignored={"ptaddx|ptcogbeg|ptadbeg|updatestamp": FUTURE},
    others=NOT_READ,
    missing=MISSING,
    derive=_first_row_each,
)
