"""Measuring a new person's raw scan exactly as the training scans were measured."""

from __future__ import annotations

import pandas as pd

from forecog.errors import InputError
from forecog.files import PathLike
from forecog.model.card import Card

_OWN = "forecog:"


def scan_fingerprint(card: Card) -> str | None:
    """The method by which `forecog mri` made the model's imaging inputs, if it made any."""
    sources = (measure.source for measure in card.question.inputs)
    return next((source.removeprefix(_OWN) for source in sources if source.startswith(_OWN)), None)


def scan_features(card: Card, path: PathLike) -> pd.DataFrame:
    """One scan's features, for `Cohort.with_latest_scan`."""
    fingerprint = scan_fingerprint(card)
    if fingerprint is None:
        raise InputError(
            "This model was not trained on the features of `forecog mri`, so it cannot use a raw scan. "
            "Leave the scan out, or train with --imaging."
        )
    from forecog.imaging import Method, measure_scan

    return measure_scan(path, participant="scan", method=Method.from_fingerprint(fingerprint))
