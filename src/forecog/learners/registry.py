"""Every model by name. A name is a family of learners with some of its settings fixed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pkgutil import resolve_name
from typing import Any

from forecog.errors import InputError
from forecog.learners.protocol import Learner

# Imported only when used, since some bring JAX or scikit-learn with them.
FAMILIES = {
    "ensemble": "forecog.learners.ensemble:Ensemble",
    "span-aed": "forecog.learners.nets:SpanAed",
    "ktmnet": "forecog.learners.nets:KtmNet",
    "cox": "forecog.learners.cox:Cox",
    "boosting": "forecog.learners.boosting:Boosting",
    "logistic": "forecog.learners.linear:Logistic",
    "elastic-net": "forecog.learners.linear:ElasticNet",
    "svr": "forecog.learners.nonparametric:Svr",
    "svm": "forecog.learners.nonparametric:Svm",
    "random-forest": "forecog.learners.nonparametric:RandomForest",
    "carry-forward": "forecog.learners.trivial:CarryForward",
    "average": "forecog.learners.trivial:Average",
}


@dataclass(frozen=True)
class Variant:
    family: str
    summary: str
    fixed: Mapping[str, Any] = field(default_factory=dict)

    @property
    def is_ablation(self) -> bool:
        """Whether it is a paper's model with a part changed, which serves only to repeat that paper's experiments."""
        return bool(self.fixed)


def _span(summary: str, **fixed: Any) -> Variant:
    return Variant("span-aed", summary, fixed)


def _ktmnet(summary: str, **fixed: Any) -> Variant:
    return Variant("ktmnet", summary, fixed)


_RA = "residual-attention"
_C1 = ("mri", "pet", "risk-factors")

VARIANTS = {
    "ensemble": Variant("ensemble", "the default: risks, stages and scores from the whole history"),
    "span-aed": _span("SPAN-AED: stacked polynomial attention, fused by adaptive exponential decay"),
    "span-concat": _span("SPAN, fused by concatenation", fusion="concat"),
    "span-clinical": _span("SPAN on the clinical inputs alone, which include volumes and PET", branches="clinical"),
    "span-imaging": _span("SPAN on radiomics alone, or without them on MRI volumes", branches="imaging"),
    "ra-aed": _span("residual attention, fused by adaptive exponential decay", encoder=_RA),
    "ra-concat": _span("residual attention, fused by concatenation", encoder=_RA, fusion="concat"),
    "ra-clinical": _span("residual attention on the clinical inputs alone", encoder=_RA, branches="clinical"),
    "ra-imaging": _span("residual attention on imaging alone", encoder=_RA, branches="imaging"),
    "mlp-aed": _span("plain dense layers, fused by adaptive exponential decay", encoder="mlp"),
    "mlp-concat": _span("plain dense layers, fused by concatenation", encoder="mlp", fusion="concat"),
    "mlp-clinical": _span("plain dense layers on the clinical inputs alone", encoder="mlp", branches="clinical"),
    "mlp-imaging": _span("plain dense layers on imaging alone", encoder="mlp", branches="imaging"),
    "ktmnet": _ktmnet("KTMnet: the kernelised and tensorised multitask network"),
    "ktmnet-direct": _ktmnet("KTMnet with its fusion layers straight to the heads", body="direct"),
    "ktmnet-dense": _ktmnet("KTMnet with a plain dense layer of 100 for its body", body="dense"),
    "ktmnet-gaussian": _ktmnet("KTMnet with the Gaussian layer and no convolutions", body="gaussian"),
    "ktmnet-scores-only": _ktmnet("KTMnet without its class head", targets="scores"),
    "ktmnet-classes-only": _ktmnet("KTMnet without its score head", targets="classes"),
    "ktmnet-c1": _ktmnet("KTMnet on MRI, PET and risk factors", modalities=_C1),
    "ktmnet-c2": _ktmnet("KTMnet on MRI, PET, risk factors and cognitive tests", modalities=(*_C1, "cognitive")),
    "ktmnet-c3": _ktmnet("KTMnet on MRI, PET, risk factors and CSF", modalities=(*_C1, "csf")),
    "ktmnet-c4": _ktmnet("KTMnet on all five of the paper's modalities", modalities=(*_C1, "cognitive", "csf")),
    "cox": Variant("cox", "proportional hazards of onset and death, on the latest values"),
    "boosting": Variant(
        "boosting", "gradient-boosted trees on summaries of the history, fitted to at most 200,000 rows"
    ),
    "logistic": Variant("logistic", "ridge logistic regression"),
    "elastic-net": Variant("elastic-net", "elastic net regression, one for each horizon"),
    "svr": Variant("svr", "support vector regression for each horizon, fitted to at most 2,000 random people"),
    "svm": Variant("svm", "a support vector classifier, fitted to at most 2,000 random people"),
    "random-forest": Variant("random-forest", "random forests, in which each tree draws about 1,500 people at most"),
    "carry-forward": Variant("carry-forward", "the last score and diagnosis, unchanged"),
    "average": Variant("average", "the same forecast for everyone"),
}


def find_variant(name: str) -> Variant:
    if name not in VARIANTS:
        guess = get_close_matches(name.lower(), VARIANTS, n=1)
        remedy = f'Did you mean "{guess[0]}"?' if guess else f"Choose from {', '.join(VARIANTS)}."
        raise InputError(f'There is no model called "{name}". {remedy}')
    return VARIANTS[name]


def learner_class(family: str) -> type[Learner]:
    return resolve_name(FAMILIES[family])


def make_learner(name: str, settings: Mapping[str, Any] | None = None) -> Learner:
    """The model called `name`, with `settings` for its family. What the name fixes cannot be changed."""
    variant = find_variant(name)
    return learner_class(variant.family).parse({**(settings or {}), **variant.fixed}, place=variant.family)
