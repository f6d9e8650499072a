"""The peer's side of `benchmarks.mri`, run in ANTsPy's own environment: mri_ants.py SCAN FOLDER.

Bias correction, registration and segmentation with priors, each at ANTsPy's defaults. It takes no radiomics and draws
no QC page.
"""

import sys
from pathlib import Path

import ants


def main(scan: str, folder: Path) -> None:
    def template(name: str) -> ants.ANTsImage:
        return ants.image_read(str(folder / f"{name}.nii"))

    corrected = ants.n4_bias_field_correction(ants.image_read(scan))
    fit = ants.registration(template("t1"), corrected, type_of_transform="SyN", outprefix=str(folder / "ants-"))

    def to_scan(name: str, interpolator: str) -> ants.ANTsImage:
        return ants.apply_transforms(corrected, template(name), fit["invtransforms"], interpolator=interpolator)

    priors = [to_scan(f"prior-{number}", "linear") for number in (1, 2, 3)]
    tissues = ants.atropos(a=corrected, x=to_scan("mask", "nearestNeighbor"), i=priors, m="[0.2,1x1x1]")
    results = [corrected, fit["warpedmovout"], to_scan("atlas", "nearestNeighbor"), tissues["segmentation"]]
    for number, image in enumerate([*results, *tissues["probabilityimages"]]):
        ants.image_write(image, str(folder / f"ants-{number}.nii.gz"))
    print(f"ANTsPy {ants.__version__}: N4, SyN, Atropos")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
