"""Planning a trial from a run's held-out forecasts."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from forecog import files
from forecog.errors import InputError
from forecog.evaluation import SMALLEST_GROUP, HeldOut, subgroups
from forecog.report.trial import TRIAL_FILES, TRIAL_PAGE, TrialContent, render_trial, summarise_trial
from forecog.study.results import Results
from forecog.study.run import Run, open_run
from forecog.tasks import Examples
from forecog.trial import Candidates, Groups, TrialDesign, make_plan
from forecog.trial.design import ends_before_next_score
from forecog.workers import one_blas_thread


@dataclass(frozen=True, eq=False, repr=False)
class TrialPlan:
    """The sizes of a trial, as `plan_trial` gives them. It holds no participant's data."""

    content: TrialContent

    @property
    def table(self) -> pd.DataFrame:
        """The sizes and costs, with one row for each cut-off of risk. The cut-off 0 enrols everyone.

        Intervals are in the columns whose names end in `_low` and `_high`.
        """
        return self.content.plan.table

    @property
    def control_arm(self) -> pd.DataFrame:
        """The mean change, its spread and the event rate that the sizes assume, for each cut-off and month."""
        return self.content.plan.control_arm

    @property
    def screened_out(self) -> pd.DataFrame:
        """The share of each group, by sex, age and so on, that each cut-off screens out."""
        return self.content.plan.screened_out

    def write(self, folder: files.PathLike, *, overwrite: bool = False) -> Path:
        """Write the report, its figures and its tables.

        Parameters
        ----------
        folder
            The folder to write to. It is made if need be.
        overwrite
            Whether to replace a different plan there.

        Returns
        -------
        pathlib.Path
            The report, `trial.html`.
        """
        files.replace_set(folder, self._files, TRIAL_FILES, overwrite=overwrite, what="another plan")
        return Path(folder, TRIAL_PAGE)

    @cached_property
    def _files(self) -> dict[str, bytes]:
        return render_trial(self.content)

    def __repr__(self) -> str:
        return summarise_trial(self.content)


def plan_trial(run: Run | Results | files.PathLike, *, model: str | None = None, **design: Any) -> TrialPlan:
    """Work out how many people a trial needs, with and without enrolling by forecast risk.

    The trial's control arm is estimated from the run's people, who are screened by their held-out forecasts.

    Parameters
    ----------
    run
        A run folder, a `Run`, or what `cross_validate` or `validate` returned.
    model
        The label of the model whose forecasts screen people. The default is the run's first model.
    **design
        The options of `forecog trial`, with underscores for hyphens. The usual ones are:

        - `visits`: the trial's visits, in months after randomisation;
        - `cutoffs`: the lowest forecast risks at which to enrol;
        - `hazard_ratio`: the effect on the endpoint to detect, 0.75 by default;
        - `score` and `slowing`: the score to follow, and the share of its decline that treatment prevents;
        - `power`, `alpha` and `dropout`: 0.8, 0.05 (two-sided) and 0.05 a year by default.

    Returns
    -------
    TrialPlan
        The sizes and costs at each cut-off. Printing it gives the main ones, and its `write` makes the report.

    Examples
    --------
    >>> plan = forecog.plan_trial("run", visits=[6, 12, 18], dropout=0.15, cutoffs=[0.1, 0.2])
    >>> plan.table
    """
    chosen = TrialDesign.parse({name: value for name, value in design.items() if value is not None})
    run = run if isinstance(run, Run | Results) else open_run(run)
    examples, model = run.held_out.examples, _chosen_model(run.held_out, model)
    # The mean over repeats would be a blend, and better than the one model that a trial would screen with.
    forecast = run.held_out.forecasts[model][0]
    with one_blas_thread:
        people = Candidates.of(examples, forecast, chosen, run.repeated_measures if chosen.score else None)
        plan = make_plan(people, chosen, _groups(examples, people), smallest_group=SMALLEST_GROUP)
    content = TrialContent(
        plan=plan,
        design=chosen,
        model=model,
        question=examples.question,
        months=tuple((12 * people.visits).round(6).tolist()),
        why_this_length=people.why_this_length,
        interpolated=ends_before_next_score(people.changes, people.years),
        endpoint=people.endpoint,
        onset_words=examples.observation.words,
        dated_at_visit=examples.observation == "visit",
        counts_deaths=bool(people.observed.died.any()),
        score=people.changes.score if people.changes else None,
        adjusted_for=people.adjusted_for,
        has_risk=people.risk is not None,
        unseen=model not in run.unverified,
        run_warnings=run.warnings,
        protocol=examples.rules.protocol,
        synthetic=examples.synthetic,
    )
    return TrialPlan(content)


def _groups(examples: Examples, people: Candidates) -> Groups:
    return {
        (subgroups.variable_label(variable), group): mask[people.landmarks]
        for variable in subgroups.VARIABLES
        if variable != "phase"
        for group, mask in subgroups.split(examples, variable).items()
        if not mask[people.landmarks].all()
    }


def _chosen_model(held_out: HeldOut, name: str | None) -> str:
    if name is not None and name not in held_out.forecasts:
        raise InputError(f'The run has no model "{name}". Choose from {", ".join(held_out.forecasts)}.')
    return name or next(iter(held_out.forecasts))
