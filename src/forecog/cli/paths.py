"""No command writes over what it reads, whatever --overwrite says."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from pathlib import Path

from forecog.errors import InputError

# The parameters under which commands take a place to write. Every other path is one to read.
_OUTPUTS = ("output", "out", "tidy")
# What a run, an export, a plan or a published formula replaces in its folder.
_REPLACED = re.compile(
    r"tables|figures|private|trial|.*fold-\d+|(metrics|questions|trial)\.csv|(report|trial|calculator)\.html"
    r"|(study|formula)\.toml|provenance\.json"
)


def protect_inputs(arguments: Mapping[str, object]) -> None:
    """Refuse a command's `arguments`, by parameter, if its output would replace any of its inputs."""
    paths = [(name, path) for name, path in _paths(arguments) if path.exists()]
    outputs = [path for name, path in paths if name in _OUTPUTS]
    for source in (path for name, path in paths if name not in _OUTPUTS):
        for output in outputs:
            # Without --overwrite, a finished run is reused or refused, and its own settings stay as they are.
            is_rerun = source.name == "study.toml" and (output / "provenance.json").is_file()
            if not (is_rerun and not _overwrites(arguments)) and _replaces(output.resolve(), source.resolve()):
                raise InputError(f"Writing {output} would replace what is read from {source}. Give another name.")


def _replaces(output: Path, source: Path) -> bool:
    if output.is_dir():
        inside = source.relative_to(output).parts if source.is_relative_to(output) else ()
        return bool(inside and _REPLACED.fullmatch(inside[0]))
    if output.samefile(source) or not output.is_relative_to(source):
        return output.samefile(source)
    # Any table in a study's download may be read, but only some in a BIDS dataset or the output of `mri`.
    if any((source / name).is_file() for name in ("features.csv", "participants.tsv")):
        return output.name == "features.csv" or output.suffix in (".tsv", ".json")
    return output.suffix != ".forecog"


def _overwrites(arguments: Mapping[str, object]) -> bool:
    groups = [arguments, *(vars(value) for value in arguments.values() if is_dataclass(value))]
    return any(group.get("overwrite") for group in groups)


def _paths(arguments: Mapping[str, object]) -> Iterator[tuple[str, Path]]:
    for name, value in arguments.items():
        for each in value if isinstance(value, list | tuple) else [value]:
            if isinstance(each, Path):
                yield name, each
            elif name in ("forecasts", "models") and isinstance(each, str):
                # It is a file, or LABEL=FILE.
                yield from ((name, Path(text)) for text in (each, each.partition("=")[2]) if text)
            elif is_dataclass(each):
                yield from _paths(vars(each))
