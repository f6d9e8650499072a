"""What makes a scan doubtful. Each check looks at one scan alone, so no other participant decides its verdict."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

SD_PER_MAD = 1.4826
"""A normal distribution's standard deviation, over its median absolute deviation."""


class QualityCheck(NamedTuple):
    """A figure is expected from `low` to `high`, and is near `usual` in a good scan."""

    title: str
    low: float
    usual: float
    high: float
    meaning: str

    def concern(self, value: float | None) -> float:
        """How near a value is to failing: 0 at the usual value, and 1 at a limit."""
        if value is None:
            return math.inf
        return (value - self.usual) / ((self.low if value < self.usual else self.high) - self.usual)

    def passes(self, value: float | None) -> bool:
        return value is not None and self.low <= value <= self.high

    @property
    def expected(self) -> str:
        if math.isinf(self.low):
            return f"at most {self.high:g}"
        return f"at least {self.low:g}" if math.isinf(self.high) else f"{self.low:g} to {self.high:g}"


# Large ventricles lower the fit, the overlap and the Jacobian. Those limits are loose, lest patients be singled out.
_ANY = math.inf
_SCALED = "the head seems to have been scaled to a template, so its millilitres and millimetres are not its own"
_CHECKS = (
    ("affine_fit", "Fit to the template", 0.5, 0.85, _ANY, "the head may be misplaced"),
    ("template_overlap", "Overlap with the template", 0.65, 0.8, _ANY, "the warp or the tissues may be wrong"),
    ("contrast", "Contrast of grey and white matter", 0.12, 0.25, _ANY, "the scan is blurred or poorly weighted"),
    ("contrast_to_noise", "Contrast to noise", 1.4, 2.3, _ANY, "grey and white matter are hard to tell apart"),
    ("signal_to_noise", "Signal to noise", 10, 20, _ANY, "the scan is noisy"),
    ("ringing", "Ringing in white matter (%)", -_ANY, 0.3, 1.2, "there may be motion"),
    ("ghosting", "Ghosting in the air (%)", -_ANY, 0.5, 1.2, "there may be motion"),
    ("enhancement", "Very bright voxels in the skull (%)", -_ANY, 0, 0.5, "gadolinium may have been given"),
    ("bias_range", "Range of the bias field", -_ANY, 1.4, 3, "brightness is very uneven"),
    ("smallest_jacobian", "Smallest Jacobian", 0.01, 0.15, _ANY, "the warp nearly folds"),
    ("coverage", "Share of the brain in view", 0.98, 1, _ANY, "part of the brain is cut off"),
    ("cut_surface_cm2", "Cut surface of the brain (cm²)", -_ANY, 1, 10, "part of the brain is cut off"),
    ("missing", "Share of voxels with no value", -_ANY, 0, 0.01, "tissues there are estimates"),
    ("resolution_mm", "Resolution as acquired (mm)", -_ANY, 2, 2.5, "small regions are blurred"),
    ("template_distance", "Distance from a template's size and angle (%)", 8, 15, _ANY, _SCALED),
    ("icv_ml", "Intracranial volume (ml)", 950, 1500, 2150, "the skull or the voxel size may be wrong"),
    ("grey_to_white", "Grey over white matter", 0.9, 1.6, 2.5, "one tissue may have been taken for the other"),
    ("hippocampal_asymmetry", "Hippocampal asymmetry", -_ANY, 0.04, 0.4, "one hippocampus may be misplaced"),
)
CHECKS = {row[0]: QualityCheck(*row[1:]) for row in _CHECKS}


def figures_from(features: Mapping[str, float]) -> dict[str, float]:
    """The figures that follow from a scan's features."""
    left, right = features["hippocampus_left_ml"], features["hippocampus_right_ml"]
    return {
        "contrast": 1 - features["gm_firstorder_Median"] / features["wm_firstorder_Median"],
        "icv_ml": features["icv_ml"],
        "grey_to_white": features["gm_ml"] / features["wm_ml"],
        "hippocampal_asymmetry": abs(left - right) / ((left + right) / 2) if left + right else math.nan,
    }


def qc_warnings(figures: Mapping[str, float]) -> list[str]:
    """A sentence for each figure that is out of its range."""
    return [
        f"{check.title} is {figures[name]:.4g}, where {check.expected} is expected: {check.meaning}."
        for name, check in CHECKS.items()
        if not check.passes(figures[name])
    ]
