"""Every figure in docs/methods/segmentation.md.

python -m benchmarks.segmentation OUT [agreement] [cortex] [alterations] [synthetic]

`agreement` runs `forecog mri` on the open scans into OUT, or reuses what is there, and draws contact sheets.
`cortex` does likewise for thickness, cortical volumes, lesions and the offsets from FreeSurfer.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.image import imsave
from scipy import ndimage

from benchmarks import cortex
from benchmarks.altered_scans import head_with_cortex, tightly_stripped, with_lesions, with_noise
from benchmarks.references import LESION_MASK, SCANS, dice, read, result
from benchmarks.timing import print_table
from forecog.imaging import process_scans, templates
from forecog.imaging.segmentation import Segmentation, segment
from forecog.imaging.simulation import simulate_head

TISSUES = {"gm": 1, "wm": 2, "csf": 3}
# The manual labels and DLMUSE number their regions alike.
THEIR_LABELS = {"hippocampus": (47, 48), "amygdala": (31, 32), "ventricles": (49, 50, 51, 52)}
THEIR_WHITE_MATTER, THEIR_FIRST_CORTEX = (44, 45), 100
LOBES = ("frontal", "parietal", "temporal", "occipital")
THICKNESSES = ("cortex", "entorhinal")
LESIONS_ML = {"t1/IXI274": 10, "t1/IXI383": 30, "t1/IXI443": 45, "t1/uih2": 60, "manual/t1/M1113": 50}

Row = tuple[object, ...]


def error(ours: pd.Series, theirs: pd.Series) -> str:
    return f"{(ours / theirs - 1).abs().mean():.1%}"


def compare_regions(out: Path, scan: str, reference: Path) -> dict[str, float]:
    (theirs, affine), regions = read(reference), result(out, scan, "atlas-CerebrA_dseg")
    voxel_ml = abs(np.linalg.det(affine)) / 1000
    row = {"icv_ml": (theirs > 0).sum() * voxel_ml}
    for name, labels in THEIR_LABELS.items():
        row[f"{name}_dice"] = dice(np.isin(regions, templates.GROUPS[name]), np.isin(theirs, labels))
        row[f"{name}_ml"] = np.isin(theirs, labels).sum() * voxel_ml
    return row


def confusions(out: Path, scan: str, reference: Path) -> tuple[float, float]:
    """The share of the cortex that is taken for white matter, and of the white matter for grey."""
    theirs, tissues = read(reference)[0], result(out, scan, "dseg")
    cortex, white = theirs >= THEIR_FIRST_CORTEX, np.isin(theirs, THEIR_WHITE_MATTER)
    return (tissues[cortex] == 2).mean(), (tissues[white] == 1).mean()


def region_rows(against: str, ours: pd.DataFrame, theirs: pd.DataFrame) -> Iterator[Row]:
    for name in THEIR_LABELS:
        found, true = ours.loc[theirs.index, f"{name}_ml"], theirs[f"{name}_ml"]
        figures = f"{theirs[f'{name}_dice'].mean():.3f}, {error(found, true)}, {found.corr(true):.3f}"
        yield f"{name}: Dice, error, r", against, len(theirs), figures


def against_manual_labels(out: Path) -> Iterator[Row]:
    known = pd.read_csv(SCANS / "manual/scans.csv", index_col="scan")
    ours = process_scans(SCANS / "manual/t1", out).features().set_index("participant")
    labels = {scan: SCANS / f"manual/labels/{scan}.nii.gz" for scan in known.index}
    theirs = pd.DataFrame({scan: compare_regions(out, scan, path) for scan, path in labels.items()}).T
    yield from region_rows("manual labels", ours, theirs)
    worst = np.max([confusions(out, scan, path) for scan, path in labels.items()], axis=0)
    yield "most cortex taken for WM, and WM for GM", "manual labels", len(known), f"{worst[0]:.1%}, {worst[1]:.1%}"
    yield "ICV: error", "eTIV", len(known), error(ours["icv_ml"], known["etiv_ml"])

    pairs = ours[known["person"].duplicated(keep=False)].groupby(known["person"])
    for column in ("hippocampus_ml", "gm_ml", "whole_brain_ml", "cortex_thickness_mm", "entorhinal_thickness_mm"):
        differences = (pairs[column].max() - pairs[column].min()) / pairs[column].mean()
        yield f"{column}: difference", "a rescan", len(differences), f"{differences.mean():.1%}"


def against_other_programs(out: Path) -> Iterator[Row]:
    known = pd.read_csv(SCANS / "scans.csv", index_col="scan")
    ours = process_scans(SCANS / "t1", out).features().set_index("participant")

    def references(source: str) -> dict[str, Path]:
        return {path.name.split("_")[0]: path for path in sorted(SCANS.glob(f"reference/*_{source}.nii.gz"))}

    def overlaps(maps: list[tuple[np.ndarray, np.ndarray]]) -> str:
        return " / ".join(f"{np.mean([dice(a == k, b == k) for a, b in maps]):.3f}" for k in TISSUES.values())

    for source in ("spm", "truth"):
        maps = [(result(out, scan, "dseg"), read(path)[0]) for scan, path in references(source).items()]
        yield "Dice: GM / WM / CSF", source, len(maps), overlaps(maps)
    maps = [(read(references("spm")[scan])[0], read(path)[0]) for scan, path in references("truth").items()]
    yield "SPM's own Dice", "truth", len(maps), overlaps(maps)
    errors = (error(ours[f"{name}_ml"], known[f"spm_{name}_ml"]) for name in TISSUES)
    yield "error: GM / WM / CSF", "spm", known["spm_gm_ml"].count(), " / ".join(errors)

    theirs = pd.DataFrame({scan: compare_regions(out, scan, path) for scan, path in references("dlmuse").items()}).T
    yield from region_rows("dlmuse", ours, theirs)
    yield "ICV: error", "dlmuse", len(theirs), error(ours["icv_ml"], theirs["icv_ml"])


def draw_contact_sheet(out: Path) -> None:
    """Three views a scan: deep regions in red, temporal cortex in green, lesions in blue and the cavity in white."""
    deep = [label for name in THEIR_LABELS for label in templates.GROUPS[name]]
    temporal = templates.labels_named("entorhinal", "fusiform", "middle temporal")
    tiles = []
    for path in sorted(out.rglob("*_atlas-CerebrA_dseg.nii.gz")):
        kinds = ("desc-preproc_T1w", "dseg", "atlas-CerebrA_dseg", LESION_MASK)
        paths = (path.with_name(path.name.replace("atlas-CerebrA_dseg", kind)) for kind in kinds)
        image, tissues, regions, lesions = (read(each)[0] for each in paths)
        image = image / (1.2 * np.median(image[tissues == 2]))
        x, y, _ = centre_of(regions, templates.labels_of("hippocampus", side="right"))
        _, _, z = centre_of(regions, templates.GROUPS["ventricles"])
        box = ndimage.find_objects(ndimage.maximum_filter(tissues > 0, 7).astype(np.uint8))[0]
        for plane in ((x, *box[1:]), (box[0], y, box[2]), (*box[:2], z)):
            labels = regions[plane]
            masks = np.isin(labels, deep), np.isin(labels, temporal), lesions[plane] > 0, tissues[plane] > 0
            tiles.append(outlined(image[plane], masks))
    tiles += [0 * tiles[0]] * (-len(tiles) % 9)
    imsave(out.with_suffix(".png"), np.vstack([np.hstack(tiles[k : k + 9]) for k in range(0, len(tiles), 9)]))


def centre_of(regions: np.ndarray, labels: tuple[int, ...]) -> np.ndarray:
    return np.argwhere(np.isin(regions, labels)).mean(axis=0).astype(int)


def outlined(image: np.ndarray, masks: tuple[np.ndarray, ...], size: int = 260) -> np.ndarray:
    zoom = size / np.array(image.shape)
    picture = np.repeat(ndimage.zoom(np.nan_to_num(image), zoom, order=1).clip(0, 1)[..., None], 3, axis=2)
    for colour, mask in reversed(list(zip([*np.eye(3), np.ones(3)], masks, strict=True))):
        mask = ndimage.zoom(mask.astype(float), zoom, order=1) > 0.5
        picture[mask & ~ndimage.binary_erosion(mask)] = colour
    return np.rot90(picture)


def altered(name: str, volume: np.ndarray, plain: Segmentation) -> Iterator[tuple[str, np.ndarray]]:
    yield f"{LESIONS_ML[name]} ml of lesions", with_lesions(volume, plain, ml=LESIONS_ML[name])
    yield "3% noise", with_noise(volume, plain, share=0.03)
    if not plain.quality.stripped:
        yield "stripped at the skull", volume * (plain.tissues > 0)
        yield "stripped at the brain", tightly_stripped(volume, plain)


def alterations() -> Iterator[Row]:
    for name in LESIONS_ML:
        volume, affine = read(SCANS / f"{name}.nii.gz")
        plain = segment(volume, affine)
        for title, changed in altered(name, volume.astype(np.float32), plain):
            segmentation = segment(changed, affine)
            found = segmentation.volumes
            change = {key: 100 * (found[key] / plain.volumes[key] - 1) for key in found if plain.volumes[key]}
            worst = [max((change[key] for key in keys), key=abs) for keys in (LOBES, ("cingulate", "insula"))]
            changes = *(change[key] for key in ("gm", "wm", "icv", "hippocampus")), *worst
            changes += tuple(100 * (segmentation.thickness[key] / plain.thickness[key] - 1) for key in THICKNESSES)
            yield Path(name).name, title, *(f"{each:+.1f}" for each in changes), found["wm_lesions"]


def synthetic() -> Iterator[Row]:
    for thickness in (1.5, 2.5, 3.5):
        found = segment(*head_with_cortex(thickness)).thickness
        lobes = [found[lobe] for lobe in templates.LOBES]
        yield f"cortex of {thickness} mm", f"{found['cortex']:.2f} (lobes {min(lobes):.2f} to {max(lobes):.2f})"
    for voxel_mm in (1, 2):
        heads = [simulate_head(atrophy=atrophy, voxel_mm=voxel_mm, seed=11) for atrophy in (0, 0.5, 1)]
        measured = pd.DataFrame([segment(head.image.get_fdata(), head.image.affine).volumes for head in heads])
        true = pd.DataFrame([head.volumes for head in heads])
        for name in ("ventricles", "hippocampus"):
            yield f"slope of {name} at {voxel_mm} mm", float(np.polyfit(true[name], measured[name], 1)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("parts", nargs="*", default=["agreement", "cortex", "alterations", "synthetic"])
    options = parser.parse_args()
    if "agreement" in options.parts:
        for folder, rows in (("manual", against_manual_labels), ("t1", against_other_programs)):
            print_table(("measure", "against", "scans", "forecog"), rows(options.out / folder))
            draw_contact_sheet(options.out / folder)
    if "cortex" in options.parts:
        cortex.report(options.out)
        for folder in ("freesurfer", "clinical"):
            draw_contact_sheet(options.out / folder)
    if "alterations" in options.parts:
        changes = ("GM %", "WM %", "ICV %", "hippocampus %", "worst lobe %", "cingulate or insula %")
        changes += tuple(f"{name} thickness %" for name in THICKNESSES)
        print_table(("scan", "alteration", *changes, "lesions, ml"), alterations())
    if "synthetic" in options.parts:
        print_table(("synthetic head", "measured"), synthetic())


if __name__ == "__main__":
    main()
