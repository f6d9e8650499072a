"""The folder of results: BIDS derivatives, a record of each finished scan, and the tables made from the records."""

from forecog.imaging.derivatives.folder import FORMAT, Failure, Folder
from forecog.imaging.derivatives.record import Content, Record

__all__ = ["FORMAT", "Content", "Failure", "Folder", "Record"]
