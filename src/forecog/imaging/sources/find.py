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
from forecog.imaging.sources import dicom, names
from forecog.imaging.sources.choice import Acquisition, one_t1_a_visit
from forecog.imaging.sources.options import has_spm_matrix, spm_products
from forecog.imaging.sources.scan import IMAGE_SUFFIX, Scan, as_text, bids_label, is_pair, pair_of

STATE_FOLDER = ".forecog"
"""Marks a folder of results, which is never searched for scans."""
_LISTING_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
_LISTED = ("participant", "session", "entities")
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
        labels = [{scan.subject, f"sub-{scan.participant}"} for scan in self.scans]
        if unknown := sorted(wanted.difference(*labels)):
            raise InputError(
                f"--participant-label: the input has no T1 scan of {', '.join(unknown)}. "
                f"Its participants have labels such as {self.scans[0].subject}."
            )
        return [scan for scan, known_as in zip(self.scans, labels, strict=True) if not wanted or wanted & known_as]


def find_scans(source: PathLike) -> Inventory:
    """Find the T1 scans in an image, a folder or a listing, without reading their voxels."""
    path = Path(os.path.abspath(source))  # noqa: PTH100 (resolving links would lose the names that say whose a scan is)
    if not path.exists():
        raise InputError(f"{source} does not exist. Give an image, a folder of scans, or a CSV listing them.")
    if path.is_dir():
        found = _in_folder(path)
    elif path.suffix.lower() in _LISTING_SUFFIXES:
        from forecog.imaging.sources.listing import read_listing

        found = Inventory([_in_listed_folder(scan) if scan.path.is_dir() else scan for scan in read_listing(path)])
    elif IMAGE_SUFFIX.search(path.name):
        found = Inventory(
            [known.scan if (known := names.acquisition_in_tree(path)) else _image_scan(path, path.parent)]
        )
    else:
        raise InputError(
            f"{source} is not an image (.nii, .nii.gz, .mgz or .hdr), a folder, or a CSV listing. "
            "Unpack an archive first; for DICOM, give the folder."
        )
    if not found.scans:
        others = f" among its {found.passed_over} images" if found.passed_over else ""
        raise InputError(f"{source}: no T1 scan was recognised{others}. {_WRITE_A_LISTING}")
    return replace(found, scans=_named_apart([_with_companions(scan) for scan in found.scans]))


def _with_companions(scan: Scan) -> Scan:
    """Take in the files that lie beside an image: its JSON sidecar, and SPM's `.mat`."""
    if scan.path.is_dir():
        return scan
    return replace(names.with_sidecar(scan), spm_matrix=has_spm_matrix(scan.path))


def _in_folder(root: Path) -> Inventory:
    images, dicom_folders = [], []
    for folder, files in _walk(root, set()):
        if here := [file for file in files if _is_image(file)]:
            images += here
        elif dicom.holds_dicom(files):
            dicom_folders.append(folder)
    products = spm_products(images) | names.freesurfer_products(images)
    in_tree = {image: names.acquisition_in_tree(image) for image in images if image not in products}
    loose = [image for image, known in in_tree.items() if not known and not names.is_other_image(image)]
    in_dicom = [series for folder in dicom_folders for series in _dicom_series(folder, root)]
    scans = [_image_scan(image, root) for image in loose]
    scans += one_t1_a_visit([*filter(None, in_tree.values()), *in_dicom])
    return Inventory(scans, len(images) + len(in_dicom) - len(scans))


def _is_image(file: Path) -> bool:
    """A pair counts once, by its header. A lone `.img` may be a DICOM file."""
    return bool(IMAGE_SUFFIX.search(file.name)) and not (is_pair(file) and file != pair_of(file)[0])


def _in_listed_folder(listed: Scan) -> Scan:
    """The one T1 in a folder that a listing names. With none, the folder stays as it is and later fails by name."""
    scans = _in_folder(listed.path).scans or [listed]
    if len(scans) > 1:
        raise InputError(f"{listed.path} holds {len(scans)} T1 scans. List each one's own file or folder.")
    return replace(scans[0], **{field: getattr(listed, field) for field in _LISTED}, date=listed.date or scans[0].date)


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


def _image_scan(path: Path, root: Path) -> Scan:
    name = names.subject_name(path)
    in_own_folder = path.parent != root and _NAMES_NOBODY.fullmatch(name)
    scan = names.scan_out_of_tree(path) or names.named_scan(path, name)
    return replace(scan, participant=_top_folder(path, root)) if in_own_folder else scan


def _dicom_series(folder: Path, root: Path) -> list[Acquisition]:
    """In ADNI's tree, the folders' names come before the headers."""
    series = dicom.series_in(folder, fallback_participant=_top_folder(folder, root))
    if not (known := names.acquisition_in_tree(folder)):
        return series
    participant, date = known.scan.participant, known.scan.date
    return [
        known._replace(scan=replace(each.scan, participant=participant, date=date), protocol=each.protocol)
        for each in series
    ]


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
