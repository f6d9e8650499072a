"""Freeze pmsampsize's sample sizes for a time to an event, as sample_size.json.

python tests/oracles/sample_size.py
"""

import json
from importlib.metadata import version
from itertools import product
from pathlib import Path

from pmsampsize.pmsampsize import pmsampsize

FOLLOW_UP = 4

if __name__ == "__main__":
    cases = []
    for parameters, r_squared, rate, shrinkage in product((3, 20), (0.02, 0.1, 0.3), (0.025, 0.125), (0.9, 0.8)):
        asked = {"parameters": parameters, "csrsquared": r_squared, "shrinkage": shrinkage}
        found = pmsampsize("s", rate=rate, meanfup=FOLLOW_UP, timepoint=2, noprint=True, **asked)
        cases.append([parameters, r_squared, rate * FOLLOW_UP, shrinkage, found["sample_size"]])
    columns = ["parameters", "r_squared", "event_share", "shrinkage", "people"]
    frozen = {"pmsampsize": version("pmsampsize"), "columns": columns, "cases": cases}
    Path(__file__).with_suffix(".json").write_text(json.dumps(frozen) + "\n")
