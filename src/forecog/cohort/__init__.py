"""Cohorts: the catalogue of measures, and readers that bring every layout into one form."""

from forecog.cohort.catalogue import CATALOGUE, Measure
from forecog.cohort.cohort import Cohort, summarise
from forecog.cohort.layouts.features import OWN_SOURCE, input_group
from forecog.cohort.read import CohortLike, Reading, as_cohort, inspect_tables, read_cohort
from forecog.cohort.reading.identity import Roster
from forecog.cohort.review import Decision, Review, read_review
from forecog.cohort.summary import Summary
from forecog.cohort.vocabulary import DIAGNOSES
