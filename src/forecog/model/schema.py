"""What a model file says of each fitted part. This table is the format, and the classes are free to change.

Each part is stored as a JSON object with a `kind`, and the keys listed for that kind. An array is stored in
`arrays.safetensors`, under the path of its key. To rename or move a class or a field, change only its row here. To
change a kind or a key is to make a new format, with a migration in `archive.py`.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from pkgutil import resolve_name
from types import NoneType, UnionType
from typing import Any, NamedTuple, Union, get_args, get_origin, get_type_hints

import numpy as np
from pydantic import TypeAdapter


class Kind(NamedTuple):
    """One kind of stored part."""

    place: str
    """Its class, as `module:name` under `forecog`. It is imported only when a file needs it."""
    keys: str
    """Its keys in the file. `key=field` says which field holds one, where their names differ."""

    @property
    def fields(self) -> dict[str, str]:
        """The field that holds each key."""
        return {entry.partition("=")[0]: entry.rpartition("=")[2] for entry in self.keys.split()}


_ENSEMBLE = "learners.ensemble"
# fmt: off
KINDS = {
    # What goes before and after any predictor.
    "combat": Kind("model.harmonise:ComBat", "by batches measures covariate_means effects sd shift scale"),
    "diagnosis mixture": Kind("model.undiagnosed:DiagnosisPrior", "diagnoses shares measures means covariance"),
    "preprocessing": Kind("learners.preprocessing:Preprocessor", "columns mean sd gain offset chained imputation=mice"),
    "column": Kind("learners.preprocessing:Column", "measure=source category over_icv"),
    "chained equations": Kind("learners.preprocessing:Mice", "weights intercepts"),
    "baseline hazards": Kind("learners.hazards:Baseline", "edges log_hazards follow_up"),

    # The simple models.
    "cox": Kind("learners.cox:CoxPredictor", "terms imputation edges baseline coefficients follow_up covariance"),
    "term": Kind("learners.cox:Term", "measure category log_floor ceiling mean sd"),
    "logistic": Kind("learners.linear:LogisticPredictor", "preprocessing=preprocessor weights intercepts"),
    "elastic-net": Kind(
        "learners.linear:ElasticNetPredictor", "preprocessing=preprocessor score horizons=times weights intercepts"),
    "average": Kind("learners.trivial:AveragePredictor", "baseline class_shares score_means"),
    "carry-forward": Kind("learners.trivial:CarryForwardPredictor", "classes stages class_shares score_means"),

    # The papers' networks.
    "span-aed": Kind(
        "learners.nets.span_aed:SpanAedPredictor",
        "network preprocessing=preprocessors weights baseline staged convergence"),
    "span network": Kind("learners.nets.span_network:SpanNetwork", "branches encoder fusion widths degree"),
    "ktmnet": Kind(
        "learners.nets.ktmnet:KtmNetPredictor",
        "network preprocessing=preprocessor weights gamma score floor horizons=times convergence"),
    "ktm network": Kind("learners.nets.ktm_network:KtmNetwork", "scores classes body filters kernel_size activation"),
    "convergence": Kind("learners.nets.problem:Convergence", "best_epoch epochs_run"),

    # The ensemble: from a history to features.
    "ensemble": Kind(
        f"{_ENSEMBLE}.predictor:EnsemblePredictor", "history members blend outputs uses_diagnosis splines few_inputs"),
    "history": Kind(
        f"{_ENSEMBLE}.history:History",
        "columns changing trends factors=course centre spread emphasis course_features curved marks_entry"),
    "columns": Kind(f"{_ENSEMBLE}.columns:Columns", "sources scale kept components=summaries"),
    "source": Kind(f"{_ENSEMBLE}.columns:Source", "measure category=level"),
    "principal components": Kind(f"{_ENSEMBLE}.columns:Summary", "sources loadings"),
    "scale": Kind(f"{_ENSEMBLE}.scale:Scale", "centre spread bend shift stretch"),
    "kalman filter": Kind(f"{_ENSEMBLE}.kalman:KalmanFilter", "drift noise process_noise slope_variance"),
    "factor model": Kind(f"{_ENSEMBLE}.factors:FactorModel", "mean loadings unique"),

    # The ensemble: from features to curves.
    "members": Kind(f"{_ENSEMBLE}.predictor:Members", "ridge forest network course"),
    "ridge": Kind(f"{_ENSEMBLE}.ridge:Ridge", "weights"),
    "trees": Kind(f"{_ENSEMBLE}.forest:Trees", "feature threshold leaves"),
    "network": Kind(f"{_ENSEMBLE}.network:Network", "hidden output"),
    "blend": Kind(f"{_ENSEMBLE}.blend:Blend", "weights intercept"),
    "few inputs": Kind(f"{_ENSEMBLE}.few_inputs:FewInputs", "presence usual_gap correction"),

    # The ensemble: from curves to forecasts.
    "outputs": Kind(f"{_ENSEMBLE}.predictor:Outputs", "time_basis scores risks stages whole_medians error_models"),
    "time basis": Kind(f"{_ENSEMBLE}.outcomes:TimeBasis", "knots"),
    "risks": Kind(f"{_ENSEMBLE}.risks:Risks", "edges baseline past follow_up calibration uncertainty"),
    "calibration": Kind(f"{_ENSEMBLE}.risks:Calibration", "longest_history effects"),
    "uncertainty": Kind(f"{_ENSEMBLE}.risks:Uncertainty", "axes covariance"),
    "stages": Kind(f"{_ENSEMBLE}.predictor:Stages", "first_review"),
    "score": Kind(f"{_ENSEMBLE}.scores:Score", "name values scale change"),
    "score values": Kind(f"{_ENSEMBLE}.scale:Values", "low high step"),
    "error scale": Kind(f"{_ENSEMBLE}.scores:ErrorScale", "at_once a_year"),
    "error model": Kind(f"{_ENSEMBLE}.scores:ErrorModel", "sensitivity error intervals skew"),
    "score intervals": Kind(f"{_ENSEMBLE}.intervals:Intervals", "sizes sides multipliers leverage usual_leverage"),

    # Only in models that were fitted before format 3.
    "cox, format 2": Kind(
        "model.legacy:StandardisedCox", "preprocessing=preprocessor coefficients competing_coefficients baseline"),
    "baseline hazards, format 2": Kind("model.legacy:CumulativeBaseline", "grid endpoint competing"),
    "risks, format 2": Kind("model.legacy:GridRisks", "edges baseline past life_table"),
}
# fmt: on
_NAMES = {f"forecog.{kind.place}": name for name, kind in KINDS.items()}


def encode(part: Any, path: str, arrays: dict[str, np.ndarray], hint: Any = Any) -> Any:
    """`part` as JSON. Its arrays are added to `arrays`, under names that begin with its `path` in the file."""
    if isinstance(part, np.ndarray):
        arrays[path] = np.asarray(part, order="C")
        return path
    made: type = type(part)
    if name := _kind_of(made):
        hints = _hints(made)
        fields = KINDS[name].fields.items()
        return {"kind": name} | {
            key: encode(getattr(part, field), f"{path}.{key}", arrays, hints[field]) for key, field in fields
        }
    if isinstance(part, tuple):
        return [encode(each, f"{path}.{place}", arrays) for place, each in enumerate(part)]
    if isinstance(part, dict):
        return {str(key): encode(each, f"{path}.{key}", arrays) for key, each in part.items()}
    if part is None or isinstance(part, str | bool | int | float):
        return part
    return _adapter(hint).dump_python(part, mode="json")


def decode(node: Any, hint: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """The part of type `hint` that the JSON `node` describes.

    A part with no `kind`, as in formats 1 and 2, is of the kind that `hint` names. Only the classes of `KINDS` are
    ever made, and every plain value is checked against its field's type.
    """
    if get_origin(hint) in (Union, UnionType) and get_args(hint)[1:] == (NoneType,):
        return None if node is None else decode(node, get_args(hint)[0], arrays)
    if hint is np.ndarray:
        return arrays[node]
    if hint is Any or _kind_of(hint):
        kind = KINDS[node.get("kind") or _kind_of(hint)]
        made = resolve_name(f"forecog.{kind.place}")
        hints, fields = _hints(made), kind.fields
        return made(**{fields[key]: decode(node[key], hints[fields[key]], arrays) for key in fields if key in node})
    if get_origin(hint) is tuple and _is_part(each := get_args(hint)[0]):
        return tuple(decode(item, each, arrays) for item in node)
    if get_origin(hint) is dict and _is_part(each := get_args(hint)[1]):
        return {key: decode(item, each, arrays) for key, item in node.items()}
    return _adapter(hint).validate_python(node)


def _kind_of(hint: Any) -> str:
    """The name of a class in the file, or nothing if it is not among the `KINDS`."""
    return _NAMES.get(f"{hint.__module__}:{hint.__name__}", "") if isinstance(hint, type) else ""


def _is_part(hint: Any) -> bool:
    return hint is np.ndarray or bool(_kind_of(hint))


@cache
def _hints(made: type) -> dict[str, Any]:
    return get_type_hints(made, include_extras=True)


@cache
def _adapter(hint: Any) -> TypeAdapter:
    return TypeAdapter(hint)
