"""How close `update` comes to the true risks of a synthetic site of 500 people.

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

    def row(ratio: float) -> list[str]:
        site = Site(ratio=ratio)
        before = risks_over_truth(model, site)[0]
        updated = (forecog.update(model, site.table(500, seed)) for seed in range(1, sites + 1))
        after = np.array([risks_over_truth(each, site)[0] for each in updated])
        close, still = (np.abs(after - 1) <= 0.15).all(axis=1), (np.abs(after / before - 1) <= 0.02).all(axis=1)
        means = (", ".join(f"{each:.2f}" for each in ratios) for ratios in (before, after.mean(axis=0)))
        return [f"{ratio:g}", *means, f"{close.sum()} of {sites}", f"{still.sum()} of {sites}"]

    header = ["hazard ratio", "risk over truth at 1, 3, 5, 10 years", "after", "within 15%", "moved under 2%"]
    print_table(header, map(row, (2.5, 1.0)))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]), *sys.argv[2:])
