"""Quality-control pages: one for each scan, and one for the group that puts the worst first."""

from forecog.imaging.qc.pages import write_group_page, write_scan_page
