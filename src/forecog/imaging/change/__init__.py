"""Change within a person, from two of their scans. Both are treated alike, so swapping them reverses the result."""

from forecog.imaging.change.comparison import Timepoint
from forecog.imaging.change.volumes import VolumeChange, measure_change

__all__ = ["Timepoint", "VolumeChange", "measure_change"]
