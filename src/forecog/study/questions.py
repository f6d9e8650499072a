"""Each fold's training table and questions as CSV files, for a model that lives in R or anywhere else."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from forecog import files
from forecog.cohort import Cohort
from forecog.errors import InputError
from forecog.evaluation import Comparison
from forecog.learners.onset import with_imputed_onsets
from forecog.model import TrainingSummary
from forecog.model.columns import column_names
from forecog.model.harmonise import ComBat
from forecog.study.hindsight import refuse_hindsight
from forecog.study.lineup import compare
from forecog.study.predictions import forecast_rows
from forecog.study.settings import Study
from forecog.tasks import Examples, build_examples, refuse_ignored
from forecog.workers import one_blas_thread

QUESTIONS = "questions.csv"
_FOLD_FILES = ("training.csv", "later.csv", "held-out.csv")
_DECIMALS = 8


@dataclass(frozen=True, eq=False)
class Questions:
    """What a comparison asks of every model: a forecast of each held-out landmark at each horizon."""

    comparison: Comparison

    @cached_property
    def horizons(self) -> np.ndarray:
        """The comparison's own, as far as every fold has training data."""
        examples, grid = self.comparison.examples, self.comparison.horizons
        training_sets = (examples.take(~held_out) for _, _, held_out in self.splits())
        follow_up = min(TrainingSummary.of(training).follow_up for training in training_sets)
        return np.append(grid[grid < follow_up], follow_up)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each repeat, landmark and horizon, in that order."""
        examples, folds = self.comparison.examples, self.comparison.folds
        repeats = [forecast_rows(examples, folds, repeat, self.horizons) for repeat in range(len(folds))]
        return pd.concat(repeats, ignore_index=True)

    def splits(self) -> Iterator[tuple[int, int, np.ndarray]]:
        """Each repeat and fold, with the landmarks that it holds out."""
        for repeat, folds in enumerate(self.comparison.folds):
            yield from ((repeat, int(fold), folds == fold) for fold in np.unique(folds))


def write_questions(cohort: Cohort, study: Study, folder: files.PathLike, *, overwrite: bool = False) -> Path:
    """Write what `forecog export` does, and return the path of the questions.

    Parameters
    ----------
    cohort
        The people.
    study
        The question and the folds.
    folder
        Where to write. It will hold participants' data.
    overwrite
        Replace another export, or questions that have been answered in place.
    """
    refuse_ignored(study.rules)
    study.refuse("export", "added_value", "sensitivity")
    examples = build_examples(cohort, study.rules)
    refuse_hindsight(cohort, examples, study)
    questions = Questions(compare(study.protocol, examples, (), study))
    with one_blas_thread:
        contents = {Path(folder, name): content for name, content in _contents(questions, study)}

    patterns = (QUESTIONS, "study.toml", *(f"*fold-[0-9]*/{name}" for name in _FOLD_FILES))
    earlier = [path for pattern in patterns for path in Path(folder).glob(pattern)]
    if Path(folder, "provenance.json").exists():
        raise InputError(f"{folder} holds a run. Choose another folder with -o.")
    if not overwrite and any(path.read_bytes() != contents.get(path) for path in earlier):
        raise InputError(f"{folder} already holds other questions. Choose another folder, or pass --overwrite.")
    with files.locked(folder):
        files.remove(*earlier)
        for path, content in contents.items():
            files.write_bytes(path, content)
        files.remove_empty_folders(*(path.parent for path in earlier))
    return Path(folder, QUESTIONS)


def _contents(questions: Questions, study: Study) -> Iterator[tuple[str, bytes]]:
    """The questions come last, so that an export that has them is whole."""
    examples = questions.comparison.examples
    for repeat, fold, held_out in questions.splits():
        place = f"repeat-{repeat}-fold-{fold}" if study.repeats > 1 else f"fold-{fold}"
        for name, table in _fold_tables(examples.take(~held_out), examples.take(held_out), study).items():
            yield f"{place}/{name}", files.bulk_csv_bytes(table)
    yield "study.toml", study.toml().encode()
    yield QUESTIONS, files.bulk_csv_bytes(questions.table.assign(**dict.fromkeys(_usual_answers(examples), np.nan)))


def _fold_tables(training: Examples, held_out: Examples, study: Study) -> dict[str, pd.DataFrame]:
    from forecog.learners.outside import Summaries

    question, landmarks = training.question, [training.landmarks, held_out.landmarks]
    if study.harmonise:
        harmoniser = ComBat.fit(training.landmarks, question, study.harmonise)
        landmarks = [harmoniser.apply(each) for each in landmarks]
    summaries = Summaries.fit(landmarks[0], question)
    known, unseen = (
        pd.concat([each.known[["participant", "years"]], summaries.table(each).round(_DECIMALS)], axis=1)
        for each in landmarks
    )
    outcomes = _outcomes(training, summaries.standardised(landmarks[0]).to_numpy(), study.seed)
    tables = {"training.csv": known.assign(**outcomes), "held-out.csv": unseen}
    if question.scores:
        later = training.later.rename(columns={"time": "horizon"})
        origins = known[["participant", "years"]].iloc[later.pop("landmark")].reset_index(drop=True)
        tables["later.csv"] = pd.concat([origins, later.rename(columns={"diagnosis": "later_diagnosis"})], axis=1)
    return tables


def _outcomes(training: Examples, design: np.ndarray, seed: int) -> dict[str, object]:
    """One imputation of exact times, and beside it what was seen, for a tool that can use an interval."""
    outcomes: dict[str, object] = {}
    if training.question.endpoint:
        imputed = with_imputed_onsets(training, design, seed)
        seen = pd.DataFrame({"time": imputed.time, "event": imputed.event, **training.observed.columns})
        seen = seen.astype(float).replace(np.inf, np.nan).round(_DECIMALS)[training.at_risk]
        outcomes |= dict(seen.convert_dtypes())
    if training.question.classes:
        outcomes["class"] = pd.Categorical.from_codes(training.label, list(training.question.classes))
    return outcomes


def _usual_answers(examples: Examples) -> list[str]:
    question = examples.question
    keys = ["risk"] * bool(question.endpoint) + ["competing_risk"] * question.competing
    keys += [*(f"scores/{score.name}" for score in question.scores), "classes"]
    return [name for key in keys for name in column_names(question)[key]]
