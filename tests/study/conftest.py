import pytest

from forecog import files
from tests.synthetic import crowd


@pytest.fixture
def table(tmp_path):
    files.write_csv(tmp_path / "visits.csv", crowd(90))
    return tmp_path / "visits.csv"


@pytest.fixture
def without_figures(monkeypatch):
    """Drawing is most of a small run's time, and has tests of its own."""
    monkeypatch.setattr("forecog.study.results.render", lambda content: {"report.html": b"<!doctype html>"})
