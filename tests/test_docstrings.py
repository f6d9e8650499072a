"""Whatever a user can call says what each parameter is and what comes back."""

import inspect
import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

import forecog

REFERENCE = (Path(__file__).parents[1] / "docs/reference/python.md").read_text(encoding="utf-8")
LISTED = dict(re.findall(r"^\.\. auto\w+:: forecog\.([\w.]+).*(?:\n +:members: (.*))?", REFERENCE, re.M))
FUNCTIONS = [name for name in forecog.__all__ if inspect.isfunction(getattr(forecog, name))]


def methods():
    """Every public method of an exported class, and those that the reference lists for any other class."""
    for name, members in LISTED.items():
        owner = resolve_name(f"forecog.{name}")
        names = vars(owner) if name in forecog.__all__ else members.split(", ")
        for member in names:
            found = getattr(owner, member, None)
            if not member.startswith("_") and (inspect.isfunction(found) or inspect.ismethod(found)):
                yield f"{name}.{member}"


def sections(function):
    parts = re.split(r"^(\w+)\n-{3,}\n", inspect.getdoc(function) or "", flags=re.M)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def test_the_reference_lists_every_export():
    assert set(forecog.__all__) <= set(LISTED)


@pytest.mark.parametrize("name", [*FUNCTIONS, *methods(), "Workers", "Abilities"])
def test_parameters_and_results_are_explained(name):
    function = resolve_name(f"forecog.{name}")
    signature, found = inspect.signature(function), sections(function)

    explained = re.findall(r"^\**(\w+)\n +\S", found.get("Parameters", ""), re.M)
    assert explained == [parameter for parameter in signature.parameters if parameter != "self"]
    if signature.return_annotation not in ("None", None):
        assert re.match(r"\S.*\n +\S", found.get("Returns", ""))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_has_an_example(name):
    assert f"{name}(" in sections(getattr(forecog, name)).get("Examples", "")
