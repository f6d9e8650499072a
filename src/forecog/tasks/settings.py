"""The base of every group of settings: frozen, and strict about unknown keys."""

from __future__ import annotations

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

from forecog.errors import InputError


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _as_list(cls, value: Any, info: ValidationInfo) -> Any:
        """Where a list is wanted, a single value is a list of one, and commas separate names."""
        annotation = cls.model_fields[info.field_name or ""].annotation
        if tuple not in map(get_origin, (annotation, *get_args(annotation))):
            return value
        values = (value,) if isinstance(value, str | int | float) else value
        if isinstance(values, list | tuple) and all(isinstance(each, str) for each in values):
            return tuple(name for each in values for name in map(str.strip, each.split(",")) if name)
        return values

    @classmethod
    def parse(cls, values: Mapping[str, Any], *, place: str = "") -> Self:
        """Settings from a user's values, or one error that lists every bad key. `place` prefixes the keys."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError("\n".join(cls._describe(problem, place) for problem in error.errors())) from None

    @classmethod
    def _describe(cls, problem: Mapping[str, Any], place: str) -> str:
        key = ".".join(part for part in (place, *problem["loc"]) if part and isinstance(part, str))
        if problem["type"] != "extra_forbidden":
            message = problem["msg"].removeprefix("Value error, ")
            return f"Setting {key} = {problem['input']!r}: {message}." if problem["loc"] else f"{message}."
        owner: Any = cls
        for group in problem["loc"][:-1]:
            owner = owner.model_fields[group].annotation
        guess = get_close_matches(problem["loc"][-1], owner.model_fields, n=1)
        remedy = f'Did you mean "{guess[0]}"?' if guess else f"Choose from: {', '.join(owner.model_fields) or 'none'}."
        return f'There is no setting "{key}". {remedy}'
