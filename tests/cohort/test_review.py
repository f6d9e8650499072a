"""What the output of `forecog mri` brings to a cohort besides measures: the review, and each scan's resolution."""

import os

import numpy as np
import pandas as pd
import pytest

import forecog
from forecog.cohort import read_review
from forecog.errors import InputError


def write_reviews(folder, files):
    """Each file is changed later than the one before."""
    for order, (name, rows) in enumerate(files.items()):
        (folder / name).write_text("\n".join(["scan,decision,reason,time", *rows]))
        os.utime(folder / name, (order, order))


def test_every_review_file_counts_and_the_latest_decision_wins(tmp_path):
    files = {
        "review (1).csv": ["a,keep,,2025-03-02T09:00:00.000Z", "b,exclude,motion,2025-03-02T09:01:00.000Z"],
        "review.csv": ["a,exclude,,2025-03-01T09:00", "c,exclude,,"],
        "reviewers.csv": ["d,exclude,,"],
    }
    write_reviews(tmp_path, files)
    review = read_review(tmp_path)
    assert (review.excluded, review.notices) == ({"b", "c"}, [])
    assert [path.name for path in review.files] == ["review (1).csv", "review.csv"]


def test_a_disagreement_that_times_do_not_settle_is_named(tmp_path):
    write_reviews(tmp_path, {"review.csv": ["a,exclude,,"], "review (1).csv": ["a,keep,,"]})
    review = read_review(tmp_path)
    assert review.excluded == set()
    assert "disagree about a, and review (1).csv was followed" in review.notices[0]


def test_a_time_that_cannot_be_read_is_refused(tmp_path):
    write_reviews(tmp_path, {"review.csv": ["a,keep,,Tuesday"]})
    with pytest.raises(InputError, match='row 2: "Tuesday" is no time'):
        read_review(tmp_path)


def test_resolution_is_audited_and_can_be_harmonised_but_is_no_input(tmp_path):
    rng, people = np.random.default_rng(0), [f"p{number}" for number in range(200)]
    converts = rng.random(200) < 0.4
    coarse = rng.random(200) < np.where(converts, 0.9, 0.1)
    scans = {
        "participant": people,
        "date": "2020-01-01",
        "fingerprint": "forecog-thickness1",
        "cortex_thickness_mm": rng.normal(2.5, 0.1, 200) + 0.4 * coarse,
        "resolution": np.where(coarse, "2.0 mm", "1.0 mm"),
    }
    pd.DataFrame(scans).to_csv(tmp_path / "features.csv", index=False)
    first = pd.DataFrame(
        {"participant": people, "date": "2020-01-01", "diagnosis": "MCI", "age": rng.normal(73, 5, 200)}
    )
    later = first.assign(date="2022-01-01", diagnosis=np.where(converts, "dementia", "MCI"), age=first.age + 2)
    last = later.assign(date="2024-01-01", age=first.age + 4)
    cohort = forecog.read_cohort(pd.concat([first, later, last]), imaging=tmp_path / "features.csv")

    model = forecog.fit(cohort, task="conversion", model="cox", settings={"harmonise": "resolution"})
    assert "resolution" not in model.card.question.input_names
    assert model.harmoniser.batches == ("1.0 mm", "2.0 mm")
    results = forecog.cross_validate(cohort, task="conversion", models="cox", folds=2)
    assert "Scan resolution alone" in " ".join(results.warnings)
