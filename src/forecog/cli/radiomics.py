"""`forecog radiomics`"""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from forecog.cli.console import tell
from forecog.files import plain_csv_bytes, publish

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
        The CSV file to write: one row for each label, under PyRadiomics' feature names.
    bin_count
        Cut each region's intensity range into this many grey levels. The default is 32.
    bin_width
        Use bins of this width, in the image's units, instead.
    classes
        The classes of features, among shape, firstorder, glcm, gldm, glrlm, glszm and ngtdm. The default is all.
    labels
        The regions to measure. The default is all.
    threads
        How many regions to measure at once. The default is one for each CPU.
    overwrite
        Replace an output that holds a different result.
    """
    with _without_pydicom(), _without_collections():
        from forecog.jit import on_compile
        from forecog.radiomics.extract import feature_columns
        from forecog.radiomics.names import CLASSES
        from forecog.radiomics.roi import Binning

    binning = Binning.choose(bin_count, bin_width)
    with on_compile(tell):
        table = feature_columns(image, mask, None, labels, CLASSES if classes is None else classes, binning, threads)
    publish(output, plain_csv_bytes(table), overwrite=overwrite)

    if left_out := table["nan_voxels"].sum():
        tell(f'Voxels left out for having no finite intensity: {left_out:,} (see the column "nan_voxels").')
    gaps = [(label, reason) for label, reason in zip(table["label"], table["gaps"], strict=True) if reason]
    for label, reason in gaps[:_GAPS_SHOWN]:
        tell(f"Label {label}, left blank: {reason}")
    if len(gaps) > _GAPS_SHOWN:
        tell(f'Regions with blank features: {len(gaps):,} in all (see the column "gaps").')
    regions = len(table["label"])
    tell(f"Wrote {output}: {regions:,} {'region' if regions == 1 else 'regions'}.")


@contextmanager
def _without_collections() -> Iterator[None]:
    """What is imported lasts as long as the process, so searching it for garbage would be time lost."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def _without_pydicom() -> Iterator[None]:
    """nibabel imports it if it can, to parse header extensions that are not read here: an eighth of the command."""
    hidden = sys.modules.setdefault("pydicom", None) is None  # type: ignore[arg-type]
    try:
        yield
    finally:
        if hidden:
            del sys.modules["pydicom"]
