"""A study's results, in memory and as the files of a run folder."""

from __future__ import annotations

import platform
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from forecog import __version__, files
from forecog.cohort import Cohort
from forecog.evaluation import COHORT_COLUMNS, SMALLEST_GROUP, HeldOut
from forecog.files import Contents
from forecog.report import Content, findings, plot_figure, render, warnings_of
from forecog.study.private import REPEATED_MEASURES, predictions, private_files
from forecog.study.settings import Study
from forecog.tasks import DEFAULT_PROTOCOL
from forecog.trial import repeated_measures
from forecog.workers import by_columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure

METRIC_COLUMNS = ["model", "metric", "value", "low", "high", "protocol", "subgroup", "horizon"]
_LEADING = r"c_index|brier|accuracy|auc|mauc|.+_mae"
_LIBRARIES = ("numpy", "pandas", "scikit-learn", "jax")


def fingerprint(command: str, cohort: Cohort, study: Study, *others: str) -> str:
    """Changes with anything that could change a result: the cohort as read, the settings, or forecog's version."""
    columns = by_columns(_digest, (column for _, column in cohort.visits.items()), len(cohort.visits))
    table = [columns, repr(dict(cohort.measures)), cohort.layout, cohort.synthetic, cohort.empty_participants]
    return files.fingerprint([__version__, command, table, study.toml(), *others])


def _digest(column: pd.Series) -> str:
    values = column if column.dtype.kind in "fM" else pd.util.hash_pandas_object(column, index=False)
    return files.bytes_digest(values.to_numpy().tobytes())


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """The outcome of `cross_validate`, `validate` or `reproduce`.

    Printing it gives the findings and the main metrics, and a notebook shows the whole report. `write_report` saves it.
    """

    command: str
    fingerprint: str
    study: Study
    held_out: HeldOut
    content: Content
    cohort: Cohort

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """Every metric of every model, with its 95% interval in `low` and `high`.

        The main figures are in the rows whose `protocol`, `subgroup` and `horizon` are blank.
        """
        content, protocol = self.content, self.content.rules.protocol
        parts = [content.assessment.metrics.assign(protocol=None if protocol == DEFAULT_PROTOCOL.name else protocol)]
        parts += [each.metrics.assign(protocol=name) for name, each in content.other_protocols.items()]
        for score, each in content.other_scores.items():
            parts.append(each.metrics.assign(model=each.metrics["model"] + f"-{score}"))
        parts += [content.paper.published] if content.paper else []
        table = pd.concat([part.reindex(columns=METRIC_COLUMNS) for part in parts], ignore_index=True)
        table = table.astype({"protocol": "str", "subgroup": "str", "horizon": float}).replace("", None).round(6)
        if content.synthetic:
            table["data"] = np.where(table["protocol"].eq("published"), "ADNI", "synthetic")
        return table

    @property
    def cohorts(self) -> pd.DataFrame:
        """With `leave_out`, each group's figures, their `pooled` mean, and the range to expect in a `new cohort`."""
        cohorts = self.content.assessment.cohorts
        return cohorts.figures if cohorts else pd.DataFrame(columns=COHORT_COLUMNS)

    @property
    def subgroups(self) -> pd.DataFrame:
        """The first model's risks in each subgroup, tested against the other groups. `flagged` marks a clear fault."""
        return self.content.assessment.subgroup_tests

    @property
    def thresholds(self) -> pd.DataFrame:
        """The share of people above each threshold of risk, with its sensitivity, specificity and predictive values."""
        return self.content.assessment.thresholds

    @property
    def predictions(self) -> pd.DataFrame:
        """Each person's held-out forecasts, beside the outcomes in the columns that begin `observed_`.

        It holds participants' data, so do not share it.
        """
        return predictions(self.held_out)

    def predictions_at(self, horizons: Sequence[float]) -> pd.DataFrame:
        """Give each person's held-out forecasts, and what was observed, at horizons of your choice.

        Parameters
        ----------
        horizons
            The times, in years from the visit that each forecast starts from.

        Returns
        -------
        pandas.DataFrame
            One row for each model, starting visit and horizon. It holds participants' data, so do not share it.
        """
        return predictions(self.held_out, horizons)

    @property
    def findings(self) -> list[str]:
        """The sentences that open the report, on whether the model beats its comparator and is calibrated."""
        return findings(self.content)

    @property
    def warnings(self) -> list[str]:
        """The findings that anything built on these forecasts should pass on."""
        return warnings_of(self.content)

    @property
    def unverified(self) -> list[str]:
        """The models that may have learned from the people whom they forecast here."""
        external = self.content.external
        frozen = [next(iter(self.held_out.forecasts))] if external and not external.overlap_checked else []
        return [*frozen, *self.content.imported]

    @property
    def repeated_measures(self) -> pd.DataFrame:
        """Every number that a trial could follow, at every visit. Not safe to share."""
        return repeated_measures(self.cohort)

    def figure(self, name: str) -> Figure:
        """Draw one of the report's figures with matplotlib, to restyle it or save it in another format.

        Parameters
        ----------
        name
            The name of the figure's file in a run's `figures/` folder, without `.svg`, such as `"calibration"`. The
            error for an unknown name lists them all.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure.

        Examples
        --------
        >>> results.figure("calibration").savefig("calibration.pdf")
        """
        return plot_figure(self.content, name)

    @cached_property
    def report(self) -> dict[str, bytes]:
        """The report's page, figures and tables, as bytes by their paths in a run folder."""
        return render(self.content)

    def files(self) -> dict[str, Contents]:
        """Lay out the run folder that `write_report` writes.

        Returns
        -------
        dict
            Each file's contents by its path, in the order to write them. The report, which readers look for, is last.
        """
        tables = {"study.toml": self.study.toml().encode(), "metrics.csv": files.csv_bytes(self.metrics)}
        figures = {name: content for name, content in self.report.items() if name != "report.html"}
        private = private_files(self.held_out) | {REPEATED_MEASURES: self.repeated_measures.to_parquet()}
        return private | figures | tables | self.report

    def provenance(self) -> dict[str, Any]:
        """Describe how the results were made.

        Returns
        -------
        dict
            What `provenance.json` records: the command, the counts, the findings and the libraries' versions.
        """
        examples = self.held_out.examples
        return {
            "command": self.command,
            "task": examples.question.task,
            "layout": examples.layout,
            "synthetic": examples.synthetic,
            "participants": examples.people,
            "landmarks": len(examples),
            "account": self.cohort.account.as_json(withheld_below=SMALLEST_GROUP),
            "validation": self._validation(),
            "findings": self.findings,
            "warnings": self.warnings,
            "unverified": self.unverified,
            "skipped": dict(self.content.skipped),
            "versions": {"forecog": __version__, "python": platform.python_version()}
            | {name: version(name) for name in _LIBRARIES},
        }

    def _validation(self) -> dict[str, Any] | None:
        """What `pool` must know of a validation, besides its metrics."""
        if not (external := self.content.external):
            return None
        assessment = self.content.assessment
        return {
            "model_digest": external.model_digest,
            "synthetic_model": external.card.synthetic,
            "main_horizon": assessment.main_horizon,
            "asked_horizons": sorted(set(self.study.horizons)),
            "where": self.content.rules.where or "",
            "protocol": self.content.rules.protocol,
            "endpoint": self.content.endpoint.label,
            "metrics": {name: assessment.definitions[name].label for name in assessment.targets["metric"]},
        }

    def __repr__(self) -> str:
        return "\n".join([*self.findings, "", headline(self.metrics).to_string()])

    def _repr_html_(self) -> str:
        page = escape(self.report["report.html"].decode())
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:40em;border:0" title="Report"></iframe>'


def leading_rows(metrics: pd.DataFrame) -> pd.DataFrame:
    """The few figures that sum up each model: the headline rows of the first protocol's leading metrics."""
    protocol, subgroup = (
        metrics.reindex(columns=[name])[name].astype("str").fillna("") for name in ("protocol", "subgroup")
    )
    overall = protocol.isin(protocol[:1]) & subgroup.eq("") & metrics["horizon"].isna()
    return metrics[overall & metrics["metric"].str.fullmatch(_LEADING)]


def headline(metrics: pd.DataFrame) -> pd.DataFrame:
    """Models by their leading metrics, as text."""
    rows = leading_rows(metrics)
    table = rows.assign(text=rows["value"].map("{:.3f}".format)).pivot(index="model", columns="metric", values="text")
    return table.loc[rows["model"].unique(), rows["metric"].unique()].fillna("").rename_axis(index=None, columns=None)
