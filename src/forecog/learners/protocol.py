"""What every learner is: settings that can be fitted, giving a predictor that can be stored."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self, TypeAlias

import numpy as np

from forecog.learners.forecast import Forecast
from forecog.tasks import Examples, Landmarks, Output, Question, Settings

MIN_PEOPLE_STORED = 5
"""A mean, a category or a leaf of fewer people would be little more than their own values."""


Array: TypeAlias = np.ndarray
"""A predictor's field of this type is stored beside the model's JSON, which holds only its name."""


class Predictor(Protocol):
    """A fitted learner: a frozen dataclass of `Array`s, JSON values and other such dataclasses.

    It holds no participant's row, and a landmark's forecast never depends on others.
    """

    def predict(self, landmarks: Landmarks, horizons: np.ndarray) -> Forecast: ...


@dataclass(frozen=True)
class Abilities:
    """All that a learner can do. Runs, cards and errors go by this alone."""

    tasks: tuple[str, ...]
    outputs: tuple[Output, ...]


class Learner(Settings):
    """A way to fit a predictor. Its fields are what `--set family.field=value` changes."""

    stores: ClassVar[type[Any] | None] = None
    """The class of its predictors, or None if they would have to hold participants' rows and so cannot be saved."""
    mixes_diagnoses: ClassVar[bool] = True
    """Whether the risk of someone with no diagnosis is to be a mixture of its risks under each diagnosis."""

    @abstractmethod
    def abilities(self) -> Abilities: ...

    @abstractmethod
    def fit(self, examples: Examples, seed: int) -> Predictor:
        """Learn from `examples` alone. Safe to call from several threads at once."""

    def fit_with_intervals(self, examples: Examples, seed: int) -> Predictor:
        """As `fit`, but if this learner can, its forecasts also say how sure each risk is. No risk changes."""
        return self.fit(examples, seed)

    def notes(self, examples: Examples, predictor: Any) -> Iterator[str]:
        """What a model's card should say of how `predictor` was fitted to `examples`."""
        yield from ()

    def require_inputs(self, question: Question) -> None:
        """Raise `InputError` if `question` lacks inputs that these settings call for."""

    def fits_together(self) -> bool:
        """Whether `fit_together` beats separate fits on this machine, as it does on a GPU."""
        return False

    @classmethod
    def fit_together(
        cls, learners: Sequence[Self], training_sets: Sequence[Examples], seeds: Sequence[int]
    ) -> list[Predictor]:
        """What each of these learners' own `fit` gives on its own examples, up to rounding."""
        return [
            learner.fit(examples, seed) for learner, examples, seed in zip(learners, training_sets, seeds, strict=True)
        ]
