"""A finished scan's record: its result, and enough about its input to tell whether that has changed."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from forecog.files import file_digest, fingerprint
from forecog.imaging.result import Result
from forecog.imaging.sources import Scan


@dataclass(frozen=True)
class Content:
    """The `digest` of a scan's files, and a `stamp` of their sizes and times that spares reading them again."""

    stamp: str
    digest: str

    @classmethod
    def of(cls, scan: Scan, known: Content | None = None) -> Content | None:
        """None if the files cannot be read."""
        try:
            files = tuple(scan.files())
            stamp = fingerprint([(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in map(Path.stat, files)])
            return known if known and known.stamp == stamp else cls(stamp, _digest(files, scan.series))
        except OSError:
            return None


@dataclass(frozen=True)
class Record:
    result: Result
    content: Content

    @property
    def scan(self) -> Scan:
        return self.result.scan

    def renewed_for(self, scan: Scan) -> Record | None:
        """This record as it applies to `scan`, which may have been moved since. None if it is another scan."""
        if _identity(scan) != _identity(self.scan):
            return None
        content = Content.of(scan, self.content if scan == self.scan else None)
        if content is None:  # The raw scan was archived, or its drive is away: that changes no result.
            return self if scan.path == self.scan.path else None
        return Record(replace(self.result, scan=scan), content) if content.digest == self.content.digest else None

    def to_json(self) -> dict[str, Any]:
        scan = {**vars(self.scan), "path": str(self.scan.path), "spm_maps": list(map(str, self.scan.spm_maps))}
        return {"content": asdict(self.content), **vars(self.result), "scan": scan}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Record:
        scan = stored.pop("scan")
        scan |= {"path": Path(scan["path"]), "spm_maps": tuple(map(Path, scan["spm_maps"]))}
        content = Content(**stored.pop("content"))
        return cls(Result(scan=Scan(**scan), **stored), content)


def _identity(scan: Scan) -> tuple[str, ...]:
    return scan.participant, scan.session, scan.date


def _digest(files: tuple[Path, ...], series: str) -> str:
    return fingerprint([series, *map(file_digest, files)])
