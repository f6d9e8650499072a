"""Quality-control pages: one for each scan, and one for the group that puts doubtful scans first."""

from forecog.imaging.qc.pages import write_group_page, write_scan_page

__all__ = ["write_group_page", "write_scan_page"]
