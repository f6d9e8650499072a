"""`forecog radiomics`"""

import csv
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from forecog.cli.console import tell
from forecog.files import publish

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
    with _without_pydicom():
        from forecog.jit import on_compile
        from forecog.radiomics.extract import feature_columns
        from forecog.radiomics.names import CLASSES
        from forecog.radiomics.roi import Binning

    binning = Binning.choose(bin_count, bin_width)
    with on_compile(tell):
        table = feature_columns(image, mask, None, labels, CLASSES if classes is None else classes, binning, threads)
    publish(output, _csv({name: column.tolist() for name, column in table.items()}), overwrite=overwrite)

    if left_out := table["nan_voxels"].sum():
        tell(f'Voxels left out for having no finite intensity: {left_out:,} (see the column "nan_voxels").')
    gaps = [(label, reason) for label, reason in zip(table["label"], table["gaps"], strict=True) if reason]
    for label, reason in gaps[:_GAPS_SHOWN]:
        tell(f"Label {label}, left blank: {reason}")
    if len(gaps) > _GAPS_SHOWN:
        tell(f'Regions with blank features: {len(gaps):,} in all (see the column "gaps").')
    regions = len(table["label"])
    tell(f"Wrote {output}: {regions:,} {'region' if regions == 1 else 'regions'}.")


def _csv(columns: dict[str, list]) -> bytes:
    """As `files.csv_bytes` would write them, with NaN left blank. None of the text is the user's."""
    text = io.StringIO()
    rows = ([cell if cell == cell else "" for cell in row] for row in zip(*columns.values(), strict=True))
    csv.writer(text, lineterminator="\n").writerows([list(columns), *rows])
    return text.getvalue().encode()


@contextmanager
def _without_pydicom() -> Iterator[None]:
    """nibabel imports it if it can, to parse header extensions that are not read here: an eighth of the command."""
    hidden = sys.modules.setdefault("pydicom", None) is None  # type: ignore[arg-type]
    try:
        yield
    finally:
        if hidden:
            del sys.modules["pydicom"]
