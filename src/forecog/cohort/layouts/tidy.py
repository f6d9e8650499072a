"""forecog's own layout: a row for each visit, under the catalogue's names."""

from __future__ import annotations

from dataclasses import replace

from forecog.cohort.catalogue import CATALOGUE, Measure
from forecog.cohort.layouts.layout import Field, Layout, known
from forecog.cohort.vocabulary import APOE_GENOTYPE, YEARS_IN

UNITS: dict[str, dict[str, float]] = {
    "years": YEARS_IN,
    "ml": {"ml": 1, "cm3": 1, "cc": 1, "mm3": 1e-3, "l": 1e3},
    "pg/ml": {"pg/ml": 1, "ng/l": 1, "ng/ml": 1e3},
    "s": {"s": 1, "seconds": 1, "minutes": 60},
}
"""For a unit of the catalogue, how many of it each other unit is."""


def _with_units(measure: Measure) -> list[Field]:
    """A measure under any of its names, with or without a unit after it: `Hippocampus (mm3)`."""
    names = known(measure.name)
    units = {unit: scale for unit, scale in UNITS.get(measure.unit, {}).items() if unit != "l"}
    return [Field(*names), *(Field(*(f"{name} {unit}" for name in names), scale=units[unit]) for unit in units)]


MEASURES = {name: _with_units(measure) for name, measure in CATALOGUE.items()}
MEASURES["apoe4"].append(Field("APOE", "APOE genotype", "APOE alleles", codes=APOE_GENOTYPE))

TIDY = Layout(
    "tidy",
    {
        "participant": Field("participant", "participant_id"),
        "visit": Field("visit", "session", "session_id", "viscode"),
        "years": [Field(unit, scale=scale) for unit, scale in YEARS_IN.items()],
        "origin": Field("origin"),
        "date": Field("date", "visit date", "exam date"),
        "diagnosis": Field("diagnosis", "dx"),
        "mci_stage": Field("mci_stage"),
        "cause": Field("cause"),
        "baseline_age": Field("baseline_age", "age_bl", "age at baseline"),
        "birth_date": Field("birth_date", "date of birth", "dob"),
        "died": Field("died", "dead", "deceased", "vital status"),
        "death_date": Field("death_date", "date of death", "dod", "date died"),
        "death_years": Field("death_years"),
        "death_age": Field("death_age", "age at death"),
        "alive_date": Field("alive_date", "last known alive", "date last known alive", "last contact date"),
        "alive_years": Field("alive_years"),
        "alive_age": Field("alive_age"),
        "synthetic": Field("synthetic"),
        "sources": Field("sources"),
        **MEASURES,
    },
    signature=["participant|participant_id"],
    unusual=CATALOGUE.keys() - {"age", "sex", "education", "apoe4", "mmse"},
    is_general=True,
)

REDCAP = replace(
    TIDY,
    name="REDCap",
    fields={
        **TIDY.fields,
        "participant": Field("participant", "participant_id", "record_id", "study_id"),
        "visit": Field("redcap_event_name", "event name", "visit"),
        "site": Field(*known("site"), "redcap_data_access_group", "data access group"),
    },
    signature=["record_id|redcap_event_name|redcap_repeat_instance"],
)
