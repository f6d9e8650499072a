"""The two papers' experiments."""

from forecog.study.papers.reproduction import Reproduction, find_paper

__all__ = ["Reproduction", "find_paper"]
