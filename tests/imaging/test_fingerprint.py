"""Features with one fingerprint must stay comparable from release to release."""

import io
from pathlib import Path

import pandas as pd

from forecog import files
from forecog.imaging import Method, measure_scan

SAMPLES = Path(__file__).parents[1] / "stored" / "fingerprints"


def test_a_method_that_gives_other_features_has_another_fingerprint():
    """If this fails on purpose, raise the changed groups of `VERSIONS` in imaging/method.py, and store a new sample."""
    method = Method(voxel_size=4)
    stored = pd.read_csv(SAMPLES / f"{method.fingerprint}.csv")
    measured = measure_scan(SAMPLES / "synthetic.nii.gz", participant="synthetic", method=method)
    measured = pd.read_csv(io.BytesIO(files.csv_bytes(measured)))
    # Another CPU rounds differently, which moves a few voxels.
    change = (measured.select_dtypes("number") / stored.select_dtypes("number") - 1).abs().iloc[0]
    assert change.filter(like="_ml").max() < 0.02
    assert change.filter(regex="^(gm|wm|csf)_").median() < 0.005
