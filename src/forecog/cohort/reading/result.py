"""All that came of reading some tables."""

from __future__ import annotations

from dataclasses import dataclass

from forecog.cohort.cohort import Cohort
from forecog.cohort.findings import ColumnUse, Problem, printable, some
from forecog.cohort.layouts import usual_measures
from forecog.cohort.sheets import Sheet, name_key
from forecog.errors import InputError

MOST_PROBLEMS_SHOWN = 100


@dataclass(frozen=True)
class Reading:
    cohort: Cohort | None
    """While there are problems, it lacks the cells at fault."""
    problems: tuple[Problem, ...]
    columns: tuple[ColumnUse, ...]
    unrecognised: tuple[Sheet, ...] = ()
    oddities: tuple[Problem, ...] = ()
    """They stop nothing, and the cohort's notices give the first rows of each."""

    def result(self) -> Cohort:
        """The cohort, or one error that lists every problem."""
        if self.cohort is None or self.problems:
            raise InputError(self.complaint())
        return self.cohort

    def complaint(self) -> str:
        lines = [printable(str(problem)) for problem in self.problems[:MOST_PROBLEMS_SHOWN]]
        if len(self.problems) > len(lines):
            lines.append(f"`forecog check --json` lists the other {len(self.problems) - len(lines):,}.")
        if all(problem.skippable for problem in self.problems):
            lines.append("To leave these out and go on, pass --skip-invalid.")
        heading = [f"The tables have {len(self.problems):,} problems."] if len(self.problems) > 1 else []
        return "\n".join(heading + lines)

    def renamed(self) -> list[str]:
        """Such as `PTEDUCAT as education`."""
        used = (each for each in self.columns if each.used_as and name_key(each.column) != name_key(each.used_as))
        return list(dict.fromkeys(printable(f"{each.column} as {each.used_as}") for each in used))

    def absent(self) -> list[str]:
        """The measures that this layout usually has, and these tables do not."""
        cohort = self.cohort
        return [name for name in usual_measures(cohort.layout) if name not in cohort.measures] if cohort else []

    def ignored(self, limit: int) -> list[str]:
        """A sentence for each reason, which names up to `limit` columns."""
        reasons: dict[str, dict[str, None]] = {}
        for each in self.columns:
            if each.ignored_because:
                reasons.setdefault(each.ignored_because, {})[printable(each.column)] = None
        return [f"{some(list(columns), limit)}: {reason}." for reason, columns in reasons.items()]
