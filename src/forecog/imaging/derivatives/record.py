"""A finished scan's record: its result, and enough about its input to tell whether that has changed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from forecog.files import file_digest, fingerprint
from forecog.imaging.result import Change, ScanResult
from forecog.imaging.sources import PulseSequence, Scan
from forecog.stored import Document, Format, add, rename


def _warning_becomes_reason(change: Document) -> None:
    """Format 2 withheld a change only where the scans correlated poorly, and said so in a warning."""
    if "percent" in change:
        suspect = bool(change.pop("warnings"))
        change.update(withheld="they correlate poorly" if suspect else "", suspect=suspect)


_FROM_1 = (
    rename("doubts", "warnings"),
    rename("content", "checksum"),
    add("scan.contrast_agent", False),
    add("scan.orientation", ""),
)
_FROM_2 = (add("scan.spm_matrix", False), add("scan.sequence", {}), _warning_becomes_reason)
FORMAT = Format("MRI output", "Measure its scans again.", [_FROM_1, _FROM_2])
_STORED_OF_RESULT = ("fingerprint", "synthetic", "notes", "warnings", "figures", "features")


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
            if known and known.stamp == stamp:
                return known
            return cls(stamp, _digest(files, scan.series + scan.orientation))
        except OSError:
            return None


@dataclass(frozen=True)
class Record:
    """A scan's result, and the checksum of the files that it came from."""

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


@dataclass(frozen=True)
class ScanPair:
    """A scan and the same person's previous one."""

    previous: Record
    current: Record

    @property
    def key(self) -> str:
        """A digest of all that the change between them depends on."""
        both = (self.previous, self.current)
        images = [(each.scan.name, each.checksum.digest, each.result.fingerprint) for each in both]
        sequences = [each.scan.sequence for each in both if any(each.scan.sequence)]
        return fingerprint([*images, *sequences])


def record_to_json(record: Record) -> dict[str, Any]:
    scan = record.scan
    as_text = {"path": str(scan.path), "spm_maps": list(map(str, scan.spm_maps)), "sequence": scan.sequence._asdict()}
    return {
        "checksum": vars(record.checksum),
        "scan": vars(scan) | as_text,
        **{key: getattr(record.result, key) for key in _STORED_OF_RESULT},
    }


def record_from_json(stored: dict[str, Any]) -> Record:
    scan = stored["scan"] | {
        "path": Path(stored["scan"]["path"]),
        "spm_maps": tuple(map(Path, stored["scan"]["spm_maps"])),
        "sequence": PulseSequence(**stored["scan"]["sequence"]),
    }
    result = ScanResult(scan=Scan(**scan), **{key: stored[key] for key in _STORED_OF_RESULT})
    return Record(result, Checksum(**stored["checksum"]))


def change_to_json(pair: ScanPair, change: Change) -> dict[str, Any]:
    return {**vars(change), "previous": change.previous.name, "key": pair.key}


def change_from_json(pair: ScanPair, stored: dict[str, Any]) -> Change | None:
    """None if it was measured between other scans than these."""
    if stored["key"] != pair.key:
        return None
    return Change(pair.previous.scan, stored["percent"], stored["withheld"], stored["suspect"])


def _identity(scan: Scan) -> tuple[str, ...]:
    return scan.participant, scan.session, scan.date


def _digest(files: tuple[Path, ...], options: str) -> str:
    return fingerprint([options, *map(file_digest, files)])
