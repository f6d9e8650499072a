"""What makes a scan doubtful. Each check looks at one scan alone, so no other participant decides its verdict."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple


class QualityCheck(NamedTuple):
    title: str
    low: float
    high: float
    meaning: str

    def passes(self, value: float | None) -> bool:
        return value is not None and self.low <= value <= self.high

    @property
    def expected(self) -> str:
        if math.isinf(self.low):
            return f"at most {self.high:g}"
        return f"at least {self.low:g}" if math.isinf(self.high) else f"{self.low:g} to {self.high:g}"


# Large ventricles lower the fit, the overlap and the Jacobian. Those limits are loose, lest patients be singled out.
CHECKS = {
    "affine_fit": QualityCheck("Fit to the template", 0.5, math.inf, "the head may be misplaced"),
    "template_overlap": QualityCheck(
        "Overlap with the template", 0.65, math.inf, "the warp or the tissues may be wrong"
    ),
    "contrast": QualityCheck(
        "Contrast of grey and white matter", 0.12, math.inf, "the scan is blurred or poorly weighted"
    ),
    "contrast_to_noise": QualityCheck(
        "Contrast to noise", 1.4, math.inf, "grey and white matter are hard to tell apart"
    ),
    "signal_to_noise": QualityCheck("Signal to noise", 10, math.inf, "the scan is noisy"),
    "bias_range": QualityCheck("Range of the bias field", -math.inf, 3, "brightness is very uneven"),
    "smallest_jacobian": QualityCheck("Smallest Jacobian", 0.01, math.inf, "the warp nearly folds"),
    "coverage": QualityCheck("Share of the brain in view", 0.98, math.inf, "part of the brain is cut off"),
    "missing": QualityCheck("Share of voxels with no value", -math.inf, 0.01, "tissues there are estimates"),
    "voxel_mm": QualityCheck("Longest side of a voxel (mm)", -math.inf, 2.5, "small regions are blurred"),
    "icv_ml": QualityCheck("Intracranial volume (ml)", 950, 2150, "the skull or the voxel size may be wrong"),
    "grey_to_white": QualityCheck("Grey over white matter", 0.9, 2.3, "one tissue may have been taken for the other"),
    "hippocampal_asymmetry": QualityCheck("Hippocampal asymmetry", -math.inf, 0.4, "one hippocampus may be misplaced"),
}


def figures_from(features: Mapping[str, float]) -> dict[str, float]:
    left, right = features["hippocampus_left_ml"], features["hippocampus_right_ml"]
    return {
        "contrast": 1 - features["gm_firstorder_Median"] / features["wm_firstorder_Median"],
        "icv_ml": features["icv_ml"],
        "grey_to_white": features["gm_ml"] / features["wm_ml"],
        "hippocampal_asymmetry": abs(left - right) / ((left + right) / 2) if left + right else math.nan,
    }


def qc_warnings(figures: Mapping[str, float]) -> list[str]:
    return [
        f"{check.title} is {figures[name]:.4g}, where {check.expected} is expected: {check.meaning}."
        for name, check in CHECKS.items()
        if not check.passes(figures[name])
    ]
