"""Fitting each model with and without some markers, on the same folds and the same people."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from forecog.cohort import Cohort, Measure
from forecog.errors import InputError
from forecog.evaluation import SMALLEST_GROUP, AddedValue, Comparison, FitResult, HeldOut, assess_added_value
from forecog.study.settings import Study
from forecog.tasks import Examples, Landmarks, build_examples
from forecog.tasks.inputs import named_measures
from forecog.tasks.selection import MIN_PEOPLE

OPTION = "--added-value"
_USE_NO_INPUTS = ("average", "carry-forward")


@dataclass(frozen=True, eq=False)
class Markers:
    """The measures under test, and the examples of those who have them."""

    names: tuple[str, ...]
    """As the user gave them: each a measure or a modality."""
    measures: tuple[Measure, ...]
    examples: Examples

    @classmethod
    def of(cls, cohort: Cohort, study: Study) -> Markers:
        """Raises `InputError` unless the markers of `study` can be tested in `cohort`."""
        members = {name: named_measures(cohort.measures, [name], OPTION) for name in study.added_value}
        examples = _with_inputs(cohort, study, members)
        tested = set().union(*members.values())
        if tested >= set(examples.question.input_names):
            raise InputError(f"{OPTION} names every input, which leaves nothing to add them to. Name fewer.")
        examples = _who_have(examples, members)
        measures = tuple(measure for measure in examples.question.inputs if measure.name in tested)
        return cls(study.added_value, measures, examples)

    def without(self, main: Comparison) -> Comparison:
        """`main` without the markers. Their columns are blank too, since models read the past of a forecast score."""
        examples, question = self.examples, self.examples.question
        question = replace(
            question,
            inputs=tuple(each for each in question.inputs if each not in self.measures),
            scores=tuple(each for each in question.scores if each not in self.measures),
        )
        visits, nowhere = examples.landmarks.visits, np.zeros(len(examples.landmarks.visits), dtype=bool)
        blanked = visits.assign(**{each.name: visits[each.name].where(nowhere) for each in self.measures})
        later = examples.later.drop(columns=[each.name for each in self.measures], errors="ignore")
        landmarks = Landmarks(blanked, examples.landmarks.rows)
        examples = replace(examples, question=question, landmarks=landmarks, later=later)
        recipes = tuple(recipe for recipe in main.recipes if recipe.name not in _USE_NO_INPUTS)
        if not recipes:
            raise InputError(f"{OPTION} needs a model that uses inputs. Name one with --models.")
        for recipe in recipes:
            recipe.check(question)
        return replace(main, name="without-markers", examples=examples, recipes=recipes, with_importance=False)

    def assess(
        self, held_out: HeldOut, main: Comparison, fit_results: Mapping[str, FitResult], study: Study
    ) -> AddedValue:
        """`held_out` came of `main`, and `fit_results` holds those of its counterpart `without` the markers."""
        pair = held_out, self.without(main).held_out(fit_results, release=True)
        label = " + ".join(self.names)
        return assess_added_value(*pair, self.measures, label=label, seed=study.seed, resamples=study.resamples)


def _with_inputs(cohort: Cohort, study: Study, members: Mapping[str, set[str]]) -> Examples:
    """The study's examples, with any marker that the task would not have chosen among the inputs."""
    excluded = named_measures(cohort.measures, study.exclude, "--exclude") if study.exclude else set()
    for name in (name for name, measures in members.items() if measures <= excluded):
        raise InputError(f'"{name}" is named by both {OPTION} and --exclude. Leave it out of --exclude.')
    examples = build_examples(cohort, study.rules)
    inputs = examples.question.input_names
    if all(measures - excluded <= set(inputs) for measures in members.values()):
        return examples
    return build_examples(cohort, study.rules.model_copy(update={"inputs": (*inputs, *members)}))


def _who_have(examples: Examples, members: Mapping[str, set[str]]) -> Examples:
    """The landmarks by which every marker had been measured. Any one measure will do for a modality."""
    known, inputs = examples.landmarks.known, set(examples.question.input_names)
    have = np.ones(len(examples), dtype=bool)
    for measures in members.values():
        have &= known[sorted(measures & inputs)].notna().any(axis=1).to_numpy()
    names = " and ".join(members)

    participants = pd.Index(examples.landmarks.participants)
    lacking = pd.Series(f"no {names}", participants.difference(participants[have]), dtype="str")
    examples = examples.take(have, left_out=pd.concat([examples.left_out, lacking]))
    events = examples.cases
    if examples.people < MIN_PEOPLE:
        shortfall = f"{examples.people} eligible people have {names}, and at least {MIN_PEOPLE} must"
    elif examples.question.endpoint and events < SMALLEST_GROUP:
        shortfall = f"{events} of the people with {names} reach the endpoint, and at least {SMALLEST_GROUP} must"
    else:
        known = examples.landmarks.known
        for name in (name for name, each in members.items() if known[sorted(each & inputs)].nunique().max() < 2):
            raise InputError(f'{OPTION} "{name}" has the same value for everyone. Check its column.')
        return examples
    raise InputError(f"{OPTION}: only {shortfall}. Add people, or test markers that more of them have.")
