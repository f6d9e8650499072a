"""Change within a person, from two of their scans. Both are treated alike, so swapping them reverses the result."""

from forecog.imaging.change.midway import Timepoint
from forecog.imaging.change.volumes import VolumeChange, measure_change
