"""`forecog trial`."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from forecog.cli.console import show


@Parameter(name="*", group="The trial")
@dataclass(frozen=True, kw_only=True)
class DesignOptions:
    """The trial that is being planned.

    Parameters
    ----------
    visits
        The trial's visits in months, such as 6 12 18. By default half-yearly, or yearly in a trial of over 5 years.
    years
        The trial's length, in place of --visits. By default 3, or the nearest usual length that the cohort supports.
    cutoffs
        The lowest forecast risks at which to enrol, such as 0.1 0.2. By default, round ones that span the cohort.
    where
        Who may be screened, by facts known at the screening visit: "diagnosis == MCI and age >= 60".
    hazard_ratio
        The effect on the endpoint to detect. 0.75 by default.
    score
        The score or MRI measure to slow. By default cdr_sb, or else the run's first score.
    slowing
        The share of the score's decline that treatment prevents. Any gain from practice is left alone. 0.25 by default.
    analysis
        How the score will be analysed. mmrm by default.
    allocation
        The number of people treated for each control. 1 by default.
    dropout
        The share who leave each year, apart from deaths. 0.05 by default.
    power
        The chance of detecting the effect. 0.8 by default.
    alpha
        The two-sided significance level. 0.05 by default.
    size
        Also give the power and the smallest detectable effect of this many people, in both arms together.
    screening_cost
        The cost of screening one person, in any currency. With --yearly-cost, it lets a cut-off be recommended.
    yearly_cost
        The cost of one randomised person for one year.
    resamples
        The number of bootstrap resamples behind the intervals. 1,000 by default.
    seed
        The seed of the resamples. 0 by default.
    """

    visits: tuple[float, ...] | None = None
    years: float | None = None
    cutoffs: tuple[float, ...] | None = None
    where: str | None = None
    hazard_ratio: float | None = None
    score: str | None = None
    slowing: float | None = None
    analysis: Literal["mmrm", "ancova", "slopes"] | None = None
    allocation: float | None = None
    dropout: float | None = None
    power: float | None = None
    alpha: float | None = None
    size: int | None = None
    screening_cost: float | None = None
    yearly_cost: float | None = None
    resamples: int | None = None
    seed: int | None = None


_USUAL = DesignOptions()


def trial(
    run: Path,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    model: str | None = None,
    overwrite: bool = False,
    design: DesignOptions = _USUAL,
) -> None:
    """Plan a trial from a run's held-out forecasts: whom to enrol, how many, and at what cost.

    Parameters
    ----------
    run
        A folder from `forecog evaluate`, `validate` or `reproduce`.
    output
        The folder for the report and its tables. By default, the folder trial inside the run's.
    model
        The model whose forecasts screen people. By default the run's first.
    overwrite
        Replace another plan in that folder.
    """
    from forecog.study import plan_trial

    plan = plan_trial(run, model=model, **asdict(design))
    report = plan.write(output or run / "trial", overwrite=overwrite)
    show(f"{plan}\n\nThe report is {report}")
