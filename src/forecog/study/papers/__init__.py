"""The two papers' experiments."""

from forecog.study.papers.reproduction import PAPERS, PaperName, Reproduction

__all__ = ["PAPERS", "PaperName", "Reproduction"]
