"""ADNI's downloads: the merged table, and the separate tables of forms, people, exits, scans and fluids."""

from forecog.cohort.layouts.adni.visits import PTID, nominal_years, roster_id
