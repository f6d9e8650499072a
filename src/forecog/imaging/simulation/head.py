"""One synthetic T1 scan, with the truth about it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import nibabel as nib
import numpy as np

from forecog.errors import InputError
from forecog.imaging import templates
from forecog.imaging.simulation.deformation import (
    CSF_INTENSITY,
    GM_INTENSITY,
    anatomy,
    draw_origins,
    draw_placement,
    render,
    smooth_field,
)

DESCRIPTION = "synthetic head made by forecog; not a real person"
SAMPLE_MM = 1.2
LIMITS = {
    "atrophy": (0, 1),
    "ventricle_scale": (1, 4),
    "hippocampus_scale": (0.5, 1),
    "head_size": (0.5, 2),
    "voxel_mm": (0.8, 5),
}


class Scanner(NamedTuple):
    noise: float
    """The SD in each of the signal's two channels, where white matter is about 223."""
    bias: float
    """The greatest log of the bias field."""


SCANNERS = {1.5: Scanner(noise=8.0, bias=0.1), 3.0: Scanner(noise=4.5, bias=0.25)}


@dataclass(frozen=True, eq=False)
class SyntheticHead:
    """A synthetic scan. The labels are uint8, on the image's grid.

    Attributes
    ----------
    tissues
        1 grey matter, 2 white matter, 3 CSF, and 0 outside the skull's cavity.
    regions
        CerebrA's labels, carried along by the deformation.
    volumes
        Millilitres of `gm`, `wm`, `csf`, `icv`, `ventricles` and `hippocampus`, counted from the deformed template
        at about 1 mm, whatever the image's voxel size.
    """

    image: nib.Nifti1Image = field(repr=False)
    tissues: np.ndarray = field(repr=False)
    regions: np.ndarray = field(repr=False)
    volumes: dict[str, float]


def simulate_head(
    *,
    atrophy: float = 0.0,
    ventricle_scale: float | None = None,
    hippocampus_scale: float | None = None,
    head_size: float = 1.0,
    field_strength: float = 3.0,
    voxel_mm: float = 2.0,
    seed: int | Sequence[int] = 0,
) -> SyntheticHead:
    """Make a T1 scan by deforming the template.

    Parameters
    ----------
    atrophy
        From 0 to 1. Widens the sulci, and sets whichever of the two scales is not given.
    ventricle_scale
        Roughly how many times their intact volume the lateral ventricles have, from 1 to 4.
    hippocampus_scale
        Roughly the share of the hippocampi that is left, from 0.5 to 1. The temporal horns grow into the space.
    head_size
        The head's volume over the average.
    field_strength
        1.5 or 3 tesla. The first is noisier, and the second has the stronger bias field.
    voxel_mm
        The side of a voxel, from 0.8 to 5 mm.
    seed
        Sets the head's shape, position, bias field and noise. One seed with two atrophies is one person at two times.

    Returns
    -------
    SyntheticHead
        The image, with its true tissues, regions and volumes.
    """
    ventricle_scale = 4**atrophy if ventricle_scale is None else ventricle_scale
    hippocampus_scale = 1 - atrophy / 2 if hippocampus_scale is None else hippocampus_scale
    check_limits(
        atrophy=atrophy,
        ventricle_scale=ventricle_scale,
        hippocampus_scale=hippocampus_scale,
        head_size=head_size,
        voxel_mm=voxel_mm,
    )
    if field_strength not in SCANNERS:
        raise InputError(f"A field strength of {field_strength} tesla cannot be simulated. Give 1.5 or 3.")
    rng = np.random.default_rng(seed)
    origins = draw_origins(ventricle_scale, hippocampus_scale, rng)
    shape, to_nodes = draw_placement(head_size, voxel_mm, rng)
    signal, tissues, regions, volumes = _sample(origins, shape, to_nodes, atrophy, voxel_mm)
    return SyntheticHead(_nifti(_acquire(signal, SCANNERS[field_strength], rng), voxel_mm), tissues, regions, volumes)


def check_limits(**values: float) -> None:
    for name, value in values.items():
        low, high = LIMITS[name]
        if not low <= value <= high:
            raise InputError(f"A head cannot be simulated with {name} = {value:g}. Give a value from {low} to {high}.")


def _sample(
    origins: np.ndarray, shape: tuple[int, ...], to_nodes: np.ndarray, atrophy: float, voxel_mm: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict[str, float]]:
    """The noiseless image, its tissues, its regions, and their millilitres."""
    samples_a_side = int(np.ceil(voxel_mm / SAMPLE_MM))
    along_a_side = (np.arange(samples_a_side) + 0.5) / samples_a_side - 0.5
    offsets = np.array(list(product(along_a_side, repeat=3))) @ to_nodes[:, :3].T

    signal, tissues, regions = np.zeros(shape, np.float32), np.zeros(shape, np.uint8), np.zeros(shape, np.uint8)
    tissue_voxels, region_voxels = np.zeros(3), np.zeros(256)
    template, darkening = anatomy(), (GM_INTENSITY - CSF_INTENSITY) / 255
    outputs = signal, tissues, regions, tissue_voxels, region_voxels
    render(tuple(template.maps), origins, template.near_brain, to_nodes, offsets, float(atrophy), darkening, *outputs)

    voxels = dict(zip(("gm", "wm", "csf"), tissue_voxels, strict=True), icv=tissue_voxels.sum())
    voxels |= {name: region_voxels[list(templates.GROUPS[name])].sum() for name in ("ventricles", "hippocampus")}
    return signal, tissues, regions, {name: float(count * voxel_mm**3 / 1000) for name, count in voxels.items()}


def _acquire(signal: np.ndarray, scanner: Scanner, rng: np.random.Generator) -> np.ndarray:
    """Add a bias field and Rician noise, and round to the scanner's whole numbers."""
    gain = rng.uniform(1.5, 3)
    signal = signal * np.exp(scanner.bias * smooth_field(signal.shape, rng, bumps=3))
    real, imaginary = scanner.noise * rng.standard_normal((2, *signal.shape), dtype=np.float32)
    return np.rint(gain * np.sqrt((signal + real) ** 2 + imaginary**2)).astype(np.int16)


def _nifti(volume: np.ndarray, voxel_mm: float) -> nib.Nifti1Image:
    affine = nib.affines.from_matvec(voxel_mm * np.eye(3), -voxel_mm * (np.array(volume.shape) - 1) / 2)
    image = nib.Nifti1Image(volume, affine)
    image.set_qform(affine, "scanner")
    image.set_sform(affine, "scanner")
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = DESCRIPTION
    return image
