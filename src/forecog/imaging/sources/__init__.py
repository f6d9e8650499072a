"""Finding the T1 scans in what a user brings, and whose they are."""

from forecog.imaging.sources.dicom import converted
from forecog.imaging.sources.find import STATE_FOLDER, Inventory, find_scans
from forecog.imaging.sources.options import states_orientation, with_orientation, with_spm_maps
from forecog.imaging.sources.scan import IMAGE_SUFFIX, MAX_VOXELS, PulseSequence, Scan, as_text, is_pair, spm_matrix_of
