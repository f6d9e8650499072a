"""The folder of results: BIDS derivatives, a record of each finished scan, and the tables made from the records."""

from forecog.imaging.derivatives.folder import Checksum, Failure, OutputFolder, Record, ScanPair
