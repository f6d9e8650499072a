"""Measuring a new person's raw scan exactly as the training scans were measured."""

from __future__ import annotations

import pandas as pd

from forecog.cohort import OWN_SOURCE
from forecog.errors import InputError
from forecog.files import PathLike
from forecog.model.card import Card


def takes_scan(card: Card) -> bool:
    """Whether this release can make the model's imaging inputs from a raw scan."""
    if not (fingerprints := _fingerprints(card)):
        return False
    from forecog.imaging import Method

    try:
        Method.from_fingerprint(*fingerprints)
    except InputError:
        return False
    return True


def scan_features(card: Card, path: PathLike) -> pd.DataFrame:
    """One scan's features, for `Cohort.with_latest_scan`."""
    if not (fingerprints := _fingerprints(card)):
        raise InputError(
            "This model was not trained on the features of `forecog mri`, so it cannot use a raw scan. "
            "Leave the scan out, or train with --imaging."
        )
    from forecog.imaging import Method, measure_scan

    return measure_scan(path, participant="scan", method=Method.from_fingerprint(*fingerprints))


def _fingerprints(card: Card) -> set[str]:
    sources = {measure.source for measure in card.question.inputs}
    return {source.removeprefix(OWN_SOURCE) for source in sources if source.startswith(OWN_SOURCE)}
