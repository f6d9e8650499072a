"""Unified segmentation of a T1-weighted head into tissues and CerebrA's regions."""

from forecog.imaging.segmentation.pipeline import segment
from forecog.imaging.segmentation.result import Quality, Segmentation, Transform

__all__ = ["Quality", "Segmentation", "Transform", "segment"]
