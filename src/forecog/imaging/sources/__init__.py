"""Finding the T1 scans in what a user brings, and whose they are."""

from forecog.imaging.sources.dicom import converted
from forecog.imaging.sources.find import STATE_FOLDER, Inventory, find_scans
from forecog.imaging.sources.scan import MAX_VOXELS, Scan, as_text
from forecog.imaging.sources.spm import with_spm_maps

__all__ = ["MAX_VOXELS", "STATE_FOLDER", "Inventory", "Scan", "as_text", "converted", "find_scans", "with_spm_maps"]
