"""`forecog publish`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from forecog.cli.console import show


def publish(model: Path, /, *, output: Annotated[Path, Parameter(alias="-o")], overwrite: bool = False) -> None:
    """Write a cox model as a formula, as tables for a paper, and as a calculator that works offline.

    Parameters
    ----------
    model
        A file from `forecog train --model cox` or `forecog update`, or a formula.
    output
        The folder to write. It holds no participant's row or ID.
    overwrite
        Replace files that hold something else.
    """
    from forecog.study import formulas

    formula = formulas.publish(model, output, overwrite=overwrite)
    show(f"The formula is {formula}. Give it to `forecog predict` or `forecog validate` as you would a model.")
    show(f"The tables for a paper, with a worked example, are in {output / 'coefficients.html'}")
    show(f"The calculator is {output / 'calculator.html'}")
