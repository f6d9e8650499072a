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
from forecog.study.predictions import predictions
from forecog.study.private import private_files
from forecog.study.run import REPEATED_MEASURES
from forecog.study.settings import Study
from forecog.trial import repeated_measures

if TYPE_CHECKING:
    from matplotlib.figure import Figure

METRIC_COLUMNS = ["model", "metric", "value", "low", "high", "protocol", "subgroup", "horizon"]
_LEADING = r"c_index|brier|accuracy|auc|mauc|.+_mae"
_LIBRARIES = ("numpy", "pandas", "scikit-learn", "jax")


def fingerprint(command: str, cohort: Cohort, study: Study, *others: str) -> str:
    """Changes with anything that could change a result: the cohort as read, the settings, or forecog's version."""
    rows = files.bytes_digest(pd.util.hash_pandas_object(cohort.visits, index=False).to_numpy().tobytes())
    table = [rows, repr(dict(cohort.measures)), cohort.layout, cohort.synthetic, cohort.empty_participants]
    return files.fingerprint([__version__, command, table, study.toml(), *others])


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """What `cross_validate`, `reproduce` and `validate` return. `write_report` puts it in a folder."""

    command: str
    fingerprint: str
    study: Study
    held_out: HeldOut
    content: Content
    cohort: Cohort

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """Every figure with its 95% interval. `protocol`, `subgroup` and `horizon` are blank on headline rows."""
        content, protocol = self.content, self.content.rules.protocol
        parts = [content.assessment.metrics.assign(protocol=None if protocol == "default" else protocol)]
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
        """At each horizon and threshold of risk: the share above it, sensitivity, specificity and predictive values."""
        return self.content.assessment.thresholds

    @property
    def predictions(self) -> pd.DataFrame:
        """Each person's held-out forecasts and outcomes. Unlike everything else here, this is not safe to share."""
        return predictions(self.held_out)

    def predictions_at(self, horizons: Sequence[float]) -> pd.DataFrame:
        """The `predictions` at any `horizons`, in years."""
        return predictions(self.held_out, horizons)

    @property
    def findings(self) -> list[str]:
        """What the report opens with: whether the model beats its comparator, is calibrated, and can be used."""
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
        """Any figure of the report, as a matplotlib figure to restyle or save.

        Parameters
        ----------
        name
            As in its file, `figures/NAME.svg`: "calibration", say. An unknown name's error lists them all.
        """
        return plot_figure(self.content, name)

    @cached_property
    def report(self) -> dict[str, bytes]:
        return render(self.content)

    def files(self) -> dict[str, Contents]:
        """A run folder's contents, in the order to write them: the report, which readers look for, comes last."""
        tables = {"study.toml": self.study.toml().encode(), "metrics.csv": files.csv_bytes(self.metrics)}
        figures = {name: content for name, content in self.report.items() if name != "report.html"}
        private = private_files(self.held_out) | {REPEATED_MEASURES: self.repeated_measures.to_parquet()}
        return private | figures | tables | self.report

    def provenance(self) -> dict[str, Any]:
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
