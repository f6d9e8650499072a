"""Forecast Alzheimer's progression from cohort tables and raw T1 MRI."""

__version__ = "0.1.0"
