"""A finished scan's record: its result, and enough about its input to tell whether that has changed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from forecog.files import file_digest, fingerprint
from forecog.imaging.result import ScanResult
from forecog.imaging.sources import Scan

# From each stored key to the field that holds it.
_SCAN_KEYS = {key: key for key in ("participant", "session", "date", "entities", "series", "label_suffix")}
_RESULT_KEYS = {key: key for key in ("fingerprint", "synthetic", "notes", "figures", "features")} | {
    "doubts": "warnings"
}


@dataclass(frozen=True)
class Checksum:
    """The `digest` of a scan's files, and a `stamp` of their sizes and times that spares reading them again."""

    stamp: str
    digest: str

    @classmethod
    def of(cls, scan: Scan, known: Checksum | None = None) -> Checksum | None:
        """None if the files cannot be read."""
        try:
            files = tuple(scan.files())
            stamp = fingerprint([(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in map(Path.stat, files)])
            return known if known and known.stamp == stamp else cls(stamp, _digest(files, scan.series))
        except OSError:
            return None


@dataclass(frozen=True)
class Record:
    result: ScanResult
    checksum: Checksum

    @property
    def scan(self) -> Scan:
        return self.result.scan

    def renewed_for(self, scan: Scan) -> Record | None:
        """This record as it applies to `scan`, which may have been moved since. None if it is another scan."""
        if _identity(scan) != _identity(self.scan):
            return None
        checksum = Checksum.of(scan, self.checksum if scan == self.scan else None)
        if checksum is None:  # The raw scan was archived, or its drive is away: that changes no result.
            return self if scan.path == self.scan.path else None
        return Record(replace(self.result, scan=scan), checksum) if checksum.digest == self.checksum.digest else None


def record_to_json(record: Record) -> dict[str, Any]:
    """The keys are the stored format's. They stay, whatever the classes call their fields."""
    result, scan = record.result, record.scan
    return {
        "content": {"stamp": record.checksum.stamp, "digest": record.checksum.digest},
        "scan": {
            "path": str(scan.path),
            **{key: getattr(scan, field) for key, field in _SCAN_KEYS.items()},
            "spm_maps": [str(path) for path in scan.spm_maps],
        },
        **{key: getattr(result, field) for key, field in _RESULT_KEYS.items()},
    }


def record_from_json(stored: dict[str, Any]) -> Record:
    source, content = stored["scan"], stored["content"]
    scan = Scan(
        path=Path(source["path"]),
        spm_maps=tuple(map(Path, source["spm_maps"])),
        **{field: source[key] for key, field in _SCAN_KEYS.items()},
    )
    result = ScanResult(scan=scan, **{field: stored[key] for key, field in _RESULT_KEYS.items()})
    return Record(result, Checksum(content["stamp"], content["digest"]))


def _identity(scan: Scan) -> tuple[str, ...]:
    return scan.participant, scan.session, scan.date


def _digest(files: tuple[Path, ...], series: str) -> str:
    return fingerprint([series, *map(file_digest, files)])
