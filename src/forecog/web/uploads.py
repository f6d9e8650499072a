"""Uploaded tables and scans. The browser holds on to each file and its results, so that the server need not."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any, cast

from werkzeug.datastructures import FileStorage

from forecog.cohort import Cohort, Reading, Roster, inspect_tables
from forecog.cohort.findings import quoted
from forecog.errors import ForecogError
from forecog.imaging.sources import IMAGE_SUFFIX
from forecog.model import Model, scan_features
from forecog.web.form import records, write_visits
from forecog.web.guards import Refusal
from forecog.web.limits import MAX_VISITS

_PROBLEMS_SHOWN = 5


def read_table(
    model: Model, files: Sequence[FileStorage], asked: Mapping[str, str], options: Mapping[str, Any]
) -> dict[str, Any]:
    """Everyone's ID, and the visits of the `participant` who is asked for, or else of the first."""
    chosen = {"dates": asked.get("dates"), "skip_invalid": asked.get("skip_invalid") == "true"}
    options = {**options, **{name: value for name, value in chosen.items() if value}}
    reading = inspect_tables(cast("Sequence[IO[bytes]]", _some(files)), **options)
    if reading.cohort is None or reading.problems:
        raise Refusal(_complaint(reading), remedies=_remedies(reading))
    participants = reading.cohort.visits["participant"].unique().tolist()
    if not participants:
        raise Refusal("The table has IDs and nothing else. Give one with some of the model's inputs.")
    # As in `predict`, the whole table is held against the model: its inputs, and the methods that measured them.
    prognosis = model.prognosis(reading.cohort)
    cohort = prognosis.cohort
    participant = _find(cohort, asked.get("participant", participants[0]))
    is_own = cohort.visits["participant"] == participant
    # Word that someone is alive does not bear on their forecast. A death does: there is none.
    visits = cohort.visits[is_own & (cohort.is_visit | cohort.visits["diagnosis"].eq("dead"))]
    if len(visits) > MAX_VISITS:
        raise Refusal(f"This person has over {MAX_VISITS} visits, which is the page's limit. Use `forecog predict`.")
    return {
        "participants": participants,
        "participant": participant,
        "visits": write_visits(model, records(visits), synthetic=cohort.synthetic),
        "notes": [*prognosis.notes, *cohort.notes, *cohort.notices],
    }


def measure_scan(model: Model, files: Sequence[FileStorage]) -> dict[str, Any]:
    """The features, for `model`, of the one image or DICOM series in `files`, which are on disk only for this call."""
    first = _some(files)[0]
    with tempfile.TemporaryDirectory(prefix="forecog-scan-") as folder:
        source = _save_scan(files, Path(folder))
        try:
            return {"scan": records(scan_features(model.card, source))[0]}
        except ForecogError as error:
            raise Refusal(_scan_complaint(str(error), source, first.filename or "The scan")) from None


def _save_scan(files: Sequence[FileStorage], folder: Path) -> Path:
    """Under names that are not the sender's. Gives the image, or else the folder."""
    matches = (IMAGE_SUFFIX.search(file.filename or "") for file in files)
    suffixes = [match[0].lower() if match else ".dcm" for match in matches]
    is_pair = sorted(suffix.removesuffix(".gz")[-3:] for suffix in suffixes) == ["hdr", "img"]
    paths = [folder / f"scan{0 if is_pair else number}{suffix}" for number, suffix in enumerate(suffixes)]
    for file, path in zip(files, paths, strict=True):
        file.save(path)
    is_image = is_pair or (len(files) == 1 and suffixes != [".dcm"])
    return paths[0] if is_image else folder


def _find(cohort: Cohort, typed: str) -> str:
    everyone = Roster([*cohort.visits["participant"].unique(), *cohort.empty_participants])
    found = sorted(everyone.candidates(typed.strip()))
    if len(found) > 1:
        raise Refusal(f"{quoted([typed])} fits {quoted(found)}. Pick one of them from the list.")
    if not found or found[0] in cohort.empty_participants:
        raise Refusal(f"The table has no visit of {quoted([typed])}. Pick someone from the list.")
    return found[0]


def _some(files: Sequence[FileStorage]) -> Sequence[FileStorage]:
    if not files:
        raise Refusal('No file came. Send one or more as multipart form data, under the name "file".')
    return files


def _complaint(reading: Reading) -> str:
    lines = [str(problem) for problem in reading.problems[:_PROBLEMS_SHOWN]]
    more = len(reading.problems) - len(lines)
    if more:
        lines.append(f"There are {more:,} more problems.")
    if any(problem.fixes for problem in reading.problems):
        lines.append("To use a map on this page, stop forecog and start it again with `--columns map.toml`.")
    return "\n".join(lines)


def _remedies(reading: Reading) -> list[dict[str, Any]]:
    """What the page can offer in place of the command line's options."""
    if any("--dates" in problem.remedy for problem in reading.problems):
        orders = {"day-first": "The day comes first", "month-first": "The month comes first"}
        return [{"label": label, "options": {"dates": order}} for order, label in orders.items()]
    if all(problem.skippable for problem in reading.problems):
        return [{"label": "Leave these values out and go on", "options": {"skip_invalid": "true"}}]
    return []


def _scan_complaint(message: str, source: Path, name: str) -> str:
    if "no T1 scan was recognised" in message:
        return f"{name} is not a T1 scan. Give one NIfTI or MGZ image, or all the DICOM files of one T1 series."
    return message.replace(str(source), name).replace(source.name, name)
