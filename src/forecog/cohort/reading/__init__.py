"""From tables to a cohort: gather the sheets, extract their rows, order them into visits, and join the scans."""

from forecog.cohort.reading.read import inspect_tables, read_cohort
from forecog.cohort.reading.result import Reading

__all__ = ["Reading", "inspect_tables", "read_cohort"]
