"""KTMnet's inputs and targets for the plain Keras and PyTorch versions, by forecog's own preprocessing."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from forecog.learners.preprocessing import Preprocessor
from forecog.tasks import Examples


@dataclass(frozen=True)
class KtmData:
    training: list[np.ndarray]
    """The inputs of each modality."""
    held_out: list[np.ndarray]
    scores: np.ndarray
    """NaN where not measured."""
    classes: np.ndarray
    """One-hot, and all zero for the unlabelled."""
    validating: np.ndarray

    @classmethod
    def prepare(cls, training: Examples, held_out: Examples, seed: int) -> KtmData:
        preprocessor = Preprocessor.fit(training.landmarks, training.question.inputs)
        modality = np.array([measure.modality.replace("genetics", "demographics") for measure in preprocessor.sources])
        known, unseen = (preprocessor.transform(each.landmarks).astype("float32") for each in (training, held_out))
        return cls(
            [known[:, modality == each] for each in np.unique(modality)],
            [unseen[:, modality == each] for each in np.unique(modality)],
            training.score_table().astype("float32"),
            (training.label[:, None] == np.arange(len(training.question.classes))).astype("float32"),
            training.assign_folds(10, seed) == 0,
        )
