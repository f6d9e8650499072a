"""Checks on the data for results that would be too good to be true."""

from forecog.evaluation.audits.run import audit

__all__ = ["audit"]
