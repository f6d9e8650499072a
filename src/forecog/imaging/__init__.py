"""From raw T1 scans to volumes and radiomics. Nothing heavy is imported until a scan is measured."""

from forecog.imaging.batch import Batch, gather_scans, measure_scan, process_scans
from forecog.imaging.method import Method

__all__ = ["Batch", "Method", "gather_scans", "measure_scan", "process_scans"]
