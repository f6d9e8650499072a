"""Cohorts: the catalogue of measures, and readers that bring every layout into one form."""

from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.coercion import CohortLike, as_cohort
from forecog.cohort.cohort import DIAGNOSES, Cohort
from forecog.cohort.draft import draft_map
from forecog.cohort.giveaways import giveaways
from forecog.cohort.measures import Measure
from forecog.cohort.reading import Reading, inspect_tables, read_cohort
from forecog.cohort.summary import Summary, summarise

__all__ = [
    "CATALOGUE",
    "DIAGNOSES",
    "Cohort",
    "CohortLike",
    "Measure",
    "Reading",
    "Summary",
    "as_cohort",
    "draft_map",
    "giveaways",
    "inspect_tables",
    "read_cohort",
    "summarise",
]
