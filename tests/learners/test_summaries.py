import numpy as np
import pandas as pd

from forecog import simulate_cohort
from forecog.learners.outside import Summaries, summaries
from forecog.tasks import TaskSettings, build_examples


def test_summaries_match_pandas_however_small_the_lots(monkeypatch):
    examples = build_examples(simulate_cohort(80, seed=3).cohort, TaskSettings(inputs=("age", "mmse", "abeta", "faq")))
    landmarks = examples.landmarks
    _, whole = Summaries.fit(landmarks, examples.question)

    monkeypatch.setattr("forecog.workers.jobs._ROWS_A_BLOCK", 37)
    monkeypatch.setattr(summaries, "_ROWS_AT_ONCE", 37)
    monkeypatch.setattr(summaries, "_CELLS_AT_ONCE", 1)
    _, in_lots = Summaries.fit(landmarks, examples.question)
    pd.testing.assert_frame_equal(in_lots, whole)

    so_far = landmarks.visits.groupby("participant", sort=False)["mmse"].expanding()
    for kind, method in {"mean": "mean", "lowest": "min", "highest": "max"}.items():
        expected = so_far.agg(method).to_numpy()[landmarks.rows]
        measured = ~np.isnan(expected)
        np.testing.assert_allclose(whole[f"mmse_{kind}"][measured], expected[measured])
