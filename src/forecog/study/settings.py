"""A study's settings, from keyword options, `--set` and `study.toml`, which share their keys."""

from __future__ import annotations

import tomllib
from collections.abc import Iterable, Mapping
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Self

import tomli_w
from pydantic import AfterValidator, Field, StringConstraints

from forecog.errors import InputError
from forecog.files import PathLike
from forecog.learners import FAMILIES, find_variant, make_learner
from forecog.model import Recipe
from forecog.tasks import TASKS, TaskSettings, find_endpoint, find_task, refuse_ignored

MAX_CANDIDATES = 200

Options = Mapping[str, Any] | None
"""Any keys of `study.toml`, nested or dotted."""
ColumnName = Annotated[str, StringConstraints(to_lower=True)]


def _as_risk(value: float) -> float:
    if not 0 < value < 1:
        raise ValueError("a risk lies between 0 and 1. Write 20% as 0.2")
    return value


class Study(TaskSettings):
    models: tuple[str, ...] = ()
    """By default, the task's own model and its comparators."""
    folds: int | None = Field(None, ge=2, le=100)
    """By default 10 for the trajectory task, as in its paper, and otherwise 5; fewer if there are few people."""
    repeats: int = Field(1, ge=1, le=100)
    seed: int = Field(0, ge=0, lt=2**31)
    resamples: int = Field(1000, ge=20, le=10_000)
    leave_out: ColumnName | None = None
    harmonise: ColumnName | None = None
    sensitivity: bool = False
    """Also run with each onset dated midway between visits."""
    horizons: tuple[Annotated[float, Field(gt=0, le=80)], ...] = Field((), max_length=20)
    """The years at which results are given, if not the usual ones."""
    added_value: tuple[str, ...] = ()
    """Measures or modalities: each model is also fitted without them."""
    subgroups: tuple[str, ...] = Field((), max_length=20)
    """Columns to give results by, besides the usual ones."""
    thresholds: tuple[Annotated[float, AfterValidator(_as_risk)], ...] = Field((), max_length=20)
    """The risks at which to say what acting would find and miss."""
    title: str = Field("", max_length=200)
    """Of the report."""
    tune: dict[str, dict[str, list[Any]]] = Field(default_factory=dict)
    """By family, the values of its settings to choose among inside each fold."""
    learners: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """By family, its settings. Users write these at the top level: `ktmnet.epochs`."""
    families_set: tuple[str, ...] = Field((), exclude=True)
    """Those that `--set` names, which must be fitted. A file of settings may serve several runs, and hold others."""

    @classmethod
    def of(cls, settings: Mapping[str, Any] | None = None, **options: Any) -> Self:
        """From nested or dotted `settings`, overridden by the `options` that are not None."""
        values = merge(settings or {}, {key: value for key, value in options.items() if value is not None})
        values["learners"] = {family: values.pop(family) for family in FAMILIES if family in values}
        study = cls.parse(values)
        study = study.model_copy(update={"task": study._implied_task(), "models": tuple(dict.fromkeys(study.models))})
        find_endpoint(study.endpoint)
        for family in study.tune.keys() - FAMILIES.keys():
            raise InputError(f'There is no setting "tune.{family}". Tune one of: {", ".join(FAMILIES)}.')
        for family in {*study.learners, *study.tune}:
            recipe = study.recipe(family)
            for candidate in recipe.candidates or ({},):
                make_learner(family, {**recipe.settings, **candidate})
        return study

    @classmethod
    def under(cls, rules: TaskSettings, **options: Any) -> Self:
        """The study that keeps a fitted model's `rules`, but for the `options` that are not None."""
        return cls.parse(rules.model_dump() | {key: value for key, value in options.items() if value is not None})

    @property
    def rules(self) -> TaskSettings:
        return TaskSettings(**{name: getattr(self, name) for name in TaskSettings.model_fields})

    def recipe(self, model: str) -> Recipe:
        variant = find_variant(model)
        grid = {key: values for key, values in self.tune.get(variant.family, {}).items() if key not in variant.fixed}
        candidates = []
        for values in product(*grid.values()) if grid else ():
            candidates.append(dict(zip(grid, values, strict=True)))
            if len(candidates) > MAX_CANDIDATES:
                raise InputError(f"--tune gives {model} over {MAX_CANDIDATES} candidates. List fewer values.")
        return Recipe(model, self.learners.get(variant.family, {}), self.harmonise, tuple(candidates))

    def require_settings_used(self, models: Iterable[str]) -> None:
        """Raise `InputError` for a setting that neither the task nor any of `models` would take notice of."""
        refuse_ignored(self.rules)
        variants = {model: find_variant(model) for model in models}
        for family in {*self.tune, *self.families_set, *self.learners}:
            fitted = {model: variant for model, variant in variants.items() if variant.family == family}
            if not fitted and family in (*self.tune, *self.families_set):
                option = "--tune" if family in self.tune else "--set"
                raise InputError(f"{option} names {family}, which is not being fitted. Name it, or leave that out.")
            usual, asked = make_learner(family), make_learner(family, self.learners.get(family))
            used = [make_learner(model, self.learners.get(family)) for model in fitted]
            for key, value in asked if used else ():
                changed = value != getattr(usual, key) and all(value != getattr(each, key) for each in used)
                tuned = key in self.tune.get(family, {}) and all(key in each.fixed for each in fitted.values())
                if changed or tuned:
                    raise InputError(
                        f"Setting {family}.{key} has no effect on {' or '.join(fitted)}, whose name fixes it. "
                        f"Leave it out, or choose the model {family}."
                    )

    def refuse(self, command: str, *names: str) -> None:
        """Raise `InputError` if any of the settings with these `names`, which `command` would ignore, is set."""
        for name in (name for name in names if getattr(self, name)):
            raise InputError(f"Setting {name} has no effect on {command}. Leave it out, or use evaluate.")

    def toml(self) -> str:
        """Every setting, defaults included, in the form that `--config` reads."""
        values = self.model_dump(mode="json", exclude_none=True, exclude={"learners"})
        for family in dict.fromkeys(find_variant(model).family for model in (*self.models, *self.learners)):
            values[family] = make_learner(family, self.learners.get(family)).model_dump(mode="json", exclude_none=True)
        return tomli_w.dumps(values)

    def _implied_task(self) -> str:
        """The task that was named, or else the first that every named model serves."""
        find_task(self.task)
        possible = [self.task] if "task" in self.model_fields_set else list(TASKS)
        for model in self.models:
            serves = make_learner(model).abilities().tasks
            if not set(possible) & set(serves):
                raise InputError(
                    f"{model} is for the {' or '.join(serves)} task, and this run is of {' or '.join(possible)}. "
                    "Run each task on its own."
                )
            possible = [task for task in possible if task in serves]
        return possible[0]


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Nested settings from nested or dotted ones. Later layers win."""
    merged: dict[str, Any] = {}
    for key, value in (item for layer in layers for item in layer.items()):
        head, _, rest = key.partition(".")
        head = head.replace("_", "-") if head.replace("_", "-") in FAMILIES else head
        value = {rest: value} if rest else value
        if isinstance(value, Mapping):
            value = merge(earlier if isinstance(earlier := merged.get(head), Mapping) else {}, value)
        merged[head] = value
    return merged


def read_config(path: PathLike) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path given to --config.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}. A run's study.toml shows the form.") from None


def parse_assignments(assignments: Iterable[str], *, lists: bool = False) -> dict[str, Any]:
    """`key=value` texts as settings. Commas make a list, and with `lists` so does a single value."""
    values = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not (key and equals):
            raise InputError(f'"{assignment}" is not KEY=VALUE. Write, say, ktmnet.epochs=40.')
        value = _value(text)
        if value == text and "," in text and key not in ("where", "endpoint"):
            value = [_value(part.strip()) for part in text.strip("[]").split(",") if part.strip()]
        values[key.strip()] = [value] if lists and not isinstance(value, list) else value
    return values


def _value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
