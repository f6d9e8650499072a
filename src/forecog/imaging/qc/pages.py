"""The pages, which load nothing from the network. A scan's page learns its place in the group from `qc.js`."""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import jinja2
import numpy as np

from forecog import __version__, files
from forecog.imaging.derivatives import Failure, OutputFolder
from forecog.imaging.quality import CHECKS, SD_PER_MAD
from forecog.imaging.result import ScanResult

if TYPE_CHECKING:
    from forecog.cohort import Decision
    from forecog.imaging.qc.pictures import Pictures

_COMPARED = ("affine_fit", "template_overlap", "contrast_to_noise", "signal_to_noise", "icv_ml", "grey_to_white")
_SMALLEST_GROUP = 10
_FAR = 3.5


class _GroupRow(NamedTuple):
    """A scan on the group page.

    Attributes
    ----------
    page, thumbnail
        Paths from the group page.
    concern
        What the scans are sorted by. It is 1 at a check's limit, or where a figure becomes unusual for the group.
    reasons
        Why a scan with no warning is near the top.
    """

    result: ScanResult
    page: str
    thumbnail: str
    concern: float
    reasons: list[str]


def write_scan_page(folder: OutputFolder, result: ScanResult, pictures: Pictures) -> None:
    """Write a scan's own page, and its thumbnail for the group page."""
    paths = folder.outputs(result.scan)
    root = "../" * (len(result.scan.folders) + 1)
    files.write_bytes(paths["thumbnail"], pictures.thumbnail)
    page = _render("scan.html", result=result, pictures=pictures, root=root, synthetic=result.synthetic)
    files.write_bytes(paths["page"], page)


def write_group_page(
    folder: OutputFolder,
    results: Sequence[ScanResult],
    failures: Sequence[Failure],
    warnings: Sequence[str],
    decisions: Mapping[str, Decision],
) -> None:
    """Write `qc.html`, which lists the scans worst first, and `qc.js`, which all pages read."""
    rows = [_row(folder, *each) for each in zip(results, _robust_scores(results), strict=True)]
    rows.sort(key=lambda row: (-len(row.result.all_warnings), -row.concern))
    group = {
        "scans": [_for_scan_page(row) for row in rows],
        "decisions": {
            name: {"decision": "exclude" if each.excluded else "keep", "reason": each.reason, "time": each.time * 1000}
            for name, each in decisions.items()
        },
    }
    files.write_text(folder.page.with_suffix(".js"), f"var group = {json.dumps(group)};\n")
    files.write_bytes(folder.root / "store-qc.html", _render("store.html"))
    synthetic = any(result.synthetic for result in results)
    page = _render("group.html", rows=rows, failures=failures, warnings=warnings, root="", synthetic=synthetic)
    files.write_bytes(folder.page, page)


def _row(folder: OutputFolder, result: ScanResult, scores: np.ndarray) -> _GroupRow:
    paths = folder.outputs(result.scan)
    page, thumbnail = (paths[kind].relative_to(folder.root).as_posix() for kind in ("page", "thumbnail"))
    reasons = [
        f"{CHECKS[name].title} is unusually {'high' if score > 0 else 'low'} for this group."
        for name, score in zip(_COMPARED, scores, strict=True)
        if abs(score) > _FAR and CHECKS[name].passes(result.figures[name])
    ]
    concerns = {name: check.concern(result.figures[name]) for name, check in CHECKS.items() if name in result.figures}
    worst = max(concerns, key=concerns.__getitem__)
    if not (reasons or result.all_warnings) and concerns[worst] > 0.5:
        check = CHECKS[worst]
        reasons = [f"{check.title} is nearest its limit: {result.figures[worst]:.3g}, with {check.expected} expected."]
    return _GroupRow(result, page, thumbnail, max(concerns[worst], np.abs(scores).max() / _FAR), reasons)


def _for_scan_page(row: _GroupRow) -> dict[str, object]:
    """What a scan's page cannot know when it is written, since it depends on other scans."""
    change = row.result.change
    return {
        "name": row.result.scan.name,
        "page": row.page,
        "doubtful": bool(row.result.all_warnings),
        "warnings": [change.sentence] if change and change.suspect else [],
        "notes": [*row.reasons, change.sentence] if change and not change.suspect else row.reasons,
    }


def _robust_scores(results: Sequence[ScanResult]) -> np.ndarray:
    """How far each scan's figures lie from the group's median, in robust standard deviations."""
    if len(results) < _SMALLEST_GROUP:
        return np.zeros((len(results), len(_COMPARED)))
    figures = np.array([[result.figures[name] or 0 for name in _COMPARED] for result in results])
    deviations = figures - np.median(figures, axis=0)
    spread = SD_PER_MAD * np.median(np.abs(deviations), axis=0)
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
    environment.globals |= {"checks": CHECKS, "version": __version__}
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.filters["figure"] = lambda value, digits: "" if value is None else f"{value:,.{digits}f}"
    return environment
