"""MRI volumes, PET and spinal fluid, which are noisy views of atrophy, amyloid and tau."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd


class Region(NamedTuple):
    """How the measured volume of one region depends on atrophy and on the scanner."""

    intact_mm3: float
    greatest_loss: float
    """The share that is lost when atrophy is complete."""
    between_people: float
    """The SD of the logarithm of the volume, as is `between_scans`."""
    between_scans: float
    gain_at_3_tesla: float


CORTEX_AND_BRAIN = {
    "WholeBrain": Region(1_105_000, 0.20, 0.03, 0.008, 1.02),
    "Entorhinal": Region(4_350, 0.58, 0.12, 0.06, 1.06),
    "Fusiform": Region(19_200, 0.33, 0.08, 0.025, 1.09),
    "MidTemp": Region(22_200, 0.36, 0.07, 0.02, 1.05),
}
VOLUMES = ("Ventricles", "Hippocampus", *CORTEX_AND_BRAIN, "ICV")
ASSAY_LIMITS = {"ABETA": (200, 1700), "TAU": (80, 1300), "PTAU": (8, 120)}


def measure_biomarkers(visits: pd.DataFrame, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Every biomarker at every visit, whether or not the study records it."""
    person = visits["person"].to_numpy()

    def error(between_people: float, between_visits: float) -> np.ndarray:
        """A log-normal factor for each visit, part of which a person keeps."""
        lasting = rng.normal(0, between_people, person[-1] + 1)
        return rng.lognormal(lasting[person], between_visits)

    amyloid, severity = visits["amyloid"], visits["severity"].clip(upper=3)
    size, high_field = visits["head_size"] * visits["scanner_gain"], visits["field_strength"] == 3
    volumes = {
        "Ventricles": 21_500 * size**1.5 * visits["ventricle_scale"] * error(0.2, 0.02),
        "Hippocampus": 8_200 * size**0.5 * visits["hippocampus_scale"] * error(0.06, 0.02) * 1.04**high_field,
        "ICV": 1_535_000 * size * error(0.01, 0.008) * 0.98**high_field,
    }
    for name, region in CORTEX_AND_BRAIN.items():
        volume = region.intact_mm3 * size**0.85 * (1 - region.greatest_loss * visits["atrophy"])
        volumes[name] = volume * error(region.between_people, region.between_scans) * region.gain_at_3_tesla**high_field

    tau = 195 * np.exp(0.45 * amyloid + 0.1 * severity + 0.3 * visits["tau"]) * error(0.05, 0.05)
    tracers = {
        "FDG": 1.28 * np.exp(-0.085 * severity - 0.035 * amyloid - 0.07 * visits["metabolism"]) * error(0.03, 0.025),
        "PIB": (1.2 + 0.9 * amyloid) * error(0.08, 0.03),
        "AV45": (1.0 + 0.42 * amyloid) * error(0.055, 0.02),
        "FBB": (0.98 + 0.48 * amyloid) * error(0.055, 0.02),
    }
    fluid = {
        "ABETA": (1750 * np.exp(-1.1 * amyloid) * error(0.27, 0.08)).round(1),
        "TAU": tau.round(1),
        "PTAU": (0.093 * 250 * (tau / 250) ** 1.12 * np.exp(0.08 * amyloid) * error(0.06, 0.03)).round(2),
    }

    rounded = {name: volume.round() for name, volume in volumes.items()}
    rounded |= {name: uptake.round(4) for name, uptake in tracers.items()}
    return {name: values.to_numpy() for name, values in (rounded | fluid).items()}
