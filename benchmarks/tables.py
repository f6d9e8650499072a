"""Reading cohort tables: a NACC-sized file against pandas, and `check` on an ADNI-sized one. All are synthetic."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.timing import FORECOG, Timing, print_table, time_process

NACC_VISITS, NACC_COLUMNS = 200_000, 1000
ADNI_PEOPLE = 2430
_READ = "import sys, forecog.cohort; forecog.cohort.read_cohort(sys.argv[1])"
_PANDAS = "import sys, pandas; pandas.read_csv(sys.argv[1])"


def write_tables(folder: Path) -> None:
    import numpy as np

    from forecog.cohort.simulation import simulate_cohort
    from tests.cohort import writers

    simulate_cohort(ADNI_PEOPLE).table.to_csv(folder / "adnimerge.csv", index=False)
    table = writers.diagnosed_visits(simulate_cohort(36_000).table).head(NACC_VISITS)
    frame = writers.nacc_frame(table)
    header, *rows = frame.to_csv(index=False, float_format="%g").splitlines()
    # Most of NACC's columns hold small codes, and -4 for a form that was not in use.
    cells = np.random.default_rng(0).choice(["-4", "0", "1", "2", "8", "88"], (1000, NACC_COLUMNS - frame.shape[1]))
    padding = [",".join(row) for row in cells]
    header = ",".join([header, *(f"ITEM{at}" for at in range(cells.shape[1]))])
    for name, size in (("nacc.csv", NACC_VISITS), ("nacc_tenth.csv", NACC_VISITS // 10)):
        with (folder / name).open("w") as file:
            file.write(f"{header}\n")
            file.writelines(f"{row},{padding[at % len(padding)]}\n" for at, row in enumerate(rows[:size]))


def measure(folder: Path) -> Iterator[tuple[object, ...]]:
    def row(name: str, timing: Timing) -> tuple[object, ...]:
        return name, timing.seconds, timing.cpu_seconds, timing.peak_mb

    for name, file, code in (
        (f"`read_cohort`, NACC layout, {NACC_VISITS:,} x {NACC_COLUMNS:,}", "nacc.csv", _READ),
        ("`pandas.read_csv`, the same file", "nacc.csv", _PANDAS),
        ("`read_cohort`, a tenth of its rows", "nacc_tenth.csv", _READ),
    ):
        yield row(name, time_process([sys.executable, "-c", code, folder / file]))
    check = time_process([*FORECOG, "check", folder / "adnimerge.csv"])
    yield row(f"`forecog check`, ADNIMERGE layout, {ADNI_PEOPLE:,} people", check)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        # Elsewhere, because a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_tables, Path(folder)).result()
        print_table(["whole process", "seconds", "CPU seconds", "peak MB"], measure(Path(folder)))


if __name__ == "__main__":
    main()
