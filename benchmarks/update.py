"""How close `update` comes to the true risks of synthetic sites.

python -m benchmarks.update [SITES] [MODEL]
"""

from __future__ import annotations

import sys
import warnings

import numpy as np

import forecog
from benchmarks.timing import print_table
from tests.study.test_update import Site, risks_over_truth


def main(sites: int = 40, name: str = "cox") -> None:
    warnings.simplefilter("ignore")
    model = forecog.fit(Site().table(4000), model=name)

    def row(ratio: float, people: int) -> list[str]:
        site = Site(ratio=ratio)
        before = risks_over_truth(model, site)[0]
        updated = (forecog.update(model, site.table(people, seed)) for seed in range(1, sites + 1))
        after = np.array([risks_over_truth(each, site)[0] for each in updated])
        means = (", ".join(f"{each:.2f}" for each in ratios) for ratios in (before, after.mean(axis=0)))
        far_off, move = (np.abs(after[:, 2] - 1) > 0.2).sum(), np.abs(after / before - 1).mean()
        return [f"{ratio:g}", str(people), *means, f"{far_off} of {sites}", f"{move:.1%}"]

    header = ["hazard ratio", "people", "risk over truth at 1, 3, 5, 10 years", "after", "20% off at 5", "mean move"]
    print_table(header, map(row, (2.5, 2.5, 1.0), (500, 150, 500)))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]), *sys.argv[2:])
