"""Comparing a model that lives in another program: exporting each fold's questions, and reading its answers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from forecog import files
from forecog.cohort import Cohort, CohortLike, Roster, as_cohort
from forecog.cohort.sheets import decimal_mark, distinct, name_key, open_sheet, to_numbers
from forecog.errors import InputError
from forecog.evaluation import Comparison
from forecog.files import PathLike
from forecog.learners import Forecast
from forecog.learners.onset import with_imputed_onsets
from forecog.model import TrainingSummary
from forecog.model.columns import column_names
from forecog.model.harmonise import ComBat
from forecog.study.hindsight import refuse_hindsight
from forecog.study.lineup import compare
from forecog.study.private import forecast_rows
from forecog.study.run import PROVENANCE
from forecog.study.settings import Options, Study
from forecog.tasks import Examples, Landmarks, build_examples, refuse_ignored
from forecog.workers import one_blas_thread, release_freed_memory, side_by_side

QUESTIONS = "questions.csv"
_FOLD_FILES = ("training.csv", "later.csv", "held-out.csv")
_EXPORTED_DECIMALS = 8

_KEYS = ["participant", "years", "repeat", "horizon"]
_RISK_PARTS = ("risk", "competing_risk", "mean_years", "median_years")
# In years: about half a day, which allows for times that were saved to three decimals.
_TOLERANCE = 0.0011
_SAME_STUDY = "Give evaluate the table that was exported, and --config with the export's study.toml."


@dataclass(frozen=True, eq=False)
class Questions:
    """What a comparison asks of every model: a forecast of each held-out landmark at each horizon."""

    comparison: Comparison

    @cached_property
    def horizons(self) -> np.ndarray:
        """The comparison's own, as far as every fold has training data."""
        examples, grid = self.comparison.examples, self.comparison.horizons
        training_sets = (examples.take(~held_out) for _, _, held_out in self.splits())
        follow_up = min(map(TrainingSummary.longest_horizon, training_sets))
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


def export_folds(
    cohort: CohortLike, folder: PathLike, *, settings: Options = None, overwrite: bool = False, **options: Any
) -> Path:
    """Write the folds as CSV files, so that a model in R or another tool can be compared with forecog's.

    Train on each fold's `training.csv`, fill in the forecasts that `questions.csv` asks for, and give that file to
    `cross_validate` as one of its `models`.

    Parameters
    ----------
    cohort
        The participants' visits: a `Cohort`, or anything that `read_cohort` reads, such as a path or a DataFrame.
    folder
        The folder to write to. It will hold participants' data, so do not share it.
    settings
        Any other key of a run's `study.toml`, nested or dotted, such as `{"cox.ridge": 20}`. The named parameters take
        precedence.
    overwrite
        Whether to replace a different export in `folder`, or questions that have been answered in place.
    **options
        The parameters of `cross_validate` that set the question and the folds, such as `task`, `where`, `folds` and
        `seed`. Give it the same ones when you bring the answers back.

    Returns
    -------
    pathlib.Path
        The path of `questions.csv`.

    Examples
    --------
    >>> forecog.export_folds("visits.csv", "folds", seed=1)
    >>> forecog.cross_validate("visits.csv", models={"mine": "answers.csv"}, seed=1)
    """
    return write_questions(as_cohort(cohort), Study.of(settings, **options), folder, overwrite=overwrite)


def write_questions(cohort: Cohort, study: Study, folder: files.PathLike, *, overwrite: bool = False) -> Path:
    """As `export_folds`, for a cohort that has been read and settings that have been checked."""
    refuse_ignored(study.rules)
    study.refuse("export", "added_value", "sensitivity")
    examples = build_examples(cohort, study.rules)
    refuse_hindsight(cohort, examples, study)
    del cohort  # Frees its tables, unless the caller keeps them.
    questions = Questions(compare(study.protocol, examples, (), study))
    if Path(folder, PROVENANCE).exists():
        raise InputError(f"{folder} holds a run. Choose another folder with -o.")

    patterns = (QUESTIONS, "study.toml", *(f"*fold-[0-9]*/{name}" for name in _FOLD_FILES))
    with files.replacing_set(folder, patterns, overwrite=overwrite, what="other questions") as write, one_blas_thread:
        write("study.toml", study.toml().encode())
        tables: dict[str, pd.DataFrame] = {}
        # Each fold is prepared while the one before is written, so no more than two are in memory.
        for repeat, fold, held_out in questions.splits():
            place = f"repeat-{repeat}-fold-{fold}" if study.repeats > 1 else f"fold-{fold}"
            prepare = partial(_fold_tables, examples, held_out, study, place)
            jobs: list[Callable[[], Any]] = [prepare, partial(_write_tables, tables, write)]
            tables = side_by_side(jobs)[0]
        # The questions are the last to take their place, so an export that has them is whole.
        blank = pd.Series(np.nan, questions.table.index)
        tables[QUESTIONS] = questions.table.assign(**dict.fromkeys(_usual_answers(examples), blank))
        _write_tables(tables, write)
    return Path(folder, QUESTIONS)


def _write_tables(tables: dict[str, pd.DataFrame], write: Callable[[str, files.Contents], None]) -> None:
    """Write each table under its name, and take it out of `tables` to free its memory."""

    def write_one(name: str) -> None:
        write(name, files.bulk_csv(tables.pop(name)))

    side_by_side([partial(write_one, name) for name in tables])


def _fold_tables(examples: Examples, held_out: np.ndarray, study: Study, place: str) -> dict[str, pd.DataFrame]:
    """One fold's tables, by their paths in the export."""
    from forecog.learners.outside import Summaries

    release_freed_memory()
    training, question = examples.take(~held_out), examples.question
    seen, unseen = training.landmarks, examples.landmarks.take(held_out)
    if study.harmonise:
        harmoniser = ComBat.fit(seen, question, study.harmonise)
        seen, unseen = harmoniser.apply(seen), harmoniser.apply(unseen)
    summaries, features = Summaries.fit(seen, question)
    release_freed_memory()
    outcomes = _outcomes(training, summaries.standardised(features).to_numpy(), study.seed)

    tables = {"training.csv": _named_rows(seen, features).assign(**outcomes)}
    del features  # The table holds a rounded copy.
    tables["held-out.csv"] = _named_rows(unseen, summaries.table(unseen))
    if question.scores:
        later = training.later.rename(columns={"time": "horizon", "diagnosis": "later_diagnosis"})
        origins = tables["training.csv"][["participant", "years"]].iloc[later.pop("landmark")]
        tables["later.csv"] = pd.concat([origins.reset_index(drop=True), later], axis=1)
    return {f"{place}/{name}": table for name, table in tables.items()}


def _named_rows(landmarks: Landmarks, features: pd.DataFrame) -> pd.DataFrame:
    names = landmarks.visits[["participant", "years"]].iloc[landmarks.rows].reset_index(drop=True)
    return pd.concat([names, features.round(_EXPORTED_DECIMALS)], axis=1)


def _outcomes(training: Examples, design: np.ndarray, seed: int) -> dict[str, object]:
    """One imputation of exact times, and beside it what was seen, for a tool that can use an interval."""
    outcomes: dict[str, object] = {}
    if training.question.endpoint:
        imputed = with_imputed_onsets(training, design, seed)
        seen = pd.DataFrame({"time": imputed.time, "event": imputed.event, **training.observed.columns})
        seen = seen.astype(float).replace(np.inf, np.nan).round(_EXPORTED_DECIMALS)[training.at_risk]
        outcomes |= dict(seen.convert_dtypes())
    if training.question.classes:
        outcomes["class"] = pd.Categorical.from_codes(training.label, list(training.question.classes))
    return outcomes


def _usual_answers(examples: Examples) -> list[str]:
    question = examples.question
    keys = ["risk"] * bool(question.endpoint) + ["competing_risk"] * question.competing
    keys += [*(f"scores/{score.name}" for score in question.scores), "classes"]
    return [name for key in keys for name in column_names(question)[key]]


def read_answers(source: Path | pd.DataFrame, questions: Questions) -> list[Forecast]:
    """A forecast of every landmark for each repeat.

    Parameters
    ----------
    source
        A table with a row for each of the questions, in any order, and any of the columns of a forecast.
    questions
        Those that it must answer.
    """
    examples, repeats = questions.comparison.examples, len(questions.comparison.folds)
    names = _asked_columns(examples)
    answers = _Answers.read(source, [name for columns in names.values() for name in columns], repeats)
    answers = answers.in_order_of(questions)
    given = {key: columns for key, columns in names.items() if answers.has(columns)}
    if not {key.partition("/")[0] for key in given} & {"risk", "scores", "classes"}:
        wanted = ", ".join(columns[0] for key, columns in names.items() if key.startswith(("risk", "scores", "class")))
        raise InputError(f"{answers.name} has no forecasts for this question. Fill in any of these columns: {wanted}.")
    if "risk" not in given and (orphans := [given[key][0] for key in _RISK_PARTS if key in given]):
        raise InputError(f'{answers.name} has "{orphans[0]}" without "{names["risk"][0]}". Give both, or neither.')
    parts = np.split(np.arange(len(answers.table)), repeats)
    return [answers.take(part).forecast(given, examples, questions.horizons) for part in parts]


def _asked_columns(examples: Examples) -> dict[str, list[str]]:
    question = examples.question
    unasked = _RISK_PARTS if not question.endpoint else () if question.competing else ("competing_risk",)
    return {key: columns for key, columns in column_names(question).items() if columns and key not in unasked}


@dataclass(frozen=True, eq=False)
class _Answers:
    name: str
    table: pd.DataFrame
    """Indexed by the rows' numbers as the user sees them."""

    @classmethod
    def read(cls, source: Path | pd.DataFrame, outputs: list[str], repeats: int) -> _Answers:
        wanted = {name_key(name): name for name in (*_KEYS, "fold", *outputs)}
        sheet = open_sheet(source, wanted)
        found = {at: wanted[name_key(name)] for at, name in enumerate(sheet.header) if name_key(name) in wanted}
        for name in wanted.values():
            count = list(found.values()).count(name)
            if count > 1:
                raise InputError(f'{sheet.name} has {count} columns called "{name}". Keep one.')
            if not count and name in (*_KEYS, "fold") and (name != "repeat" or repeats > 1):
                raise InputError(f'{sheet.name} has no column "{name}". Keep the columns of {QUESTIONS}.')
        cells = sheet.load(list(found))
        if cells.ragged:
            raise InputError(f"{sheet.name}, row {cells.ragged[0]}: the cells do not match the header. Save it again.")
        columns = {name: cells.columns[at] for at, name in found.items()}
        texts, places = distinct(columns.pop("participant"))
        mark = decimal_mark(columns.values())
        numbers = {name: to_numbers(column, mark) for name, column in columns.items()}
        table = {"participant": np.array(texts, dtype=object)[places], "repeat": 0.0} | numbers
        return cls(sheet.name, pd.DataFrame(table, index=cells.rows))

    def has(self, columns: list[str]) -> bool:
        return bool(self.table.reindex(columns=columns).notna().any(axis=None))

    def take(self, positions: np.ndarray) -> _Answers:
        return replace(self, table=self.table.iloc[positions])

    def in_order_of(self, questions: Questions) -> _Answers:
        """These answers, once each has been found to match exactly one question and its fold."""
        asked, table = questions.table, self.table
        landmark = _find_landmarks(table, questions.comparison.examples)
        horizon = _nearest(questions.horizons, table["horizon"].to_numpy())
        repeats = len(questions.comparison.folds)
        self._refuse(landmark < 0, f"this participant has no landmark at these years. {_SAME_STUDY}")
        self._refuse(horizon < 0, f"this horizon was not asked for. Answer those of {QUESTIONS}. {_SAME_STUDY}")
        self._refuse(~table["repeat"].isin(range(repeats)).to_numpy(), f"there is no such repeat. {_SAME_STUDY}")

        shape = repeats, len(questions.comparison.examples), len(questions.horizons)
        question = np.ravel_multi_index((table["repeat"].to_numpy(dtype=int), landmark, horizon), shape)
        self._refuse(pd.Index(question).duplicated(), "an earlier row answers this question. Keep one model's answers.")
        other_fold = table["fold"].to_numpy() != asked["fold"].to_numpy()[question]
        self._refuse(other_fold, f"this run holds the person out in another fold. {_SAME_STUDY}")
        if len(unanswered := asked.drop(index=question)):
            first = unanswered.iloc[0]
            raise InputError(
                f"{self.name} leaves {len(unanswered):,} of the {len(asked):,} questions unanswered, such as "
                f"participant {first['participant']} at {first['years']:g} years and horizon {first['horizon']:g}. "
                f"Answer every row of {QUESTIONS}. {_SAME_STUDY}"
            )
        return self.take(np.argsort(question))

    def forecast(self, given: dict[str, list[str]], examples: Examples, horizons: np.ndarray) -> Forecast:
        """The answers of one repeat, which are in order. A risk may be blank for a landmark that is not at risk."""
        from forecog.learners.outside import find_fault

        arrays = {}
        for key, columns in given.items():
            values = self.table.reindex(columns=columns).to_numpy().reshape(len(examples), len(horizons), -1)
            if key in _RISK_PARTS:
                values = np.where(np.isnan(values) & ~examples.at_risk[:, None, None], 0.0, values)
            # Single precision, as forecog keeps its own, so that the same figures get the same scores.
            last = values[:, -1].astype(np.float32)
            by_key = {"classes": last, "mean_years": last[:, 0], "median_years": last[:, 0]}
            arrays[key] = by_key.get(key, values[:, :, 0])
        forecast = Forecast.from_arrays(horizons, arrays)
        if fault := find_fault(forecast):
            at_fault = fault.where if fault.key != "classes" else fault.where.any(axis=1)
            rows = np.broadcast_to(at_fault.reshape(len(examples), -1), (len(examples), len(horizons)))
            self._refuse(rows.ravel(), f"{' + '.join(given[fault.key])} {fault.problem}. Correct it.")
        return forecast.answering(examples.question)

    def _refuse(self, at_fault: np.ndarray, problem: str) -> None:
        if len(rows := np.sort(self.table.index[at_fault])):
            others = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
            raise InputError(f"{self.name}, row {rows[0]}{others}: {problem}")


def _find_landmarks(table: pd.DataFrame, examples: Examples) -> np.ndarray:
    """Each row's landmark, or -1. Each person gets a stretch of one time line, on which landmarks are in order."""
    participants = pd.Index(pd.unique(examples.landmarks.participants))
    roster = Roster(participants)
    spelled = {text: roster.find(text) for text in table["participant"].unique()}
    person = participants.get_indexer(table["participant"].map(spelled))
    years = examples.landmarks.known["years"].to_numpy()
    stretch = years.max() + 1
    found = _nearest(examples.person * stretch + years, person * stretch + table["years"].to_numpy())
    return np.where(examples.person[found] == person, found, -1)


def _nearest(known: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The position of each of `times` among the increasing `known` ones, or -1."""
    position = np.searchsorted((known[1:] + known[:-1]) / 2, times)
    return np.where(np.abs(known[position] - times) <= _TOLERANCE, position, -1)
