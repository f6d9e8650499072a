"""The pages. They run no script and load nothing from the network."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import jinja2
import numpy as np

from forecog import __version__, files
from forecog.imaging.derivatives import Failure, OutputFolder
from forecog.imaging.quality import CHECKS
from forecog.imaging.result import ScanResult

COLOURS = {
    "skull": "#56b4e9",
    "brain": "#ff7043",
    "white": "#f0e442",
    "middle_temporal": "#e69fd0",
    "fusiform": "#b39dff",
    "entorhinal": "#2fd6a0",
    "amygdala": "#ff7043",
    "ventricles": "#56b4e9",
    "hippocampus": "#f0e442",
}
_COMPARED = ("affine_fit", "template_overlap", "contrast_to_noise", "signal_to_noise", "icv_ml", "grey_to_white")
_SMALLEST_GROUP = 10
_FAR = 3.5
_SD_PER_MAD = 1.4826


class Picture(NamedTuple):
    scan_jpeg: bytes
    outlines_png: bytes


class Pictures(NamedTuple):
    tissues: Picture
    regions: Picture
    warp: Picture
    thumbnail: bytes


class _GroupRow(NamedTuple):
    result: ScanResult
    page: str
    thumbnail: str
    unusual: list[str]
    distance: float


def write_scan_page(folder: OutputFolder, result: ScanResult, pictures: Pictures) -> None:
    paths = folder.outputs(result.scan)
    group_page = "../" * (len(result.scan.folders) + 1) + folder.page.name
    files.write_bytes(paths["thumbnail"], pictures.thumbnail)
    page = _render("scan.html", result=result, pictures=pictures, group_page=group_page, synthetic=result.synthetic)
    files.write_bytes(paths["page"], page)


def write_group_page(
    folder: OutputFolder, results: Sequence[ScanResult], failures: Sequence[Failure], warnings: Sequence[str]
) -> None:
    rows = []
    for result, scores in zip(results, _robust_scores(results), strict=True):
        paths = folder.outputs(result.scan)
        page, thumbnail = (paths[kind].relative_to(folder.root).as_posix() for kind in ("page", "thumbnail"))
        unusual = [
            f"{CHECKS[name].title} is unusually {'high' if score > 0 else 'low'} for this group."
            for name, score in zip(_COMPARED, scores, strict=True)
            if abs(score) > _FAR and CHECKS[name].passes(result.figures[name])
        ]
        rows.append(_GroupRow(result, page, thumbnail, unusual, np.abs(scores).max()))
    rows.sort(key=lambda row: (-len(row.result.warnings), -row.distance))
    synthetic = any(result.synthetic for result in results)
    files.write_bytes(
        folder.page, _render("group.html", rows=rows, failures=failures, warnings=warnings, synthetic=synthetic)
    )


def _robust_scores(results: Sequence[ScanResult]) -> np.ndarray:
    """How far each scan's figures lie from the group's median, in robust standard deviations."""
    if len(results) < _SMALLEST_GROUP:
        return np.zeros((len(results), len(_COMPARED)))
    figures = np.array([[result.figures[name] or 0 for name in _COMPARED] for result in results])
    deviations = figures - np.median(figures, axis=0)
    spread = _SD_PER_MAD * np.median(np.abs(deviations), axis=0)
    return deviations / np.where(spread > 0, spread, np.inf)


def _render(template: str, **context: object) -> bytes:
    return _environment().get_template(template).render(context).encode(errors="replace")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"checks": CHECKS, "colours": COLOURS, "version": __version__}
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.filters["figure"] = lambda value, digits: "" if value is None else f"{value:,.{digits}f}"
    return environment
