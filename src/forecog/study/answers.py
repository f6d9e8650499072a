"""Taking back the forecasts that another program made, and refusing any that answer other questions."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from forecog.cohort import Roster
from forecog.cohort.sheets import decimal_mark, distinct, name_key, open_sheet, to_numbers
from forecog.errors import InputError
from forecog.learners import Forecast
from forecog.model.columns import column_names
from forecog.study.questions import QUESTIONS, Questions
from forecog.tasks import Examples

_KEYS = ["participant", "years", "repeat", "horizon"]
_RISK_PARTS = ("risk", "competing_risk", "mean_years", "median_years")
# In years: about half a day, which allows for times that were saved to three decimals.
_TOLERANCE = 0.0011
_SAME_STUDY = "Give evaluate the table that was exported, and --config with the export's study.toml."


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
