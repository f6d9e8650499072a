"""The one fitted model that serves cross-validation, the saved file, the command line and the page."""

from __future__ import annotations

import io
import warnings
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from html import escape
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from forecog import __version__
from forecog.cohort import Cohort, CohortLike, as_cohort
from forecog.errors import InputError, InputWarning
from forecog.files import PathLike, bytes_digest, fingerprint, publish
from forecog.learners import Forecast, Learner, Predictor, find_variant, make_learner
from forecog.learners.cox import CoxPredictor
from forecog.learners.protocol import MIN_PEOPLE_STORED
from forecog.model import archive
from forecog.model.baseline import at_baseline
from forecog.model.card import Card
from forecog.model.harmonise import ComBat
from forecog.model.legacy import ClippedRiskCorrection, risk_grid
from forecog.model.prognosis import Prognosis
from forecog.model.risk_correction import RiskCorrection
from forecog.model.scans import scan_features
from forecog.model.summary import TrainingSummary
from forecog.model.undiagnosed import DiagnosisPrior
from forecog.model.update import Update
from forecog.tasks import Examples, Landmarks, Question, TaskSettings, WhatIfs, build_examples
from forecog.workers import Workers

_CHUNK = 5000

Start = Literal["latest", "first"]


@dataclass(frozen=True)
class Recipe:
    """How to fit a model: its name, its family's settings, and any column whose batches are to be harmonised."""

    name: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    harmonise: str | None = None
    candidates: tuple[Mapping[str, Any], ...] = ()
    """Further settings to choose among. Each training set picks those that suit it best."""
    label: str = ""
    """What results call it. By default its name."""
    summary: str = ""
    """What it is. By default what its name stands for."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "label", self.label or self.name)
        object.__setattr__(self, "summary", self.summary or find_variant(self.name).summary)

    @property
    def learner(self) -> Learner:
        return make_learner(self.name, self.settings)

    def with_settings(self, settings: Mapping[str, Any], **changes: Any) -> Recipe:
        return replace(self, settings={**self.settings, **settings}, **changes)

    def check(self, question: Question) -> None:
        """Raise `InputError` if this model cannot answer `question`. Cheap, so that a run can ask first."""
        learner = self.learner
        outputs = learner.abilities().outputs
        if not question.outputs.keys() & outputs:
            kinds = " and ".join("a risk" if kind == "risk" else kind for kind in outputs)
            raise InputError(f"{self.label} forecasts {kinds}, and this task has none here. Choose another model.")
        learner.require_inputs(question)

    def fit(self, examples: Examples, seed: int) -> Model:
        return fit_models([self], [examples], [TrainingSummary.of(examples)], [seed], intervals=True)[0]

    def _prepare(self, examples: Examples, summary: TrainingSummary) -> tuple[Examples, ComBat | None]:
        """The examples as the learner sees them: with the inputs and categories that enough of these people have."""
        if not summary.inputs:
            raise InputError("Too few training people have any of the inputs. Check the table, --inputs and --exclude.")
        _require_scores_at_each_horizon(examples)
        question = replace(examples.question, inputs=tuple(each.measure for each in summary.inputs))
        harmoniser = ComBat.fit(examples.landmarks, question, self.harmonise) if self.harmonise else None
        landmarks = harmoniser.apply(examples.landmarks) if harmoniser else examples.landmarks
        return replace(examples, question=question, landmarks=landmarks), harmoniser


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted forecaster, as `fit`, `update` and `load_model` give it. It holds no participant's row or ID.

    Printing it shows its card.

    Attributes
    ----------
    card
        What the model forecasts and from which inputs, whom it was trained on, and how well it did.
    """

    card: Card
    predictor: Predictor
    harmoniser: ComBat | None = None
    diagnosis_prior: DiagnosisPrior | None = None

    def predict(
        self,
        cohort: CohortLike,
        *,
        horizons: Sequence[float] | None = None,
        explain: bool = False,
        scan: PathLike | None = None,
        start: Start = "latest",
    ) -> pd.DataFrame:
        """Forecast each person in a cohort.

        Parameters
        ----------
        cohort
            The people's visits: a `Cohort`, or anything that `read_cohort` reads, such as a path or a DataFrame.
        horizons
            How many years ahead to forecast. By default 1, 3 and 5, or the fixed times of a trajectory model.
        explain
            Whether to add the columns `raised_by` and `lowered_by`, which name the measures that moved each person's
            main output at the last horizon.
        scan
            The path of a raw T1 scan from the visit that the forecast starts from. The cohort must then be one person.
        start
            The visit to forecast from. `"latest"` is the default. `"first"` makes a covariate for a trial: nothing
            after baseline is used, and scores are means instead of medians, as the column `score_statistic` says.

        Returns
        -------
        pandas.DataFrame
            One row for each participant and horizon. `risk_dementia` is the chance that dementia has begun by the
            horizon, whether or not a visit would have found it. `warnings` says what to bear in mind, or why the row is
            blank.

        Examples
        --------
        >>> model.predict("new_people.csv", horizons=[1, 3, 5])
        """
        prognosis = self.prognosis(cohort, scan=scan, start=start)
        for note in prognosis.notes:
            warnings.warn(note, InputWarning, stacklevel=2)
        return prognosis.table(horizons, explain=explain)

    def prognosis(self, cohort: CohortLike, *, scan: PathLike | None = None, start: Start = "latest") -> Prognosis:
        """Prepare a cohort's forecasts, in order to look at them in more ways than `predict` does.

        Parameters
        ----------
        cohort
            The people's visits: a `Cohort`, or anything that `read_cohort` reads, such as a path or a DataFrame.
        scan
            The path of a raw T1 scan from the visit that the forecast starts from. The cohort must then be one person.
        start
            The visit to forecast from, as in `predict`.

        Returns
        -------
        Prognosis
            Who can be forecast, their forecasts at any horizon, and the effect of each measure.

        Examples
        --------
        >>> model.prognosis("new_people.csv").explanation(3)
        """
        if start not in get_args(Start):
            raise InputError(f'A forecast cannot start from "{start}". Choose "latest" or "first".')
        people = as_cohort(cohort)
        if start == "first":
            people = at_baseline(people)
        if scan is not None:
            if (count := people.visits["participant"].nunique()) != 1:
                raise InputError(
                    f"A scan goes with one person, and the table has {count}. "
                    "For several, run `forecog mri` and pass its output as --imaging."
                )
            people = people.with_latest_scan(scan_features(self.card, scan))
        return Prognosis(self.card, self.forecast, people, from_baseline=start == "first", refusals=self.refusals)

    def forecast(self, landmarks: Landmarks, horizons: np.ndarray) -> Forecast:
        """Forecast as arrays, with none of the checks of `predict`.

        Parameters
        ----------
        landmarks
            The visits to forecast from.
        horizons
            The years ahead, in increasing order.

        Returns
        -------
        Forecast
            The forecasts. Beyond the training follow-up they stay level, where `predict` leaves them blank.
        """
        supported = np.unique(np.minimum(horizons, self.card.training.follow_up))
        for update in self.card.updates:
            of_format_2 = isinstance(update.correction.risks, ClippedRiskCorrection)
            supported = np.union1d(supported, risk_grid(self.card.training.follow_up) if of_format_2 else 0.0)

        def forecast_chunk(chunk: Landmarks) -> Forecast:
            chunk = self.harmoniser.apply(chunk) if self.harmoniser else chunk
            forecast = self.predictor.predict(chunk, supported)
            if self.diagnosis_prior:
                forecast = self.diagnosis_prior.amend(forecast, self.predictor, chunk)
            for update in self.card.updates:
                forecast = update.correction.apply(forecast, chunk.years_followed)
            return forecast if np.array_equal(supported, horizons) else forecast.interpolated(horizons)

        if len(landmarks) <= _CHUNK or isinstance(landmarks, WhatIfs):
            return forecast_chunk(landmarks)
        chunks = list(landmarks.chunks(_CHUNK))
        forecasts = dict(Workers().map(forecast_chunk, chunks))
        return Forecast.concatenate([forecasts[chunk] for chunk in chunks])

    def refusals(self, landmarks: Landmarks) -> np.ndarray:
        """Say why the model cannot forecast someone. Only a formula ever refuses.

        Parameters
        ----------
        landmarks
            The visits to forecast from.

        Returns
        -------
        numpy.ndarray
            The reason for each landmark, or an empty text.
        """
        return np.full(len(landmarks), "", dtype=object)

    def examples_in(self, cohort: Cohort, rules: TaskSettings) -> Examples:
        """Find the visits in another cohort on which this model can be tested.

        Parameters
        ----------
        cohort
            The other cohort.
        rules
            The settings that say who is eligible and what counts as the endpoint.

        Returns
        -------
        Examples
            The landmarks, with their outcomes.
        """
        return build_examples(cohort, rules, self.card.question)

    def updated(self, update: Update) -> Model:
        """Apply a recalibration. A `cox` model takes it into its coefficients, and so stays a formula.

        Parameters
        ----------
        update
            The correction, as `forecog.update` estimates it.

        Returns
        -------
        Model
            A new model.
        """
        predictor, risks = self.predictor, update.correction.risks
        earlier = [each.correction.risks for each in self.card.updates if each.correction.risks]
        is_formula = all(isinstance(each, RiskCorrection) and each.folded_in for each in earlier)
        if isinstance(predictor, CoxPredictor) and isinstance(risks, RiskCorrection) and is_formula:
            predictor = risks.folded_into(predictor)
            update = replace(update, correction=replace(update.correction, risks=replace(risks, folded_in=True)))
        return replace(self, predictor=predictor, card=replace(self.card, updates=(*self.card.updates, update)))

    def without_intervals(self) -> Model:
        """Drop the risks' intervals, for work that has no use for them, such as scoring the model.

        Returns
        -------
        Model
            A model that gives the same risks sooner.
        """
        plain = getattr(self.predictor, "without_intervals", None)
        return replace(self, predictor=plain()) if plain else self

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the model to a file, which is safe to share.

        Parameters
        ----------
        path
            The file to write, such as `model.forecog`.
        overwrite
            Whether to replace a file that holds something else.

        Examples
        --------
        >>> model.save("model.forecog")
        """
        publish(path, self.to_bytes(), overwrite=overwrite)

    def to_bytes(self) -> bytes:
        """Pack the model without writing it.

        Returns
        -------
        bytes
            The contents of the file that `save` writes.
        """
        return archive.pack(vars(self))

    def digest(self) -> str:
        """Identify the model.

        Returns
        -------
        str
            A digest of its unpacked file, which is the same however a computer compresses it.
        """
        with zipfile.ZipFile(io.BytesIO(self.to_bytes())) as packed:
            return fingerprint([bytes_digest(packed.read(name)) for name in packed.namelist()])

    def __repr__(self) -> str:
        return str(self.card)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


def fit_models(
    recipes: Sequence[Recipe],
    training_sets: Sequence[Examples],
    summaries: Sequence[TrainingSummary],
    seeds: Sequence[int],
    *,
    intervals: bool = False,
) -> list[Model]:
    """A model from each recipe and its own training set. They are of one family, which may train them at once.

    With `intervals` their risks say how sure they are, which cross-validation has no use for.
    """
    learners = [recipe.learner for recipe in recipes]
    sets, harmonisers = zip(*map(Recipe._prepare, recipes, training_sets, summaries), strict=True)
    for recipe, examples in zip(recipes, sets, strict=True):
        recipe.check(examples.question)
    if len(learners) > 1 and learners[0].fits_together():
        predictors = learners[0].fit_together(learners, sets, seeds)
    else:
        fits = [learner.fit_with_intervals if intervals else learner.fit for learner in learners]
        predictors = [fit(examples, seed) for fit, examples, seed in zip(fits, sets, seeds, strict=True)]
    priors = [
        DiagnosisPrior.fit(examples) if learner.mixes_diagnoses and "risk" in learner.abilities().outputs else None
        for learner, examples in zip(learners, sets, strict=True)
    ]
    cards = map(_card, recipes, sets, summaries, seeds, predictors)
    return list(map(Model, cards, predictors, harmonisers, priors))


def _card(recipe: Recipe, examples: Examples, summary: TrainingSummary, seed: int, predictor: Predictor) -> Card:
    learner, question = recipe.learner, examples.question
    omits = tuple(kind for kind in question.outputs if kind not in learner.abilities().outputs)
    settings = learner.model_dump(mode="json")
    notes = tuple(learner.notes(examples, predictor))
    return Card(recipe.name, settings, seed, examples.rules, question, summary, __version__, omits=omits, notes=notes)


def _require_scores_at_each_horizon(examples: Examples) -> None:
    for years in examples.question.horizons:
        if (people := examples.later["time"].eq(years).sum()) < MIN_PEOPLE_STORED:
            raise InputError(
                f"One fold leaves only {people} training people with {examples.question.scores[0].name} at month "
                f"{12 * years:g}. Use other folds, or leave that month out of trajectory.months."
            )
