"""Signs that a scan is spoiled or has been processed: motion, gadolinium, a cut-off brain, resampling and scaling."""

from __future__ import annotations

from itertools import product

import numpy as np
from scipy import fft, ndimage

from forecog.imaging import templates
from forecog.imaging.features import WHITE, Normalised
from forecog.imaging.quality import SD_PER_MAD
from forecog.imaging.segmentation import Segmentation
from forecog.imaging.segmentation.grid import Grid, regrid, smooth

_GREY_MATTER, _WHITE_MATTER = 1, 2
_COARSE_MM = 2
_BLUR_MM = 1.2
_BRIGHT = 1.3
"""No tissue is this many times as bright as white matter, unless it has taken up gadolinium."""
_FEWEST_VOXELS = 500

_THICK_MM = 2.5
_CUBE_MM = 80
_FREQUENCY_STEP = 1 / 40
"""In cycles a millimetre."""
_LOST_POWER = 5
_NOTCH_DEPTH = 3
_CUT_OFF_CYCLES = 0.6
"""Smoothly interpolated slices have lost their power by this many cycles a slice."""


def enhancement(normalised: Normalised) -> float:
    """The percentage of the skull's cavity that is far brighter than white matter, as enhanced veins and dura are."""
    step = round(normalised.affine[0, 0])
    cavity = templates.intracranial()[::step, ::step, ::step]
    return 100 * float(np.mean(normalised.image[cavity] > _BRIGHT * WHITE))


def template_distance(to_mni: np.ndarray) -> float:
    """How far a head is from the template's size, shape and angle, as a percentage.

    It is the greatest distance that the affine to the template moves any point, apart from its translation, over
    that point's distance from the centre. The template is larger than almost any real head, and above all taller.
    """
    return 100 * float(np.linalg.norm(to_mni[:3, :3] - np.eye(3), ord=2))


def cut_surface(segmentation: Segmentation) -> float:
    """The area in cm² at which the brain meets the edge of the image, or the zeros that pad a resampled one.

    A stripped brain is surrounded by zeros, so there only white matter counts, which cortex would have covered.
    The brainstem always leaves the image, and never counts.
    """
    spacing = Grid(segmentation.tissues.shape, segmentation.affine).spacing
    steps = np.maximum(np.round(_COARSE_MM / spacing), 1).astype(int)
    thinned = tuple(slice(None, None, step) for step in steps)
    face_areas = np.prod(spacing * steps) / (spacing * steps) / 100

    brainstem = np.isin(segmentation.regions[thinned], templates.labels_named("brainstem"))
    tissues = segmentation.tissues[thinned] * ~brainstem
    brain = (tissues == _GREY_MATTER) | (tissues == _WHITE_MATTER)
    padding = _padding(segmentation.corrected[thinned])
    exposed = tissues == _WHITE_MATTER if segmentation.quality.stripped else brain

    area = 0.0
    for axis, face_area in enumerate(face_areas):
        at_edge = brain.take([0, -1], axis).sum()
        beside_padding = (exposed & ndimage.maximum_filter1d(padding, 3, axis)).sum()
        area += face_area * float(at_edge + beside_padding)
    return area


def resolution(segmentation: Segmentation) -> float:
    """The longest side of a voxel in mm, or the thickness of the slices from which the voxels were interpolated.

    The thickness is read from the power spectrum of a cube in the middle of the brain, and is rounded to a whole
    millimetre. Only thick slices are reported, since scanners themselves interpolate thin ones.
    """
    grid = Grid(segmentation.tissues.shape, segmentation.affine)
    voxel_mm = float(grid.spacing.max())
    if voxel_mm > _THICK_MM:
        return voxel_mm

    centre = grid.thinned(4).points_of(segmentation.tissues[::4, ::4, ::4] > 0).mean(axis=1, keepdims=True)
    cube = np.nan_to_num(segmentation.corrected[grid.box_around(centre, margin=_CUBE_MM / 2)])
    thickness = _slice_thickness(cube, grid.spacing)
    return round(thickness) if thickness > _THICK_MM else voxel_mm


def motion(segmentation: Segmentation, white: float) -> dict[str, float]:
    """Motion copies edges along a phase axis: as `ringing` in deep white matter, and as `ghosting` in the air.

    Both are percentages of white matter's intensity. Without air, as after skull-stripping, ghosting is 0.
    """
    native = Grid(segmentation.corrected.shape, segmentation.affine)
    step = max(1, round(_COARSE_MM / native.spacing.mean()))
    grid, thinned = native.thinned(step), np.s_[::step, ::step, ::step]
    volume = segmentation.corrected
    volume = np.nan_to_num(volume) if np.isnan(volume.max()) else volume
    image = regrid(volume, native, grid, blur=_BLUR_MM) / np.float32(white)

    tissues = segmentation.tissues[thinned]
    healthy_white = (tissues == _WHITE_MATTER) & ~segmentation.lesions[thinned]
    deep_white = smooth(healthy_white, grid, 2) > 0.97
    air = _air_beside_brain(image, volume[thinned] > 0, tissues > 0, grid)
    return {"ringing": _ringing(image, deep_white), "ghosting": _ghosting(image, air, grid)}


def _padding(image: np.ndarray) -> np.ndarray:
    """The solid zeros around a head, without those in its bone or its ventricles."""
    empty = np.pad(~(image > 0), 3, constant_values=True)
    solid = ndimage.maximum_filter(ndimage.minimum_filter(empty, 5), 5)
    parts, _ = ndimage.label(solid)
    return (parts == parts[0, 0, 0])[3:-3, 3:-3, 3:-3]


def _slice_thickness(cube: np.ndarray, spacing: np.ndarray) -> float:
    """The thickness in mm that interpolation has left its mark of, or 0.

    Across slices of thickness T, linear and nearest-neighbour interpolation leave a notch in the spectrum at the
    frequency 1 / T. Smoother kernels instead cut the spectrum off, so that it falls far below that along the slices.
    """
    power, frequencies = _power_spectrum(cube, spacing)
    principal = _principal_directions(power, frequencies)
    directions = [*np.eye(3), *principal, _emptiest_direction(principal, power, frequencies)]
    spectra = np.array([_spectrum_along(direction, power, frequencies) for direction in directions])
    along_slices = np.median(spectra[3:6], axis=0)
    last = spectra.shape[1] - 1

    thicknesses = [0.0]
    for spectrum in spectra:
        notches = [
            place
            for place in range(3, last - 1)
            if spectrum[place] <= spectrum[place + 1] and _NOTCH_DEPTH * spectrum[place] < np.median(spectrum[place:])
        ]
        lost = 3 + np.flatnonzero(_LOST_POWER * spectrum[3:] < along_slices[3:])
        if notches and not (lost.size and lost[0] < notches[0] * _CUT_OFF_CYCLES):
            thicknesses.append(1 / (notches[0] * _FREQUENCY_STEP))
        elif lost.size:
            thicknesses.append(_CUT_OFF_CYCLES / (lost[0] * _FREQUENCY_STEP))
    return max(thicknesses)


def _power_spectrum(cube: np.ndarray, spacing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The power (N) at the frequencies (3, N) that a 1 mm scan, and this one, can hold in every direction."""
    window = np.einsum("i,j,k->ijk", *(np.hanning(size).astype(np.float32) for size in cube.shape))
    power = np.abs(fft.rfftn((cube / cube.mean() - 1) * window)) ** 2

    kinds = (fft.fftfreq, fft.fftfreq, fft.rfftfreq)
    axes = [kind(size, step) for kind, size, step in zip(kinds, cube.shape, spacing, strict=True)]
    x, y, z = np.ix_(*axes)
    nyquist = 0.5 / max(spacing.max(), 1)
    kept = np.nonzero(x**2 + y**2 + z**2 < nyquist**2)
    return power[kept] + 1e-12, np.array([axis[places] for axis, places in zip(axes, kept, strict=True)])


def _principal_directions(power: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Three directions, as rows, from the one with the least fine detail to the one with the most.

    They are the eigenvectors of ``sum(e u u')`` over the high frequencies, where ``u`` is a frequency's direction and
    ``e`` is its log power less the mean at that radius.
    """
    radius = np.linalg.norm(frequencies, axis=0)
    fine = radius > 0.4 * radius.max()
    log_power = np.log(power[fine])

    shell = (radius[fine] / _FREQUENCY_STEP).astype(int)
    shell_means = np.bincount(shell, log_power) / np.maximum(np.bincount(shell), 1)
    excess = log_power - shell_means[shell]

    directions = frequencies[:, fine] / radius[fine]
    anisotropy = (directions * excess) @ directions.T
    return np.linalg.eigh(anisotropy).eigenvectors.T


def _emptiest_direction(principal: np.ndarray, power: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Refine the first principal direction, since the notch of oblique slices shows only within a few degrees."""
    offsets = np.array(list(product(np.linspace(-0.12, 0.12, 5), repeat=2)))
    candidates = principal[0] + offsets @ principal[1:]
    candidates /= np.linalg.norm(candidates, axis=1, keepdims=True)
    spectra = np.array([_spectrum_along(direction, power, frequencies) for direction in candidates])
    return candidates[np.log(spectra[:, 3:] + 1e-12).sum(axis=1).argmin()]


def _spectrum_along(direction: np.ndarray, power: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """The mean power in each plane across a direction, in steps of `_FREQUENCY_STEP`."""
    plane = np.rint(np.abs(direction @ frequencies) / _FREQUENCY_STEP).astype(int)
    count = int(np.abs(frequencies).max() / _FREQUENCY_STEP)
    totals = np.bincount(plane, power, count)[:count]
    sizes = np.bincount(plane, minlength=count)[:count]
    return totals / np.maximum(sizes, 1)


def _ringing(image: np.ndarray, deep_white: np.ndarray) -> float:
    """The ripple along the roughest axis beyond that along the smoothest. Noise is alike along all of them."""
    if deep_white.sum() < _FEWEST_VOXELS:
        return 0.0
    places = np.flatnonzero(deep_white)
    spreads = []
    for stride in np.array(image.strides) // image.itemsize:
        neighbours = image.take(places - stride, mode="clip") + image.take(places + stride, mode="clip")
        ripple = image.take(places) - neighbours / 2
        spreads.append(SD_PER_MAD * np.median(np.abs(ripple)))
    return 100 * float(np.sqrt(max(spreads) ** 2 - min(spreads) ** 2))


def _air_beside_brain(image: np.ndarray, has_signal: np.ndarray, cavity: np.ndarray, grid: Grid) -> np.ndarray:
    """Only the air level with the top half of the brain counts, since the eyes and the throat move in everyone."""
    head = smooth(image > 0.35, grid, 4) + smooth(cavity, grid, 8)
    heights = np.flatnonzero(cavity.any(axis=(0, 1)))
    air = (head < 0.01) & (smooth(has_signal, grid, 2) > 0.7)
    air[..., : heights[len(heights) // 2]] = air[..., heights[-1] :] = False
    return air


def _ghosting(image: np.ndarray, air: np.ndarray, grid: Grid) -> float:
    """The standard deviation of the air's intensity at the scale of 2 to 8 mm, which noise hardly reaches."""
    if air.sum() < _FEWEST_VOXELS:
        return 0.0
    fine, broad = (smooth(image * air, grid, blur)[air] / smooth(air, grid, blur)[air] for blur in (2, 8))
    return 100 * float(np.std(fine - broad))
