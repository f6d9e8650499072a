import pytest

import forecog
from tests.formula.papers import SURVIVAL


@pytest.fixture
def typed(tmp_path):
    """Save a formula's text, with any changes as pairs of old and new, and return its path."""

    def save(text=SURVIVAL, *changes):
        for old, new in zip(changes[::2], changes[1::2], strict=True):
            assert old in text
            text = text.replace(old, new)
        (tmp_path / "formula.toml").write_text(text, encoding="utf-8")
        return tmp_path / "formula.toml"

    return save


@pytest.fixture(scope="session")
def synthetic():
    return forecog.simulate_cohort(400, seed=3, deaths=True).cohort


@pytest.fixture(scope="session")
def cox(synthetic):
    """It has a category, a logarithm, inputs with gaps, later visits and deaths."""
    return forecog.fit(
        synthetic, model="cox", inputs=["age", "sex", "diagnosis", "apoe4", "mmse", "ptau", "hippocampus"]
    )
