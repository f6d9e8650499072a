"""`forecog radiomics`"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from forecog.cli.console import tell
from forecog.files import csv_bytes, publish

_GAPS_SHOWN = 5


def radiomics(
    image: Path,
    mask: Path,
    /,
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"])],
    bin_count: int | None = None,
    bin_width: float | None = None,
    classes: list[str] | None = None,
    labels: list[int] | None = None,
    threads: int | None = None,
    overwrite: bool = False,
) -> None:
    """Measure shape and texture in each region of a mask.

    Parameters
    ----------
    image
        A 3-D NIfTI image.
    mask
        A NIfTI image of whole-number labels, with 0 for the background.
    output
        The CSV file to write: a row a label, under PyRadiomics' feature names.
    bin_count
        Cut each region's intensity range into this many grey levels. The default is 32.
    bin_width
        Use bins of this width, in the image's units, instead.
    classes
        Any of shape, firstorder, glcm, gldm, glrlm, glszm and ngtdm. The default is all.
    labels
        The regions to measure. The default is all.
    threads
        The default is one a CPU.
    overwrite
        Replace an output that holds a different result.
    """
    from forecog.jit import on_compile
    from forecog.radiomics import CLASSES, extract_features

    with on_compile(tell):
        table = extract_features(
            image,
            mask,
            labels=labels,
            classes=CLASSES if classes is None else classes,
            bin_count=bin_count,
            bin_width=bin_width,
            threads=threads,
        )
    publish(output, csv_bytes(table), overwrite=overwrite)
    if left_out := table["nan_voxels"].sum():
        tell(f'Voxels left out for having no finite intensity: {left_out:,} (see the column "nan_voxels").')
    gaps = table[table["gaps"] != ""]
    for label, reason in zip(gaps["label"][:_GAPS_SHOWN], gaps["gaps"], strict=False):
        tell(f"Label {label}, left blank: {reason}")
    if len(gaps) > _GAPS_SHOWN:
        tell(f'Regions with blank features: {len(gaps):,} in all (see the column "gaps").')
    tell(f"Wrote {output}: {len(table):,} {'region' if len(table) == 1 else 'regions'}.")
