"""A meta-analysis of one model's validations, from files that hold no participant's row."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from forecog import files
from forecog.errors import InputError
from forecog.evaluation import CALIBRATION_METRICS, METRICS, SCORE_METRICS, Cohorts, Metric
from forecog.evaluation.cohorts import distinct_name, meta_analyse
from forecog.evaluation.comparisons import NO_INFORMATION
from forecog.report import POOLED_FILES, PooledContent, findings, plot_figure, render
from forecog.report.wording import listed, when
from forecog.study.private import FORMAT
from forecog.study.run import PROVENANCE, Run, open_run

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Pooled:
    """The meta-analysis that `pool` gives. It holds no participant's data."""

    content: PooledContent

    @property
    def cohorts(self) -> pd.DataFrame:
        """Each cohort's figures, their `pooled` mean, and the range to expect in a `new cohort`."""
        return self.content.cohorts.figures

    @property
    def heterogeneity(self) -> pd.DataFrame:
        """How much each metric differs between the cohorts, as `tau`, `i_squared` and Cochran's `p_value`."""
        return self.content.cohorts.heterogeneity

    @property
    def findings(self) -> list[str]:
        """What the report opens with, as lines of plain text."""
        return findings(self.content)

    def figure(self, name: str = "cohorts") -> Figure:
        """Draw the forest plot with matplotlib, to restyle it or save it in another format.

        Parameters
        ----------
        name
            The name of the figure's file, without `.svg`.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure.
        """
        return plot_figure(self.content, name)

    def write(self, folder: files.PathLike, *, overwrite: bool = False) -> Path:
        """Write the report, its figure and its tables.

        Parameters
        ----------
        folder
            Where to write. It is made if need be, and must not be the folder of a run.
        overwrite
            Whether to replace the results of another pooling there.

        Returns
        -------
        pathlib.Path
            The path of the report.
        """
        if Path(folder, PROVENANCE).exists():
            raise InputError(f"{folder} holds a run, whose report would be lost. Choose another folder.")
        files.replace_set(folder, self._files, POOLED_FILES, overwrite=overwrite, what="other results")
        return Path(folder, "report.html")

    @cached_property
    def _files(self) -> dict[str, bytes]:
        return render(self.content)

    def __repr__(self) -> str:
        synthetic = ["SYNTHETIC data: these figures are no evidence of accuracy."] if self.content.synthetic else []
        return "\n".join([*synthetic, *self.findings])


def pool(runs: Iterable[Run | files.PathLike], *, horizon: float | None = None, title: str = "") -> Pooled:
    """Combine validations of one model in several cohorts, by random-effects meta-analysis.

    Only each run's `provenance.json` and `metrics.csv` are read, so no hospital has to share its `private/` folder.

    Parameters
    ----------
    runs
        Two or more folders that `validate` wrote. Each cohort is named after its folder.
    horizon
        The years by which to pool observed/expected and the calibration slope. Every run must have results for it.
        By default it is their main horizon. If that differs only because some cohorts were followed for longer, it is
        the shared horizon that is nearest to the shortest of them.
    title
        The title of the report.

    Returns
    -------
    Pooled
        The figures, the findings and the report.

    Raises
    ------
    InputError
        If the runs are not validations of the same model, in different cohorts, at the same horizon.

    Examples
    --------
    >>> forecog.pool(["lyon", "leeds", "lund"]).write("pooled")
    """
    named = _by_name([runs] if isinstance(runs, str | os.PathLike | Run) else runs)
    validations = {name: _Validation.read(run) for name, run in named.items()}
    _require_one_model_in_distinct_cohorts(list(validations.values()))
    horizon = _shared_horizon(list(validations.values()), horizon)

    first = next(iter(validations.values()))
    definitions = {name: metric for each in validations.values() for name, metric in each.definitions.items()}
    shared_models = [model for model in first.models if all(model in each.models for each in validations.values())]
    figures = pd.concat(each.figures(horizon).assign(cohort=name) for name, each in validations.items())
    wanted = pd.MultiIndex.from_product([shared_models, definitions, validations], names=["model", "metric", "cohort"])
    figures = figures.set_index(wanted.names).reindex(wanted).reset_index()
    figures = figures[figures.groupby(["model", "metric"])["value"].transform("count") > 0]

    warnings: dict[str, list[str]] = {}
    for name, each in validations.items():
        for warning in each.warnings:
            warnings.setdefault(warning, []).append(name)
    people = {name: each.people for name, each in validations.items()}
    content = PooledContent(
        cohorts=Cohorts(*meta_analyse(figures, definitions), people, horizon, "cohort"),
        model=first.models[0],
        definitions=definitions,
        endpoint=first.endpoint,
        synthetic=any(each.synthetic for each in validations.values()),
        synthetic_model=first.synthetic_model,
        protocol=first.protocol,
        conditions={name: each.where for name, each in validations.items()},
        warnings=warnings,
        title=title,
    )
    return Pooled(content)


@dataclass(frozen=True, eq=False)
class _Validation:
    """What pooling needs of one run."""

    folder: Path
    metrics: pd.DataFrame
    """The rows of `metrics.csv` that are about everyone."""
    definitions: Mapping[str, Metric]
    """Of the metrics to pool."""
    model_digest: str
    main_horizon: float | None
    asked_horizons: tuple[float, ...]
    """Empty where the usual ones were used."""
    people: int
    endpoint: str
    where: str
    protocol: str
    synthetic: bool
    synthetic_model: bool
    warnings: list[str]

    @classmethod
    def read(cls, run: Run) -> _Validation:
        provenance = run.provenance
        if provenance.get("command") != "validate":
            raise InputError(
                f"{run.folder} was not made by `forecog validate`, so it tests no frozen model. Pool only "
                "validations. If you hold every cohort's rows, use `forecog evaluate --cohorts --leave-out cohort`."
            )
        if not (tested := provenance.get("validation")):
            raise InputError(f"{run.folder} does not record which model it tested. Validate again with this release.")
        with FORMAT.opening(run.folder):
            metrics = run.metrics[["model", "metric", "horizon", "value", "low", "high"]][
                run.metrics["subgroup"].isna()
            ]
            if metrics.empty or metrics.duplicated(["model", "metric", "horizon"]).any():
                raise ValueError("metrics.csv must give each figure once")
            return cls(
                folder=run.folder,
                metrics=metrics.astype({"low": float, "high": float}),
                definitions=_definitions(tested["metrics"]),
                model_digest=tested["model_digest"],
                main_horizon=tested["main_horizon"],
                asked_horizons=tuple(tested["asked_horizons"]),
                people=provenance["participants"],
                endpoint=tested["endpoint"],
                where=tested["where"],
                protocol=tested["protocol"],
                synthetic=provenance["synthetic"],
                synthetic_model=tested["synthetic_model"],
                warnings=run.warnings,
            )

    @property
    def models(self) -> list[str]:
        """The frozen model, and then the comparators that were fitted in this cohort."""
        frozen, *local = self.metrics["model"].unique()
        return [frozen, *(model for model in local if model != NO_INFORMATION)]

    @property
    def frozen_rows(self) -> pd.DataFrame:
        return self.metrics[self.metrics["model"] == self.models[0]]

    @property
    def horizons(self) -> set[float]:
        """Those by which the frozen model's calibration is known."""
        return set(self.frozen_rows.loc[self.frozen_rows["metric"] == "observed_expected", "horizon"].dropna())

    def figures(self, horizon: float | None) -> pd.DataFrame:
        """Calibration by the `horizon`, and every other metric over the whole follow-up."""
        by_horizon = self.metrics["metric"].isin(CALIBRATION_METRICS)
        years = self.metrics["horizon"]
        return self.metrics[(by_horizon & years.eq(horizon)) | (~by_horizon & years.isna())]


def _definitions(labels: Mapping[str, str]) -> dict[str, Metric]:
    """From the label of each outcome's main metric. That of a score is its mean absolute error."""
    definitions = {}
    for name, label in labels.items():
        definitions[name] = METRICS.get(name) or replace(SCORE_METRICS["mae"], label=label)
        if name == "c_index":
            definitions |= {each: METRICS[each] for each in CALIBRATION_METRICS}
    return definitions


def _by_name(runs: Iterable[Run | files.PathLike]) -> dict[str, Run]:
    """Each run by its folder's name, or by as much of its path as tells it from the others."""
    opened = [run if isinstance(run, Run) else open_run(run) for run in runs]
    if len(opened) < 2:
        raise InputError("Pooling needs two runs or more. Give the folder of each cohort's `forecog validate`.")
    paths = [run.folder.resolve() for run in opened]
    for depth in range(1, max(len(path.parts) for path in paths) + 1):
        names = [distinct_name(Path(*path.parts[-depth:]).as_posix(), "folder") for path in paths]
        if len(set(names)) == len(names):
            return dict(zip(names, opened, strict=True))
    repeated = next(run.folder for run, path in zip(opened, paths, strict=True) if paths.count(path) > 1)
    raise InputError(f"{repeated} is given twice. Give each cohort once.")


def _require_one_model_in_distinct_cohorts(validations: list[_Validation]) -> None:
    seen: dict[tuple, Path] = {}
    for each in validations:
        if each.model_digest != validations[0].model_digest:
            raise InputError(
                f"{validations[0].folder} and {each.folder} tested different models, so their results cannot be "
                "pooled. Validate the same model file in every cohort, before any `forecog update`."
            )
        results = each.people, each.frozen_rows["value"].iloc[0]
        if (twin := seen.setdefault(results, each.folder)) != each.folder:
            raise InputError(f"{twin} and {each.folder} have the same people and results. Give each cohort once.")


def _shared_horizon(validations: list[_Validation], asked: float | None) -> float | None:
    """A cohort with too few events for any horizon has no say, and adds only its other metrics."""
    calibrated = [each for each in validations if each.horizons]
    main = {round(each.main_horizon, 6) for each in calibrated if each.main_horizon}
    if asked is None and len(main) < 2:
        return next(iter(main), None)
    shared = sorted(set.intersection(*(each.horizons for each in calibrated))) if calibrated else []
    if asked is not None and round(asked, 6) in shared:
        return round(asked, 6)

    if asked is None and shared and len({each.asked_horizons for each in calibrated}) == 1:
        return min(shared, key=lambda years: abs(years - min(main)))

    if asked is None:
        horizons = listed(f"{when(each.main_horizon or 0)} in {each.folder}" for each in calibrated)
        problem = f"The runs were made for different horizons: {horizons}."
    else:
        problem = f"Not every run has risks by {when(asked)}."
    if shared:
        raise InputError(f"{problem} Pass --horizon {shared[-1]:g}, the longest that all of them have.")
    raise InputError(f"{problem} Run `forecog validate` again with the same --horizons in every cohort.")
