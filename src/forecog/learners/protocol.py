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
    """What a `Learner` can do. A run checks its question against this before anything is fitted.

    Parameters
    ----------
    tasks
        The tasks that it serves, among `"forecast"`, `"conversion"` and `"trajectory"`.
    outputs
        What it forecasts, among `"risk"`, `"scores"` and `"classes"`.

    Examples
    --------
    >>> forecog.Abilities(tasks=("forecast",), outputs=("risk",))
    """

    tasks: tuple[str, ...]
    outputs: tuple[Output, ...]


class Learner(Settings):
    """The base class of every model, and of your own.

    A subclass defines `abilities` and `fit`. Its annotated fields are its settings, which are checked and cannot be
    changed once it is made. For a model of forecog's, `--set family.field=value` sets them.

    Examples
    --------
    >>> class NoChange(forecog.Learner):
    ...     def abilities(self):
    ...         return forecog.Abilities(tasks=("forecast",), outputs=("scores",))
    ...
    ...     def fit(self, examples, seed):
    ...         return NoChangePredictor([score.name for score in examples.question.scores])
    >>> forecog.cross_validate("visits.csv", models={"no change": NoChange()})
    """

    stores: ClassVar[type[Any] | None] = None
    """The class of its predictors, or None if they would have to hold participants' rows and so cannot be saved."""
    mixes_diagnoses: ClassVar[bool] = True
    """Whether the risk of someone with no diagnosis is to be a mixture of its risks under each diagnosis."""

    @abstractmethod
    def abilities(self) -> Abilities:
        """Say what this learner can do.

        Returns
        -------
        Abilities
            The tasks that it serves, and the kinds of forecast that it gives.
        """

    @abstractmethod
    def fit(self, examples: Examples, seed: int) -> Predictor:
        """Learn from `examples` and nothing else. Several folds may call this at once, from different threads.

        Parameters
        ----------
        examples
            The training people: the visits that forecasts start from, and what followed each.
        seed
            The seed of every random choice.

        Returns
        -------
        Predictor
            An object whose `predict(landmarks, horizons)` returns a `Forecast`.
        """

    def fit_with_intervals(self, examples: Examples, seed: int) -> Predictor:
        """Fit as `fit` does, and also estimate how sure each risk is, if this learner can. No risk changes.

        Parameters
        ----------
        examples
            The training people: the visits that forecasts start from, and what followed each.
        seed
            The seed of every random choice.

        Returns
        -------
        Predictor
            By default, what `fit` returns.
        """
        return self.fit(examples, seed)

    def notes(self, examples: Examples, predictor: Any) -> Iterator[str]:
        """Say how a predictor was fitted, for the model's card.

        Parameters
        ----------
        examples
            The people whom it was fitted to.
        predictor
            What `fit` returned.

        Returns
        -------
        Iterator[str]
            Sentences. By default there are none.
        """
        yield from ()

    def require_inputs(self, question: Question) -> None:
        """Raise `InputError` if the cohort lacks inputs that these settings need. By default any inputs will do.

        Parameters
        ----------
        question
            The inputs and the outcomes of the run.
        """

    def fits_together(self) -> bool:
        """Say whether to fit all the folds in one call of `fit_together`.

        Returns
        -------
        bool
            True if that is faster on this machine, as it is for a network on a GPU. By default, false.
        """
        return False

    @classmethod
    def fit_together(
        cls, learners: Sequence[Self], training_sets: Sequence[Examples], seeds: Sequence[int]
    ) -> list[Predictor]:
        """Fit several learners of this class at once.

        Parameters
        ----------
        learners
            The learners, which may differ in their settings.
        training_sets
            The examples for each learner.
        seeds
            The seed for each learner.

        Returns
        -------
        list[Predictor]
            What each learner's own `fit` would give, up to rounding.
        """
        return [
            learner.fit(examples, seed) for learner, examples, seed in zip(learners, training_sets, seeds, strict=True)
        ]
