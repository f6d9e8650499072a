"""The options of the commands that fit models, and how they report a run."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from forecog.cli.console import progress_bars, show, tell

if TYPE_CHECKING:
    from forecog.study import Analysis, Study


@Parameter(name="*", group="The question and the model")
@dataclass(frozen=True, kw_only=True)
class StudyOptions:
    """What to forecast, for whom and from what.

    Parameters
    ----------
    where
        Who is included, by facts known at the visit that a forecast starts from: "age >= 65 and apoe4 > 0".
    baseline_only
        Learn from, and forecast from, each person's first visit alone.
    inputs
        The measures or modalities to forecast from.
    exclude
        Measures or modalities to leave out.
    endpoint
        The event whose risk is forecast. It is dementia by default. It can also be alzheimer, impairment, a yes/no
        column, or a condition such as "mmse < 24" or "change(cdr_sb) >= 1".
    confirmed
        Count the endpoint only if the next visit that can tell agrees.
    harmonise
        A column, such as site, whose batch effects ComBat removes from the imaging measures inside each fold.
    tune
        Values of a setting to choose among inside each fold, such as ktmnet.beta=10,20,200.
    set
        Any other settings, such as ktmnet.epochs=40 trajectory.months=0,24,48.
    config
        A TOML file of the same keys, such as a run's study.toml. Options override it.
    seed
        The same seed gives the same result. 0 by default.
    """

    where: str | None = None
    baseline_only: bool | None = None
    inputs: tuple[str, ...] | None = None
    exclude: tuple[str, ...] | None = None
    endpoint: str | None = None
    confirmed: bool | None = None
    harmonise: str | None = None
    tune: tuple[str, ...] | None = None
    set: tuple[str, ...] | None = None
    config: Path | None = None
    seed: int | None = None

    def study(self, **more: Any) -> Study:
        from forecog.learners import FAMILIES
        from forecog.study import Study, merge, parse_assignments, read_config

        options = asdict(self)
        config, assignments, tune = (options.pop(name) for name in ("config", "set", "tune"))
        assigned = merge(parse_assignments(assignments or ()))
        layers = read_config(config) if config else {}, assigned
        more["families_set"] = [family for family in FAMILIES if family in assigned]
        return Study.of(merge(*layers, {"tune": parse_assignments(tune or (), lists=True)}), **options, **more)


@Parameter(name="*", group="The run")
@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Where a run is written, and how many CPUs or which cluster it uses.

    Parameters
    ----------
    output
        The run folder. The same command resumes or reuses it.
    overwrite
        Replace results that came from another input or other settings.
    nprocs
        How many folds to fit at once. By default, one for each CPU.
    scheduler
        The address of a Dask scheduler to fit on.
    shard
        Fit only part I of N, as I/N, for a job array. The last shard to finish writes the results.
    """

    output: Annotated[Path, Parameter(alias="-o")]
    overwrite: bool = False
    nprocs: int | None = None
    scheduler: str | None = None
    shard: str | None = None

    def carry_out(self, analysis: Analysis) -> None:
        from forecog.study import OtherShardsPending, Runner, headline, run_in_folder
        from forecog.workers import Shard, Workers

        workers, shard = Workers(self.nprocs, self.scheduler), Shard.parse(self.shard or "1/1")
        try:
            with progress_bars() as progress:
                run = run_in_folder(analysis, self.output, Runner(workers, progress, shard), overwrite=self.overwrite)
        except OtherShardsPending as state:
            tell(str(state))
            return
        for name, reason in _by_reason(run.provenance["skipped"]).items():
            tell(f"Skipped {name}: {reason}")
        synthetic = (
            ["SYNTHETIC data: these figures are no evidence of accuracy."] if run.provenance["synthetic"] else []
        )
        show("\n".join([*synthetic, *run.provenance["findings"], "", headline(run.metrics).to_string(), ""]))
        show(f"The report is {run.report}")


def _by_reason(skipped: dict[str, str]) -> dict[str, str]:
    reasons = dict.fromkeys(skipped.values())
    return {", ".join(name for name in skipped if skipped[name] == reason): reason for reason in reasons}
