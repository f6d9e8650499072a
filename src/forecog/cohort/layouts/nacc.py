"""The investigator file of NACC's Uniform Data Set. Missing codes differ from one variable to the next."""

from __future__ import annotations

import numpy as np

from forecog.cohort.arrays import DAYS_A_YEAR, each_text, either
from forecog.cohort.catalogue import CATALOGUE, Measure
from forecog.cohort.findings import Findings
from forecog.cohort.layouts.layout import FUTURE, Field, Layout
from forecog.cohort.layouts.ravlt import add_ravlt_scores, ravlt_fields
from forecog.cohort.observations import DEATH_PRECISION, Observations
from forecog.cohort.vocabulary import codes

NOT_TESTED = (-4, 88, 95, 96, 97, 98, 99)
_NOT_TIMED = (-4, 888, 995, 996, 997, 998, 999)
_FAQ_ITEMS = ("BILLS", "TAXES", "SHOPPING", "GAMES", "STOVE", "MEALPREP", "EVENTS", "PAYATTN", "REMDATES", "TRAVEL")
_FAQ_CODES = codes({0: "0", 1: "1", 2: "2", 3: "3", None: "8|9"})
_FEWEST_FAQ_ITEMS = 7
_RACES = ("White", "Black", "American Indian or Alaska Native", "Native Hawaiian or Pacific Islander", "Asian")
_TESTS = {
    "LOGIMEM": ("logical_memory_immediate", "Logical Memory immediate recall", 25, "logical_memory"),
    "CRAFTVRS": ("craft_immediate", "Craft Story immediate recall", 44, "craft"),
    "CRAFTDVR": ("craft_delayed", "Craft Story delayed recall", 44, "craft"),
    "ANIMALS": ("animal_fluency", "Animal fluency", 77, "fluency"),
    "VEG": ("vegetable_fluency", "Vegetable fluency", 77, "fluency"),
    "BOSTON": ("boston_naming", "Boston Naming Test", 30, "boston"),
    "MINTTOTS": ("multilingual_naming", "Multilingual Naming Test", 32, "mint"),
    "DIGIF": ("digit_span_forward", "Digit span forward", 12, "digit_span"),
    "DIGFORCT": ("number_span_forward", "Number span forward", 14, "number_span"),
    "MOCBTOTS": ("moca_blind", "Blind MoCA", 22, "moca"),
    "CERADJ6REC": ("cerad_delayed", "CERAD word list, delayed recall", 10, "cerad"),
    "UDSBENTD": ("benson_delayed", "Benson figure delayed recall", 17, "benson"),
}
_EXTRA = [
    *(
        Field(
            column,
            missing=NOT_TESTED,
            measure=Measure(name, label, "cognitive", "whole", "points", 0, top, True, "low", tests=(test,)),
        )
        for column, (name, label, top, test) in _TESTS.items()
    ),
    Field(
        "TRAILA",
        missing=_NOT_TIMED,
        measure=Measure(
            "trails_a", "Trail Making A", "cognitive", "whole", "s", 0, 150, True, "high", tests=("trails",)
        ),
    ),
    Field(
        "NACCGDS", missing=[-4, 88], measure=Measure("gds", "Geriatric Depression Scale", kind="whole", low=0, high=15)
    ),
    Field("NACCBMI", missing=[-4, -4.4, 888.8], measure=Measure("bmi", "Body mass index", low=5, high=110)),
]


def _days(year: np.ndarray, month: np.ndarray, day: np.ndarray | float) -> np.ndarray:
    """Days since 1970, or NaN where the parts make no date."""
    known = (year > 1850) & (year < 2200) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    months = np.where(known, (year - 1970) * 12 + month - 1, 0).astype("datetime64[M]")
    first, following = (
        each.astype("datetime64[D]").astype(float) for each in (months, months + np.timedelta64(1, "M"))
    )
    return np.where(known & (first + day <= following), first + day - 1, np.nan)


def _add_times(visits: Observations, findings: Findings) -> None:
    parts = [visits.numbers(name) for name in ("_visit_year", "_visit_month", "_visit_day")]
    dates = _days(*parts)
    impossible = np.isnan(dates) & ~np.isnan(sum(parts))
    findings.problems += visits.problems(impossible, "VISITYR, VISITMO and VISITDAY make no date", "Correct them.")
    visits["date"] = either(visits.numbers("date"), dates)
    if "_birth_year" in visits:
        visits["birth_date"] = _days(visits["_birth_year"], visits.numbers("_birth_month"), 15)
        exact = ~np.isnan(visits["date"] - visits["birth_date"])
        visits.blank("age", exact, "the month of birth gives the age more exactly")


def _add_vital_status(visits: Observations) -> None:
    """NACC gives the month of a death, or only its year. Centres follow people until they discontinue them."""
    month = visits.numbers("_death_month")
    visits["death_date"] = _days(visits.numbers("_death_year"), np.where(np.isnan(month), 7, month), 15)
    visits[DEATH_PRECISION] = np.where(np.isnan(month), 0.5, 17 / DAYS_A_YEAR)
    if "died" in visits:
        visits["died"] = np.where(visits.filled(["death_date"]), 1, visits["died"])
    visits["alive_date"] = _days(visits.numbers("_leaving_year"), visits.numbers("_leaving_month"), 1)


def _add_scores(visits: Observations) -> None:
    """Adjust a raw MoCA for education, as NACC does, and prorate the FAQ from the items that apply."""
    if "_raw_moca" in visits:
        education = visits.numbers("education")
        adjusted = np.minimum(visits["_raw_moca"] + np.where(np.isnan(education), np.nan, education <= 12), 30)
        visits.add(CATALOGUE["moca"], either(visits.numbers("moca"), adjusted))
    if any(f"_faq_{item.lower()}" in visits for item in _FAQ_ITEMS):
        items = np.array([visits.numbers(f"_faq_{item.lower()}") for item in _FAQ_ITEMS])
        answered = (~np.isnan(items)).sum(axis=0)
        total = np.nansum(items, axis=0) * len(items) / np.where(answered >= _FEWEST_FAQ_ITEMS, answered, np.nan)
        visits.add(CATALOGUE["faq"], np.round(total))


def _read_visits(visits: Observations, findings: Findings) -> Observations:
    _add_times(visits, findings)
    _add_vital_status(visits)
    _add_scores(visits)
    add_ravlt_scores(visits)
    visits["cause"] = either(visits.texts("cause"), visits.texts("_alzheimer"))
    if "phase" in visits:
        visits["phase"] = each_text(visits["phase"], lambda version: f"UDS {version[0]}")
    return visits


NACC = Layout(
    "NACC UDS",
    {
        "participant": Field("NACCID"),
        "visit": Field("NACCVNUM"),
        "years": Field("NACCFDYS", scale=1 / DAYS_A_YEAR),
        "date": Field("VISITDATE"),
        "_visit_year": Field("VISITYR"),
        "_visit_month": Field("VISITMO"),
        "_visit_day": Field("VISITDAY"),
        "_birth_year": Field("BIRTHYR"),
        "_birth_month": Field("BIRTHMO"),
        "died": Field("NACCDIED"),
        "_death_year": Field("NACCYOD", missing=[-4, 8888, 9999]),
        "_death_month": Field("NACCMOD", missing=[-4, 88, 99]),
        "_leaving_year": Field("NACCDSYR", missing=[-4, 8888, 9999]),
        "_leaving_month": Field("NACCDSMO", missing=[-4, 88, 99]),
        "diagnosis": Field("NACCUDSD", codes=codes({"CN": "1", "nondemented": "2|8", "MCI": "3", "dementia": "4"})),
        "cause": Field(
            "NACCETPR", codes=codes({"alzheimer": "1", "other": "|".join(map(str, range(2, 88))), None: "88|99"})
        ),
        "_alzheimer": Field("NACCALZD", codes=codes({"alzheimer": "1", "other": "0", None: "8|9"}), cells="text"),
        "age": Field("NACCAGE"),
        "sex": Field("NACCSEX", "SEX", "BIRTHSEX", codes=codes({"M": "1", "F": "2", None: "8|9"})),
        "education": Field("EDUC", missing=[-4, 99]),
        "marital_status": Field(
            "MARISTAT",
            codes=codes({"married": "1|6", "widowed": "2", "divorced": "3|4", "never married": "5", None: "8|9"}),
        ),
        "apoe4": [
            Field("NACCNE4S", missing=[-4, 9]),
            Field("NACCAPOE", codes=codes({0: "1|3|6", 1: "2|5", 2: "4", None: "9"})),
        ],
        "mmse": Field("NACCMMSE", missing=NOT_TESTED),
        "moca": Field("NACCMOCA", missing=NOT_TESTED),
        "_raw_moca": Field("MOCATOTS", missing=NOT_TESTED, measure=CATALOGUE["moca"]),
        "cdr_sb": Field("CDRSUM", missing=[-4, 99]),
        "cdr_global": Field("CDRGLOB", missing=[-4, 99]),
        "logical_memory_delayed": Field("MEMUNITS", missing=NOT_TESTED),
        "digit_symbol": Field("WAIS", missing=[-4, 95, 96, 97, 98]),
        "trails_b": Field("TRAILB", missing=_NOT_TIMED),
        **ravlt_fields([f"REY{trial}REC" for trial in range(1, 6)], "REYDREC", NOT_TESTED),
        **{f"_faq_{item.lower()}": Field(item, codes=_FAQ_CODES) for item in _FAQ_ITEMS},
        **{field.measure.name: field for field in _EXTRA if field.measure},
        "site": Field("NACCADC"),
        "phase": Field("FORMVER"),
        "race": Field(
            "NACCNIHR",
            "RACE",
            codes={
                **{str(code): race for code, race in enumerate(_RACES, 1)},
                "6": "More than one",
                "7": "Middle Eastern or North African",
                "50": "Other",
                "99": None,
            },
        ),
        "ethnicity": Field("NACCHISP", "HISPANIC", codes=codes({"Not Hispanic": "0", "Hispanic": "1", None: "9"})),
        "synthetic": Field("SYNTHETIC"),
    },
    signature=["NACCID"],
    ignored={"nacc(idem|mcii|norm|avst|nvst|days|actv|autp|nurp|fam|mom|dad)|decage|np(?!iq|sy).*": FUTURE},
    others="it is not among the measures that forecog reads from NACC",
    missing=(-4,),
    has_outliers=True,
    clock="date",
    notes={
        "diagnosis": "NACC's impairment that is not MCI counts as free of dementia, and as neither CN nor MCI.",
        "faq": f"The FAQ total is prorated from the items that apply, if there are at least {_FEWEST_FAQ_ITEMS}.",
    },
    derive=_read_visits,
)
