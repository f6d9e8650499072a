"""What `make test` and `make test-oldest` install covers every dependency."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
RUN_TIME = [Requirement(text) for text in (*PROJECT["dependencies"], *EXTRAS["cluster"])]
DEVELOPMENT = [Requirement(text) for text in (*EXTRAS["dev"], *EXTRAS["docs"]) if not text.startswith("forecog")]


def pins(file):
    pairs = (line.split("==") for line in (ROOT / file).read_text().split())
    return {canonicalize_name(name): version for name, version in pairs}


def test_every_dependency_has_a_lower_bound():
    assert [each.name for each in RUN_TIME if ">=" not in str(each.specifier)] == []


@pytest.mark.parametrize("file", ["constraints.txt", "constraints-3.14.txt"])
def test_every_dependency_is_pinned_within_its_bounds(file):
    pinned = pins(file)
    for each in (*RUN_TIME, *DEVELOPMENT):
        assert pinned[canonicalize_name(each.name)] in each.specifier
