"""How much one request may bring."""

MAX_UPLOAD_BYTES = 256 * 2**20
MAX_UPLOAD_FILES = 2000
"""A DICOM series may have a file for each slice."""
MAX_JSON_BYTES = 4 * 2**20
MAX_VISITS = 100
