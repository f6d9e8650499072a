"""What the user adds to scans: SPM's tissue maps (`c1NAME.nii` and so on), and an orientation where there is none."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from forecog.errors import InputError
from forecog.imaging.sources.scan import IMAGE_SUFFIX, Scan, image_stem, is_pair, spm_matrix_of

_MGH_FLAG = slice(28, 30)
_PRODUCT = re.compile(r"(?:(?:m?w|r|s|smw)?c[1-6]|w?m|w|i?y_|BiasField_)(?P<scan>.+)")


def spm_products(images: Sequence[Path]) -> set[Path]:
    """Those of the images that SPM made from others among them."""
    stems = {image_stem(image) for image in images}
    segmented = {stem for stem in stems if {f"c1{stem}", f"c2{stem}"} <= stems}
    products = {stem for stem in stems if (name := _PRODUCT.fullmatch(stem)) and name["scan"] in segmented}
    return {image for image in images if image_stem(image) in products}


def with_spm_maps(scans: Sequence[Scan], folder: Path | None) -> list[Scan]:
    """Point each scan at its maps: beside it, or anywhere under `folder` if the name leaves no doubt whose they are."""
    if folder and not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give --spm-maps the folder that holds SPM's c1, c2 and c3 files.")
    grey_maps = defaultdict(list)
    for path in folder.rglob("c1*") if folder else ():
        if IMAGE_SUFFIX.search(path.name) and path.suffix != ".img":
            grey_maps[image_stem(path).removeprefix("c1")].append(path)
    namesakes = Counter(image_stem(scan.path) for scan in scans)

    def maps_of(scan: Scan) -> tuple[Path, ...]:
        stem = image_stem(scan.path)
        grey = grey_maps[stem][0] if len(grey_maps[stem]) == namesakes[stem] == 1 else _beside(scan.path)
        return tuple(grey.with_name(f"c{tissue}{grey.name[2:]}") for tissue in (1, 2, 3))

    return [replace(scan, spm_maps=maps_of(scan)) for scan in scans]


def _beside(scan: Path) -> Path:
    packed = scan.with_name(f"c1{image_stem(scan)}.nii.gz")
    return packed if packed.exists() else packed.with_suffix("")


def with_orientation(scans: Sequence[Scan], axes: str) -> list[Scan]:
    """Give `axes` to those scans whose headers state no orientation."""
    if sorted(axes.upper().translate(str.maketrans("LPI", "RAS"))) != sorted("RAS"):
        raise InputError(
            f'--orientation "{axes}" does not say where the three axes point. '
            "Give one of R or L, one of A or P and one of S or I, in the array's order, such as ASL."
        )
    return [scan if states_orientation(scan.path) else replace(scan, orientation=axes.upper()) for scan in scans]


def states_orientation(path: Path) -> bool:
    """Whether an image tells left from right. An Analyze image does so only through SPM's `.mat` file."""
    import nibabel as nib

    with suppress(Exception):  # Whatever is wrong with a file is reported when it is read.
        image = nib.load(path)
        if isinstance(image, nib.MGHImage):
            with nib.openers.ImageOpener(str(path)) as stream:  # nibabel sets the flag as it fills in a default.
                return stream.read(_MGH_FLAG.stop)[_MGH_FLAG] != bytes(2)
        if isinstance(image, nib.Nifti1Pair):
            return bool(image.header["sform_code"] or image.header["qform_code"])
        return has_spm_matrix(path)
    return True


def has_spm_matrix(path: Path) -> bool:
    """Whether the variable `mat` lies beside an image. SPM99's `M` alone leaves the sides to that site's defaults."""
    if not (is_pair(path) and spm_matrix_of(path).is_file()):
        return False
    from scipy.io import whosmat

    with suppress(Exception):  # Whatever is wrong with the file is reported when the image is read.
        return any(name == "mat" for name, *_ in whosmat(spm_matrix_of(path)))
    return False
