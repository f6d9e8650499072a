"""`forecog validate`."""

from __future__ import annotations

from pathlib import Path

from forecog.cli.console import tell
from forecog.cli.studies import RunOptions
from forecog.cli.tables import TableOptions


def validate(
    model: Path,
    tables: list[Path],
    /,
    *,
    training: list[Path] | None = None,
    where: str | None = None,
    horizons: list[float] | None = None,
    subgroups: list[str] | None = None,
    thresholds: list[float] | None = None,
    seed: int | None = None,
    title: str | None = None,
    run: RunOptions,
    reading: TableOptions = TableOptions(),
) -> None:
    """Test a saved model on another cohort.

    Parameters
    ----------
    model
        A file from `forecog train`, or a formula. It is only applied, never refitted.
    tables
        The other cohort's files.
    training
        The training table, or a run made from it. People who were trained on are then refused.
    where
        Who is included. By default, the same condition as in training.
    horizons
        The years at which to give results. By default 1, 2, 3, 5, 10 and 15.
    subgroups
        Columns to give results by, whether or not they are inputs. Sex, age and other usual ones are always given.
    thresholds
        Risks from 0 to 1, such as 0.1 and 0.3, at which to say what acting would find and miss.
    seed
        The seed of the comparators' folds and the bootstrap. 0 by default.
    title
        The title of the report.
    """
    from forecog.model import load_model
    from forecog.study import Validation, trained_people

    frozen, cohort = load_model(model), reading.read(tables)
    trained_on = trained_people(frozen, training[0] if len(training) == 1 else training) if training else None
    validation = Validation(
        frozen,
        cohort,
        trained_on=trained_on,
        where=where,
        horizons=horizons,
        subgroups=subgroups,
        thresholds=thresholds,
        seed=seed,
        title=title,
    )
    for note in validation.notes:
        tell(f"Note: {note}")
    run.carry_out(validation)
