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
from forecog.trial import Candidates, TrialDesign, make_plan


@dataclass(frozen=True, eq=False, repr=False)
class TrialPlan:
    """What `plan_trial` returns. It holds aggregates only."""

    content: TrialContent

    @property
    def table(self) -> pd.DataFrame:
        """A row a risk cut-off, from 0 for everyone. Intervals are in the columns that end `_low` and `_high`."""
        return self.content.plan.table

    @property
    def screened_out(self) -> pd.DataFrame:
        """The share of each group, by sex, age and so on, that each cut-off screens out."""
        return self.content.plan.screened_out

    def write(self, folder: files.PathLike, *, overwrite: bool = False) -> Path:
        """Write the report, its figures and its tables, and return the report's path."""
        contents = {Path(folder, name): content for name, content in self._files.items()}
        earlier = [path for name in TRIAL_FILES if (path := Path(folder, name)).is_file()]
        if not overwrite and any(path.read_bytes() != contents.get(path) for path in earlier):
            raise InputError(
                f"{folder} already holds another plan. Choose another folder with -o, or pass --overwrite."
            )
        with files.locked(folder):
            files.remove(*earlier)
            for path, content in contents.items():
                files.write_bytes(path, content)
        return Path(folder, TRIAL_PAGE)

    @cached_property
    def _files(self) -> dict[str, bytes]:
        return render_trial(self.content)

    def __repr__(self) -> str:
        return summarise_trial(self.content)


def plan_trial(run: Run | Results | files.PathLike, *, model: str | None = None, **design: Any) -> TrialPlan:
    """Size a trial at several risk cut-offs, from a run's folder or from what `cross_validate` or `validate` returns.

    `model` is by default the run's first. `design` takes the options of `forecog trial`, with underscores.

    >>> plan_trial("run", years=3, hazard_ratio=0.7, cutoffs=[0.1, 0.2]).table
    """
    chosen = TrialDesign.parse({name: value for name, value in design.items() if value is not None})
    held_out = (run if isinstance(run, Run | Results) else open_run(run)).held_out
    examples, model = held_out.examples, _chosen_model(held_out, model)
    # The mean over repeats would be a blend, and better than the one model that a trial would screen with.
    people = Candidates.of(examples, held_out.forecasts[model][0], chosen, follow_up=held_out.follow_up)
    groups = {
        (subgroups.variable_label(variable), group): mask[people.landmarks]
        for variable in subgroups.VARIABLES
        if variable != "phase"
        for group, mask in subgroups.split(examples, variable)
        if not mask[people.landmarks].all()
    }
    plan = make_plan(people, chosen, groups, smallest_group=SMALLEST_GROUP)
    return TrialPlan(
        TrialContent(
            plan=plan,
            design=chosen,
            model=model,
            question=examples.question,
            years=people.years,
            score=people.score,
            adjusted_for=people.adjusted_for,
            has_risk=held_out.forecasts[model][0].risk is not None,
            protocol=examples.rules.protocol,
            synthetic=examples.synthetic,
        )
    )


def _chosen_model(held_out: HeldOut, name: str | None) -> str:
    if name is not None and name not in held_out.forecasts:
        raise InputError(f'The run has no model "{name}". Choose from {", ".join(held_out.forecasts)}.')
    return name or next(iter(held_out.forecasts))
