"""Finding the T1 scans in what a user brings, and whose they are."""

from forecog.imaging.sources.dicom import converted
from forecog.imaging.sources.find import STATE_FOLDER, Found, find_scans
from forecog.imaging.sources.scan import Scan, as_text
from forecog.imaging.sources.spm import with_spm_maps

__all__ = ["STATE_FOLDER", "Found", "Scan", "as_text", "converted", "find_scans", "with_spm_maps"]
