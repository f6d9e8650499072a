"""Synthetic T1 scans with known anatomy, made by deforming the template. They are never evidence of accuracy."""

from forecog.imaging.simulation.dataset import write_scans
from forecog.imaging.simulation.head import SyntheticHead, simulate_head

__all__ = ["SyntheticHead", "simulate_head", "write_scans"]
