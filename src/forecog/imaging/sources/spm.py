"""SPM's native-space tissue maps: `c1NAME.nii`, `c2NAME.nii` and `c3NAME.nii` for the scan `NAME.nii`."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from forecog.errors import InputError
from forecog.imaging.sources.scan import NIFTI_SUFFIX, Scan, nifti_stem

_PRODUCT = re.compile(r"(?:(?:m?w|r|s|smw)?c[1-6]|w?m|w|i?y_|BiasField_)(?P<scan>.+)")


def spm_products(images: Sequence[Path]) -> set[Path]:
    """Those of the images that SPM made from others among them."""
    stems = {nifti_stem(image) for image in images}
    segmented = {stem for stem in stems if {f"c1{stem}", f"c2{stem}"} <= stems}
    products = {stem for stem in stems if (name := _PRODUCT.fullmatch(stem)) and name["scan"] in segmented}
    return {image for image in images if nifti_stem(image) in products}


def with_spm_maps(scans: Sequence[Scan], folder: Path | None) -> list[Scan]:
    """Point each scan at its maps: beside it, or anywhere under `folder` if the name leaves no doubt whose they are."""
    if folder and not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give --spm-maps the folder that holds SPM's c1, c2 and c3 files.")
    grey_maps = defaultdict(list)
    for path in folder.rglob("c1*") if folder else ():
        if NIFTI_SUFFIX.search(path.name):
            grey_maps[nifti_stem(path).removeprefix("c1")].append(path)
    namesakes = Counter(nifti_stem(scan.path) for scan in scans)

    def maps_of(scan: Scan) -> tuple[Path, ...]:
        stem = nifti_stem(scan.path)
        grey = grey_maps[stem][0] if len(grey_maps[stem]) == namesakes[stem] == 1 else _beside(scan.path)
        return tuple(grey.with_name(f"c{tissue}{grey.name[2:]}") for tissue in (1, 2, 3))

    return [replace(scan, spm_maps=maps_of(scan)) for scan in scans]


def _beside(scan: Path) -> Path:
    packed = scan.with_name(f"c1{nifti_stem(scan)}.nii.gz")
    return packed if packed.exists() else packed.with_suffix("")
