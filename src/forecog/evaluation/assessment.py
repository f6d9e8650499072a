"""Every number in a report."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields

import pandas as pd

from forecog.evaluation.cohorts import Cohorts
from forecog.evaluation.definitions import Metric
from forecog.tasks import Observation, Question, SampleSize


@dataclass(frozen=True, eq=False)
class Assessment:
    """Aggregates only: no participant's ID, and no value that is one person's.

    In every table, `low` and `high` bound a 95% interval from resampling people, times are in years, and `people`
    counts distinct people. A NaN count, mean or share rests on too few of them, or would reveal one that does. A table
    that does not apply to the task is empty, as are all after `verdicts` in a light assessment.
    """

    question: Question
    models: tuple[str, ...]
    """The one of chief interest first."""
    people: int
    landmarks: int
    repeats: int
    resamples: int
    main_horizon: float | None
    """The horizon of the risk metrics that need one. None if no risk is asked for or no horizon can be estimated."""
    estimator: str
    """What estimated the observed risks, as a noun phrase. Blank if no risk is asked for."""
    method: str
    """The same in a few sentences, with what it assumes."""
    definitions: Mapping[str, Metric]
    """Each metric that the tables name, in the order in which to show them."""
    targets: pd.DataFrame
    """A row for each thing forecast: `target` (`risk`, `classes`, `stages` or a score's name), `kind` (the same, or
    `score`), `label`, `metric` (the one that verdicts rest on), `comparator` (blank if none was run), `people`."""
    horizons: pd.DataFrame
    """`target`, `horizon`, `people` (still followed then), `events` (about how many by then; risk only),
    `estimable`, and the `reason` where it is not. No other table has a figure for a horizon that is not estimable."""
    metrics: pd.DataFrame
    """`model`, `metric`, `value`, `low`, `high`, `subgroup`, `horizon`. A model's one headline row for a metric has a
    blank subgroup and a NaN horizon. Other rows have a horizon, or a subgroup such as `class=late MCI` or `sex=F`."""
    differences: pd.DataFrame
    """Paired differences in headline metrics: `kind`, `target`, `model`, `reference`, `metric`, `difference` (model
    minus reference), `low`, `high`, `p_value`, and `p_adjusted`, which allows for refitting and for the number of
    comparisons. The kinds, by their reference: `chance`; `comparator`, the target's simplest; `ablation` and `rival`,
    the first model, for its own variants and for the other models."""
    verdicts: pd.DataFrame
    """A row for each model and target, the first model's first: `model`, `target`, `comparator`, `beats_chance`,
    `verdict` and its `text`. The verdict is `better`, `worse` or `unclear` against the comparator, `informative` where
    there is none to face, `chance` for a model not shown to beat chance, or `too few` people to tell."""

    audits: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Flagged rows first. `audit` (`context`: phase, site, field strength or missing values alone; `input`: one input
    alone; `leakage`: a gap or value that only cases have), `target`, `subject` (a measure's name, `missing_values`,
    or blank), `label`, `metric`, `value`, `low`, `high`, `chance` (the metric's value by chance), `flagged` and
    `finding` (sentences). A `context` row for classes also has its `accuracy`, and the `majority` class's share."""
    observation: Observation = Observation.EXACT
    """How events were dated."""
    absent_inputs: tuple[str, ...] = ()
    """The question's inputs that no landmark has."""
    sample_size: SampleSize | None = None
    """The people and events that there are, and that the inputs call for. None if no risk is asked for."""
    subgroup_sizes: pd.DataFrame = field(default_factory=pd.DataFrame)
    """`variable`, `label`, `group`, `people` (by their first landmark) and `landmarks`. Each variable's rows add up."""
    flow: pd.DataFrame = field(default_factory=pd.DataFrame)
    """`step`, `label`, `people`, in order: one `cohort`, each `left out`, one `included`, then each `outcome`."""
    characteristics: pd.DataFrame = field(default_factory=pd.DataFrame)
    """People at their first landmark, by `group` (`all`, then each class or outcome): `variable`, `label`,
    `modality`, `unit`, `level`, `group`, `people`, `mean`, `sd`, `share`, `p_value` (between groups), `missing`. A
    number has a mean and an sd, and a category a share for each level. The variable `people` has the groups' sizes."""
    missingness: pd.DataFrame = field(default_factory=pd.DataFrame)
    """`variable`, `label`, `modality`, `group` (as above), `missing` (people), `share`, `p_value`."""
    outcomes: pd.DataFrame = field(default_factory=pd.DataFrame)
    """How follow-up ended, by `group` (class, else diagnosis at the first landmark): `group`, `outcome`, `people`."""
    event_times: pd.DataFrame = field(default_factory=pd.DataFrame)
    """When the endpoint came: `group` (as in `outcomes`), `from_years`, `to_years`, `people`. Bins differ in width."""
    groups_over_time: pd.DataFrame = field(default_factory=pd.DataFrame)
    """`horizon` from the first landmark, `diagnosis`, `people`."""
    trajectories: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Observed scores: `score`, `group` (as in `outcomes`), `horizon`, `mean`, `sd`, `people`."""
    subgroups: pd.DataFrame = field(default_factory=pd.DataFrame)
    """`target`, `variable` (a column), its `label`, `group`, `subgroup` (its name in `metrics`), `people`, and
    `withheld`: blank, or why it has no results."""
    subgroup_tests: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The first model's risks in each `subgroup`, beside the mean of the same variable's `others`: `metric`, `value`,
    `low`, `high`, `p_value`, `p_adjusted` (for every test in the table), and whether the figure is `flagged`."""
    cohorts: Cohorts | None = None
    """The results in each group that was held out whole, and their meta-analysis."""
    thresholds: pd.DataFrame = field(default_factory=pd.DataFrame)
    """`model`, `horizon`, `threshold`, then `share_above`, `sensitivity`, `specificity`, `ppv`, `npv`, and the
    `share_between` this threshold and the next that is shown. Each has an interval, from `_low` to `_high`."""
    curves: pd.DataFrame = field(default_factory=pd.DataFrame)
    """From first landmarks, the first model's `predicted` and the `observed` risk: `model`, `grouping` (`everyone`,
    `risk` for thirds of forecast risk, `stage` for class or diagnosis), `group`, `outcome` (`endpoint`, or `competing`
    for everyone), `years`, `predicted`, `observed`, `low`, `high`, `people` (still followed)."""
    calibration: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Bins of forecast risk: `model`, `horizon`, `predicted`, `observed`, `low`, `high`, `people`."""
    decisions: pd.DataFrame = field(default_factory=pd.DataFrame)
    """`model`, `horizon`, `threshold`, `net_benefit`, and `act_on_all`, the net benefit of acting on everyone."""
    roc: pd.DataFrame = field(default_factory=pd.DataFrame)
    """`model`, `target`, `group` (a class, a stage, or `by 3 years`), `horizon` (risk only), `false_rate`,
    `sensitivity`, and the curve's `auc`."""
    confusion: pd.DataFrame = field(default_factory=pd.DataFrame)
    """`model`, `target`, `observed`, `predicted`, `count` (forecasts, a mean over repeats), `share` (of its row)."""
    agreement: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Bins of forecast score: `model`, `score`, `horizon` (NaN for all together), `predicted`, `observed` (means),
    `sd` (of the observed), `people`."""
    mean_scores: pd.DataFrame = field(default_factory=pd.DataFrame)
    """`model`, `score`, `group` (as in `outcomes`), `horizon`, `predicted`, `observed` (means), `people`."""
    coverage: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Of 90% intervals: `model`, `score`, `by` (`horizon`, `diagnosis` or `impairment`), `group`, `coverage`, `low`,
    `high`, `width`, `people`."""

    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table that has rows, by name."""
        parts = {part.name: getattr(self, part.name) for part in fields(self)}
        return {name: part for name, part in parts.items() if isinstance(part, pd.DataFrame) and len(part)}

    @property
    def headline(self) -> pd.DataFrame:
        """The rows of `metrics` that are about everyone and no one horizon."""
        return self.metrics[self.metrics["subgroup"].eq("") & self.metrics["horizon"].isna()]
