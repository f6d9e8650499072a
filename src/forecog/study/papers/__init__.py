"""The two papers' experiments."""

from forecog.study.papers.reproduction import Reproduction, find_paper
