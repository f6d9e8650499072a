"""Every experiment of a paper, under the default protocol and as published."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd

from forecog.cohort import Cohort, CohortLike, as_cohort
from forecog.errors import InputError
from forecog.evaluation import (
    INNER_FOLDS,
    Assessment,
    Comparison,
    FitResult,
    HeldOut,
    assess,
    describe,
    forecast_error,
    make_folds,
    summarise_folds,
)
from forecog.learners import find_variant
from forecog.model import Recipe
from forecog.report import Published
from forecog.study.evaluate import lightly, midway, report_content
from forecog.study.hindsight import refuse_hindsight
from forecog.study.lineup import compare, runnable, tuning_rows
from forecog.study.papers import KTMNET, SPAN_AED, Paper
from forecog.study.results import Results, fingerprint
from forecog.study.runner import Runner
from forecog.study.settings import Options, Study
from forecog.tasks import AS_PUBLISHED, DEFAULT_PROTOCOL, Examples, build_examples
from forecog.workers import LOCAL, Progress, Shard, Workers, no_progress

PAPERS: dict[str, Paper] = {paper.name: paper for paper in (SPAN_AED, KTMNET)}
_SET_ASIDE = "a place in the grid search"
_GRID_FOLDS = 20


def find_paper(name: str) -> Paper:
    if name not in PAPERS:
        raise InputError(f'There is no paper called "{name}". Choose {" or ".join(PAPERS)}.')
    return PAPERS[name]


def reproduce(
    paper: str,
    cohort: CohortLike,
    *,
    settings: Options = None,
    workers: Workers = LOCAL,
    progress: Progress = no_progress,
) -> Results:
    """Run every experiment of the SPAN-AED or the KTMnet paper on your own cohort.

    The experiments run twice: under the paper's protocol, which selects people by their later visits, and under
    forecog's, which does not. An experiment whose inputs the cohort lacks is skipped, and the report says so.

    Parameters
    ----------
    paper
        `"span-aed"` or `"ktmnet"`.
    cohort
        The participants' visits: a `Cohort`, or anything that `read_cohort` reads, such as a path or a DataFrame.
    settings
        Any key of a run's `study.toml`, nested or dotted, such as `{"ktmnet.epochs": 40}`.
    workers
        How many CPUs to use, as in `Workers(4)`, or which Dask cluster. By default every CPU of this machine is used.
    progress
        A function that is called, as the work goes on, with the name of the activity, the steps done and their total.

    Returns
    -------
    Results
        The figures under both protocols, beside those that the authors published.

    Examples
    --------
    >>> forecog.write_report(forecog.reproduce("ktmnet", "ADNIMERGE.csv"), "ktmnet")
    """
    study = Study.of(settings, models=find_paper(paper).name)
    return Reproduction(paper, as_cohort(cohort), study).run(Runner(workers, progress))


class Reproduction:
    command = "reproduce"

    def __init__(self, name: str, cohort: Cohort, study: Study) -> None:
        if study.follows_paper:
            raise InputError("`reproduce` runs both protocols. Leave out the protocol setting.")
        self.name, self.paper, self.cohort, self.study = name, find_paper(name), cohort, study
        self.labels = dict.fromkeys(label for models in self.paper.experiments.values() for label in models)
        study.require_settings_used(self.paper.recipe(study, label).name for label in self.labels)
        study.refuse(self.command, "added_value", "subgroups", "thresholds")
        self.examples = build_examples(cohort, study.rules)
        refuse_hindsight(cohort, self.examples, study)
        study.recipe(name).check(self.examples.question)
        self.skipped: dict[str, str] = {}
        self.fingerprint = fingerprint(self.command, cohort, study, name)

    def run(self, runner: Runner) -> Results:
        study = self.study
        main = replace(compare(DEFAULT_PROTOCOL.name, self.examples, self._recipes(), study), with_importance=True)
        protocols, search = [], None
        with self._skipping(AS_PUBLISHED.name):
            examples = build_examples(self.cohort, study.rules.model_copy(update={"protocol": AS_PUBLISHED.name}))
            recipes = tuple(recipe for recipe in main.recipes if not recipe.candidates or recipe.label == self.name)
            if self.paper.grid:
                examples, recipes, search = self._search_grid(examples, recipes, runner)
            able, _ = runnable(recipes, examples.question)
            protocols.append(compare(AS_PUBLISHED.name, examples, able, study))
        scores = self._other_scores()
        if self.examples.question.endpoint:
            headline = next(iter(self.paper.experiments.values()))
            few = replace(main, recipes=tuple(recipe for recipe in main.recipes if recipe.label in headline))
            protocols.append(midway(self.cohort, few, study))

        fit_results = runner.run([main, *protocols, *scores.values()])
        held_out = main.held_out(fit_results)
        content = report_content(self.cohort, study, held_out, main, protocols, fit_results, runner)
        tuning = [table for table in (content.tuning, search) if table is not None]
        as_published = [each for each in protocols if each.name == AS_PUBLISHED.name]
        content = replace(
            content,
            other_scores={
                label: replace(lightly(each, fit_results, study), trajectories=describe(each.examples)["trajectories"])
                for label, each in scores.items()
            },
            tuning=pd.concat(tuning, ignore_index=True) if tuning else None,
            skipped=self.skipped,
            paper=self._published(held_out, [main, *as_published], fit_results),
        )
        return Results(self.command, self.fingerprint, study, held_out, content, self.cohort)

    def _recipes(self) -> tuple[Recipe, ...]:
        recipes = (self.paper.recipe(self.study, label) for label in self.labels)
        able, skipped = runnable(recipes, self.examples.question)
        skipped |= {label: reason for label, (needed, reason) in self.paper.needs.items() if needed in skipped}
        self.skipped |= skipped
        return tuple(recipe for recipe in able if recipe.label not in skipped)

    def _search_grid(
        self, examples: Examples, recipes: tuple[Recipe, ...], runner: Runner
    ) -> tuple[Examples, tuple[Recipe, ...], pd.DataFrame]:
        """Choose among the paper's settings on people who are set aside, and so take no further part."""
        set_aside = examples.assign_folds(_GRID_FOLDS, self.study.seed) < round(self.paper.grid_share * _GRID_FOLDS)
        aside, plain = examples.take(set_aside), replace(recipes[0], candidates=())
        candidates = tuple(plain.with_settings(each, label=f"candidate-{n}") for n, each in enumerate(self.paper.grid))
        folds = make_folds(aside, folds=INNER_FOLDS, repeats=1, seed=self.study.seed)
        search = Comparison("grid", aside, candidates, folds, self.study.seed)
        # Every shard needs the winner before it can go on.
        fit_results = replace(runner, shard=Shard()).run([search], "Searching the grid")
        errors = np.array(
            [[forecast_error(each[0], aside) for each in search.held_out(fit_results).forecasts.values()]]
        )
        best = self.paper.grid[int(errors.argmin())]
        tuned = (e.with_settings(best) if find_variant(e.name).family == self.name else e for e in recipes)
        reasons = pd.Series(_SET_ASIDE, aside.landmarks.participants)
        rest = examples.take(~set_aside, left_out=pd.concat([examples.left_out, reasons]))
        return rest, tuple(tuned), tuning_rows(AS_PUBLISHED.name, self.name, self.paper.grid, errors)

    def _other_scores(self) -> dict[str, Comparison]:
        comparisons, study = {}, self.study
        for label, score in self.paper.other_scores.items():
            with self._skipping(f"{self.name}-{label}"):
                trajectory = study.trajectory.model_copy(update={"score": score})
                examples = build_examples(self.cohort, study.rules.model_copy(update={"trajectory": trajectory}))
                recipes = [study.recipe(self.name), study.recipe("carry-forward")]
                comparisons[label] = compare(label, examples, recipes, study)
        return comparisons

    def _published(
        self, held_out: HeldOut, protocols: Sequence[Comparison], fit_results: Mapping[str, FitResult]
    ) -> Published:
        paper = self.paper
        figures = pd.DataFrame(paper.published).astype({"sd": float, "horizon": float}).assign(protocol="published")
        spreads = [summarise_folds(each, fit_results).assign(protocol=each.name) for each in protocols]
        with_sd = figures[figures["metric"].isin(figures.dropna(subset="sd")["metric"])]
        is_adni = self.cohort.layout.upper().startswith(("ADNI", "TADPOLE")) and not self.cohort.synthetic
        return Published(
            paper.name,
            paper.title,
            paper.citation,
            figures.drop(columns="sd").assign(low=np.nan, high=np.nan),
            is_adni,
            paper.experiments,
            over_folds=pd.concat([*spreads, with_sd.rename(columns={"value": "mean"})], ignore_index=True),
            authors_start=self._among_themselves(held_out, paper.authors_start),
            set_aside=int(protocols[-1].examples.left_out.eq(_SET_ASIDE).sum()),
        )

    def _among_themselves(self, held_out: HeldOut, models: Sequence[str]) -> Assessment | None:
        forecasts = {model: held_out.forecasts[model] for model in models if model in held_out.forecasts}
        if not forecasts:
            return None
        own = replace(held_out, forecasts=forecasts)
        return assess(own, seed=self.study.seed, resamples=self.study.resamples, full=False)

    @contextmanager
    def _skipping(self, experiment: str) -> Iterator[None]:
        try:
            yield
        except InputError as reason:
            self.skipped[experiment] = str(reason)
