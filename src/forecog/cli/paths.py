"""No command writes over what it reads, whatever --overwrite says."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from pathlib import Path

from forecog.errors import InputError

# The parameters under which commands take a place to write. Every other path is one to read.
_OUTPUTS = ("output", "out", "tidy")
# What a new run, export or plan replaces in its folder.
_REPLACED = ("tables", "figures", "private", "trial", "metrics.csv", "questions.csv", "trial.csv")


def protect_inputs(arguments: Mapping[str, object]) -> None:
    """Refuse a command's `arguments`, by parameter, if its output would replace any of its inputs."""
    paths = [(name, path) for name, path in _paths(arguments) if path.exists()]
    outputs = [path for name, path in paths if name in _OUTPUTS]
    for source in (path for name, path in paths if name not in _OUTPUTS):
        for output in outputs:
            if _replaces(output.resolve(), source.resolve()):
                raise InputError(f"Writing {output} would replace what is read from {source}. Give another name.")


def _replaces(output: Path, source: Path) -> bool:
    if output.is_dir():
        return any(source.is_relative_to(output / part) for part in _REPLACED)
    if output.samefile(source) or not output.is_relative_to(source):
        return output.samefile(source)
    # Any table in a study's download may be read, but only some in a BIDS dataset or the output of `mri`.
    if any((source / name).is_file() for name in ("features.csv", "participants.tsv")):
        return output.name == "features.csv" or output.suffix in (".tsv", ".json")
    return output.suffix != ".forecog"


def _paths(arguments: Mapping[str, object]) -> Iterator[tuple[str, Path]]:
    for name, value in arguments.items():
        for each in value if isinstance(value, list | tuple) else [value]:
            if isinstance(each, Path):
                yield name, each
            elif is_dataclass(each):
                yield from _paths(vars(each))
