"""Every experiment of a paper, under the default protocol and as published."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from forecog.cohort import Cohort
from forecog.errors import InputError
from forecog.evaluation import INNER_FOLDS, Comparison, Entrant, describe, forecast_error, make_folds
from forecog.learners import find_variant
from forecog.report import Paper
from forecog.study.evaluate import lightly, midway, report_content
from forecog.study.lineup import compare, runnable, tuning_rows, with_settings
from forecog.study.papers import ktmnet, span_aed
from forecog.study.results import Results, fingerprint
from forecog.study.runner import Runner
from forecog.study.settings import Study
from forecog.tasks import Examples, build_examples
from forecog.workers import Shard

PaperName = Literal["span-aed", "ktmnet"]

PAPERS = {"span-aed": span_aed, "ktmnet": ktmnet}
AS_PUBLISHED = "as-published"
_GRID_FOLDS = 20


class Reproduction:
    command = "reproduce"

    def __init__(self, name: PaperName, cohort: Cohort, study: Study) -> None:
        if study.protocol != "default":
            raise InputError("`reproduce` runs both protocols. Leave out the protocol setting.")
        self.name, self.paper, self.cohort, self.study = name, PAPERS[name], cohort, study
        self.examples = build_examples(cohort, study.rules)
        study.entrant(name).recipe.learner.check(self.examples.question)
        self.skipped: dict[str, str] = {}
        self.fingerprint = fingerprint(self.command, cohort, study, name)

    def run(self, runner: Runner) -> Results:
        study = self.study
        main = replace(compare("default", self.examples, self._entrants(), study), with_importance=True)
        protocols, scores, search = [], {}, None
        with self._skipping(AS_PUBLISHED):
            examples = build_examples(self.cohort, study.rules.model_copy(update={"protocol": AS_PUBLISHED}))
            entrants = tuple(
                entrant for entrant in main.entrants if not entrant.candidates or entrant.label == self.name
            )
            if self.paper is ktmnet:
                examples, entrants, search = self._search_grid(examples, entrants, runner)
            protocols.append(compare(AS_PUBLISHED, examples, runnable(entrants, examples.question)[0], study))
        if self.paper is ktmnet:
            scores = self._other_scores()
        else:
            headline = next(iter(self.paper.EXPERIMENTS.values()))
            few = replace(main, entrants=tuple(entrant for entrant in main.entrants if entrant.label in headline))
            protocols.append(midway(self.cohort, few, study))

        fit_results = runner.run([main, *protocols, *scores.values()])
        held_out = main.held_out(fit_results)
        content = report_content(self.cohort, study, held_out, main, protocols, fit_results, runner)
        tuning = [table for table in (content.tuning, search) if table is not None]
        content = replace(
            content,
            other_scores={
                label: replace(lightly(each, fit_results, study), trajectories=describe(each.examples)["trajectories"])
                for label, each in scores.items()
            },
            tuning=pd.concat(tuning, ignore_index=True) if tuning else None,
            skipped=self.skipped,
            paper=self._published(),
        )
        return Results(self.command, self.fingerprint, study, held_out, content)

    def _entrants(self) -> tuple[Entrant, ...]:
        labels = dict.fromkeys(label for models in self.paper.EXPERIMENTS.values() for label in models)
        question = self.examples.question
        if self.paper is ktmnet:
            able, skipped = runnable(map(self.study.entrant, labels), question)
        else:
            able, skipped = runnable((span_aed.entrant(label, self.study) for label in labels), question)
            if "span-imaging" in skipped:
                skipped |= dict.fromkeys(span_aed.NEED_IMAGING, "There is no imaging to fuse. Add --imaging.")
        self.skipped |= skipped
        return tuple(entrant for entrant in able if entrant.label not in skipped)

    def _search_grid(
        self, examples: Examples, entrants: tuple[Entrant, ...], runner: Runner
    ) -> tuple[Examples, tuple[Entrant, ...], pd.DataFrame]:
        """Choose KTMnet's filters and beta on people who are set aside, and so take no further part."""
        set_aside = examples.assign_folds(_GRID_FOLDS, self.study.seed) < round(ktmnet.GRID_SHARE * _GRID_FOLDS)
        aside, plain = examples.take(set_aside), replace(entrants[0], candidates=())
        candidates = tuple(with_settings(plain, each, label=f"candidate-{n}") for n, each in enumerate(ktmnet.GRID))
        folds = make_folds(aside, folds=INNER_FOLDS, repeats=1, seed=self.study.seed)
        search = Comparison("grid", aside, candidates, folds, self.study.seed)
        # Every shard needs the winner before it can go on.
        fit_results = replace(runner, shard=Shard()).run([search], "Searching the grid")
        errors = np.array(
            [[forecast_error(each[0], aside) for each in search.held_out(fit_results).forecasts.values()]]
        )
        best = ktmnet.GRID[errors.argmin()]
        tuned = (with_settings(e, best) if find_variant(e.recipe.name).family == "ktmnet" else e for e in entrants)
        reasons = pd.Series("a place in the grid search", aside.landmarks.participants)
        rest = examples.take(~set_aside, left_out=pd.concat([examples.left_out, reasons]))
        return rest, tuple(tuned), tuning_rows(AS_PUBLISHED, "ktmnet", ktmnet.GRID, errors)

    def _other_scores(self) -> dict[str, Comparison]:
        comparisons, study = {}, self.study
        for label, score in ktmnet.OTHER_SCORES.items():
            with self._skipping(f"ktmnet-{label}"):
                trajectory = study.trajectory.model_copy(update={"score": score})
                examples = build_examples(self.cohort, study.rules.model_copy(update={"trajectory": trajectory}))
                entrants = [study.entrant("ktmnet"), study.entrant("carry-forward")]
                comparisons[label] = compare(label, examples, entrants, study)
        return comparisons

    def _published(self) -> Paper:
        figures = pd.DataFrame(self.paper.PUBLISHED, columns=["model", "metric", "value", "horizon"])
        figures = figures.assign(low=np.nan, high=np.nan, protocol="published", subgroup=None).astype(
            {"horizon": float}
        )
        is_adni = self.cohort.layout.upper().startswith(("ADNI", "TADPOLE")) and not self.cohort.synthetic
        return Paper(self.name, self.paper.CITATION, figures, is_adni, self.paper.EXPERIMENTS)

    @contextmanager
    def _skipping(self, experiment: str) -> Iterator[None]:
        try:
            yield
        except InputError as reason:
            self.skipped[experiment] = str(reason)
