"""From a file, a folder or a listing to its scans, each with a name of its own."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from forecog.errors import InputError
from forecog.files import PathLike, fingerprint
from forecog.imaging.sources import adni, bids, dicom
from forecog.imaging.sources.scan import NIFTI_SUFFIX, Scan, as_text, bids_label, nifti_stem
from forecog.imaging.sources.spm import spm_products
from forecog.imaging.sources.visits import Acquisition, one_t1_a_visit
from forecog.workers import Workers

STATE_FOLDER = ".forecog"
"""Marks a folder of results, which is never searched for scans."""
_LISTING_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
_NOT_RAW = ("derivatives", "sourcedata", "__MACOSX")
_NAMES_NOBODY = re.compile(r"(3d_?)?(t1w?|mp.?rage|anat|orig|struct(ural)?|scan|image|head|brain)", re.IGNORECASE)
_WRITE_A_LISTING = "List the scans in a CSV file with the columns participant, date and path, and give that instead."


@dataclass(frozen=True)
class Inventory:
    """An input's scans in order of name, and how many other images or series it holds."""

    scans: list[Scan]
    passed_over: int = 0

    def of(self, participants: Collection[str]) -> list[Scan]:
        """The scans of these participants, named by ID or by label, or of everyone if none is named."""
        wanted = {f"sub-{participant.removeprefix('sub-')}" for participant in participants}
        names = [{scan.subject, f"sub-{scan.participant}"} for scan in self.scans]
        if unknown := sorted(wanted.difference(*names)):
            raise InputError(
                f"--participant-label: the input has no T1 scan of {', '.join(unknown)}. "
                f"Its participants have labels such as {self.scans[0].subject}."
            )
        return [scan for scan, known_as in zip(self.scans, names, strict=True) if not wanted or wanted & known_as]


def find_scans(source: PathLike) -> Inventory:
    path = Path(os.path.abspath(source))  # noqa: PTH100 (resolving links would lose the names that say whose a scan is)
    if not path.exists():
        raise InputError(f"{source} does not exist. Give a NIfTI file, a folder of scans, or a CSV listing them.")
    if path.is_dir():
        found = _in_folder(path)
    elif path.suffix.lower() in _LISTING_SUFFIXES:
        from forecog.imaging.sources.listing import read_listing

        found = Inventory([_in_listed_folder(scan) if scan.path.is_dir() else scan for scan in read_listing(path)])
    elif NIFTI_SUFFIX.search(path.name):
        found = Inventory([series.scan if (series := adni.series_in_tree(path)) else _nifti_scan(path, path.parent)])
    else:
        raise InputError(
            f"{source} is not a .nii or .nii.gz file, a folder, or a CSV listing. "
            "Unpack an archive first; for DICOM, give the folder."
        )
    if not found.scans:
        others = f" among its {found.passed_over} images" if found.passed_over else ""
        raise InputError(f"{source}: no T1 scan was recognised{others}. {_WRITE_A_LISTING}")
    return replace(found, scans=_named_apart(found.scans))


def _in_folder(root: Path) -> Inventory:
    images, dicom_folders = [], []
    for folder, files in _walk(root, set()):
        if here := [file for file in files if NIFTI_SUFFIX.search(file.name)]:
            images += here
        elif dicom.holds_dicom(files):
            dicom_folders.append(folder)
    in_tree = {path: series for path in images + dicom_folders if (series := adni.series_in_tree(path))}
    in_dicom = _dicom_series([folder for folder in dicom_folders if folder not in in_tree], root)
    products = spm_products(images)
    loose = [image for image in images if image not in in_tree]
    scans = [_nifti_scan(image, root) for image in loose if image not in products and not bids.is_other_image(image)]
    scans += one_t1_a_visit([series for path, series in in_tree.items() if path not in products] + in_dicom)
    return Inventory(scans, len(loose) + len(in_tree) + len(in_dicom) - len(scans))


def _in_listed_folder(listed: Scan) -> Scan:
    """The one T1 in a folder that a listing names. With none, the folder stays as it is and later fails by name."""
    scans = _in_folder(listed.path).scans or [listed]
    if len(scans) > 1:
        raise InputError(f"{listed.path} holds {len(scans)} T1 scans. List each one's own file or folder.")
    return replace(listed, path=scans[0].path, series=scans[0].series, date=listed.date or scans[0].date)


def _walk(folder: Path, above: set[Path]) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder with its files, through links but not round in circles."""
    if (real := folder.resolve()) in above or (folder / STATE_FOLDER).exists():
        return
    try:
        entries = sorted((entry.name, entry.is_dir()) for entry in os.scandir(folder) if not entry.name.startswith("."))
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error.strerror}. Check its permissions.") from None
    yield folder, [folder / name for name, is_folder in entries if not is_folder]
    for name, is_folder in entries:
        if is_folder and name not in _NOT_RAW:
            yield from _walk(folder / name, above | {real})


def _nifti_scan(path: Path, root: Path) -> Scan:
    stem = nifti_stem(path)
    in_own_folder = path.parent != root and _NAMES_NOBODY.fullmatch(stem)
    participant = _top_folder(path, root) if in_own_folder else stem
    return adni.scan_out_of_tree(path) or bids.bids_scan(path) or Scan(path, participant, date=bids.scan_date(path))


def _dicom_series(folders: Sequence[Path], root: Path) -> list[Acquisition]:
    read = dict(Workers().map(lambda at: dicom.series_in(at, fallback_participant=_top_folder(at, root)), folders))
    return [series for folder in folders for series in read[folder]]


def _top_folder(path: Path, root: Path) -> str:
    return (path.relative_to(root).parts or [root.name])[0].removeprefix("sub-")


def _named_apart(scans: Sequence[Scan]) -> list[Scan]:
    """Sort the scans, and keep any two from writing to one file, even where names ignore case."""
    scans = [replace(scan, participant=as_text(scan.participant), session=as_text(scan.session)) for scan in scans]
    sharing = defaultdict(set)
    for scan in scans:
        sharing[bids_label(scan.participant).lower()].add(scan.participant)
    named: dict[str, Scan] = {}
    for scan in scans:
        if len(sharing[bids_label(scan.participant).lower()]) > 1:
            scan = replace(scan, label_suffix=f"x{fingerprint(scan.participant)[:6]}")
        if (first := named.setdefault(scan.name.lower(), scan)) is not scan:
            raise InputError(f"{first.path} and {scan.path} would both be {scan.name}. {_WRITE_A_LISTING}")
    return sorted(named.values(), key=lambda scan: scan.name)
