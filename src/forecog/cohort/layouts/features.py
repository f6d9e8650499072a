"""The feature table of `forecog mri`: what its columns measure, what made them, and which scans a review left out."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from forecog.cohort.arrays import each_text
from forecog.cohort.catalogue import CATALOGUE, Measure
from forecog.cohort.findings import Findings, Problem, count, quoted
from forecog.cohort.layouts.layout import BOOKKEEPING, Field, Layout
from forecog.cohort.layouts.tidy import MEASURES
from forecog.cohort.observations import Observations
from forecog.cohort.review import Review, read_review

DOUBTFUL = "_doubtful"
"""1 for a scan that yields to any other of the same visit."""
FOLDER_NAME = "_folder_name"
"""Marks scans whose `participant` is the name of a folder or file, and may end in the session."""

OWN_SOURCE = "forecog:"
NUMBERED_REGION = "brain_st"
RADIOMICS = re.compile(r"\w+_(shape|firstorder|glcm|glrlm|glszm|gldm|ngtdm)_\w+")

_ANATOMY = re.compile(
    r"brain|cerebr|cerebell|cortex|cortical|cranial|gyr(us|i)|lob(e|ar|ul)|matter|verm(is|al)|ventric|horn|callos|plexus"
    r"|frontal|parietal|temporal|occipital|cingul|insula|central|cuneus|calcarine|lingual|fusiform|marginal|angular"
    r"|pars_|rhinal|hippocamp|subicul|dentate|amygdal|thalam|caudate|putamen|pallid|accumbens|striat|chiasm|encephal"
    r"|lesion|intensit|(^|_)(gm|wm|wmh|csf|icv|pons|ca[1-4])(_|$)"
)
_QUANTITY = re.compile(r"(?P<region>.+?)_(?:(?P<volume>ml)|(?P<thickness>thickness(_mm)?)|(?P<change>change(_pct)?))")
_CONCENTRATION = re.compile(r".*_([pnumμ]?g|[pnumμ]?mol|i?u|per)_ml")
_INTERVAL = Measure("scan_interval", "Time since the previous scan", "mri", unit="years", low=0, high=80)
# Of forecog's own measures, those that agree with a real reference. docs/methods/segmentation.md has the figures.
_SUMMARY_MEASURE = re.compile(
    r"(ventricles|inferior_horn|hippocampus|amygdala|frontal|temporal)(_left|_right)?"
    r"|(cortex|entorhinal|middle_temporal)_thickness|gm|wm|csf|icv|whole_brain|wm_lesions"
)
_GROUP_OF_UNIT = {"ml": "volumes", "mm": "thickness", "%": "change", "years": "change"}


def regional_volume(name: str) -> Measure:
    """The volume of a region that the catalogue lacks."""
    return Measure(name, _label(name), "mri", unit="ml", low=0, high=5000)


def regional_thickness(name: str) -> Measure:
    """The thickness of a region of the cortex."""
    return Measure(f"{name}_thickness", f"{_label(name)} thickness", "mri", unit="mm", low=0.5, high=6, worse="low")


def imaging_measure(name: str) -> Measure | None:
    """What a name like `amygdala_ml`, `entorhinal_thickness_mm` or `csf_glcm_Contrast` stands for."""
    if RADIOMICS.fullmatch(name):
        return Measure(name, name.replace("_", " "), "radiomics")
    if name.removesuffix("_years") == _INTERVAL.name:
        return _INTERVAL
    parts = _QUANTITY.fullmatch(name)
    if not parts or not _ANATOMY.search(region := parts["region"]) or _CONCENTRATION.fullmatch(name):
        return None
    if not parts["change"]:
        return regional_volume(region) if parts["volume"] else regional_thickness(region)
    if region not in CATALOGUE:
        return None
    label, worse = f"{CATALOGUE[region].label}, change since the previous scan", CATALOGUE[region].worse
    return Measure(f"{region}_change", label, "mri", unit="%", low=-100, high=1000, worse=worse)


def input_group(measure: Measure) -> str:
    """The name that `--inputs` knows a measure's kind by: its modality, but for the atlas's many small regions."""
    group = _GROUP_OF_UNIT.get(measure.unit)
    from_atlas = measure.source.startswith(OWN_SOURCE) or re.match(rf"{NUMBERED_REGION}\d", measure.name)
    regional = from_atlas and group in ("volumes", "thickness")
    return f"regional_{group}" if regional and not _SUMMARY_MEASURE.fullmatch(measure.name) else measure.modality


def fingerprinted(scans: Observations, findings: Findings) -> Observations:
    """Mark the features with the method and settings that made them, which must be the same for all."""
    scans[DOUBTFUL] = (each_text(scans.texts("_qc"), str.lower) == "doubtful").astype(float)
    fingerprints = sorted({each or "" for each in scans.texts("_fingerprint")})
    if len(fingerprints) > 1:
        what = f"the features were made by different methods or settings, with fingerprints {quoted(fingerprints)}"
        remedy = "Process all the scans with one version of forecog and one set of options."
        files = ", ".join(file for file, _ in scans.ledger.places(scans.lines))
        findings.problems.append(Problem(files, what, remedy, skippable=False))
    for name, measure in scans.measures.items() if any(fingerprints) else ():
        if measure.modality in ("mri", "radiomics"):
            scans.measures[name] = replace(measure, source=OWN_SOURCE + _version(measure, fingerprints[0]))
    return scans


def _version(measure: Measure, fingerprint: str) -> str:
    """The part of a fingerprint that bears on this measure. Format 1 had one version for all."""
    group = _GROUP_OF_UNIT.get(measure.unit, "radiomics")
    own = re.search(rf"-({group}\d+(-\dmm-\d+bins)?)", fingerprint)
    return own[1] + "-spm" * fingerprint.endswith("-spm") if own else fingerprint


def _without_excluded(scans: Observations, findings: Findings) -> Observations:
    """Honour the review beside the table, which may be newer than the table's own `qc` column."""
    table = Path(scans.file)
    review = read_review(table.parent) if "_fingerprint" in scans and table.is_file() else Review({}, [], [])
    decisions = review.decisions
    findings.notices.extend(review.notices)
    marked = each_text(scans.texts("_qc"), str.lower) == "excluded"
    names = scans.texts("_scan")
    excluded = np.array(
        [decisions[name].excluded if name in decisions else mark for name, mark in zip(names, marked, strict=True)]
    )
    if len(review.excluded) > excluded.sum():
        findings.notices.append(
            f"The review in {table.parent} excludes scans that {table.name} does not name. "
            "Check their names, and run `forecog mri` at the group level."
        )
    if not excluded.any():
        return scans
    findings.notes.append(f"{count(excluded.sum(), 'scan was', 'scans were')} left out in quality control.")
    left_out = set(names[excluded]) - {None}
    sound = np.array([name not in left_out for name in scans.texts("_previous_scan")])
    for name, measure in scans.measures.items():
        if _GROUP_OF_UNIT.get(measure.unit) == "change":
            scans.blank(name, ~sound, "the previous scan was left out in quality control")
    return scans.without(excluded, "the scan was left out in quality control")


def _label(name: str) -> str:
    return name.replace("_", " ").capitalize().replace("Wm ", "White-matter ")


FEATURES = Layout(
    "imaging features",
    {
        "participant": Field("participant", "participant_id"),
        "visit": Field("session", "session_id", "visit"),
        "date": Field("date"),
        "synthetic": Field("synthetic"),
        **{f"_{name}": Field(name, cells="text") for name in ("fingerprint", "qc", "scan", "previous_scan")},
        **{name: fields for name, fields in MEASURES.items() if CATALOGUE[name].modality in ("mri", "pet")},
        **{name: MEASURES[name] for name in ("field_strength", "resolution")},
    },
    signature=["participant|participant_id"],
    ignored={"changewithheld": BOOKKEEPING},
    has_outliers=True,
    holds_samples=True,
    derive=_without_excluded,
    combine=fingerprinted,
)
