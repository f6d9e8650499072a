"""Cohorts: the catalogue of measures, and readers that bring every layout into one form."""

from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.cohort import DIAGNOSES, Cohort
from forecog.cohort.measures import Measure
from forecog.cohort.read import read_cohort

__all__ = ["CATALOGUE", "DIAGNOSES", "Cohort", "Measure", "read_cohort"]
