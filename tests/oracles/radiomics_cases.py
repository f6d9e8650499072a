"""Draw synthetic images and masks, and freeze them (.npz) with PyRadiomics 3.0.1's features of them (.csv).

Run with: .peers/pyradiomics/bin/python tests/oracles/radiomics_cases.py
"""

import csv
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from radiomics.featureextractor import RadiomicsFeatureExtractor

rng = np.random.default_rng(0)


def smooth(shape, passes=2):
    field = rng.normal(size=shape)
    for axis in (0, 1, 2) * passes:
        field = field + np.roll(field, 1, axis)
    return field / field.std()


def blobs(shape):
    """Two labels that touch each other and the edge of the image."""
    return np.digitize(smooth(shape, 3), [-0.5, 0.5]).astype(np.uint8)


def cases():
    """Name, image, mask, spacing and binning. Float32 numbers keep the frozen file small."""
    shape = (13, 11, 9)
    yield "smooth", 100 + 20 * smooth(shape), blobs(shape), (1, 1, 1), {"binCount": 32}
    yield "noise", rng.normal(size=shape), blobs(shape), (0.7, 1.3, 3.1), {"binCount": 8}
    yield "negative", -600 + 150 * smooth(shape), blobs(shape), (0.9, 0.9, 2.5), {"binWidth": 25}
    yield "about_zero", smooth(shape), blobs(shape), (2, 0.5, 1), {"binWidth": 0.3}
    yield "two_levels", smooth(shape), blobs(shape), (1, 2, 1), {"binCount": 2}
    yield "on_edges_by_count", rng.integers(-50, 51, shape), blobs(shape), (1, 1, 1.2), {"binCount": 30}
    yield "on_edges_by_width", rng.integers(-9, 10, shape), blobs(shape), (1, 1, 1.2), {"binWidth": 0.2}
    yield "unused_levels", rng.choice([-3, 0, 1, 40, 41, 90], shape), blobs(shape), (1, 1, 1), {"binWidth": 1}
    yield "many_levels", smooth(shape), blobs(shape) > 0, (1, 1, 1), {"binCount": 400}
    yield "checkerboard", np.indices(shape).sum(axis=0) % 2, blobs(shape), (1, 1, 1), {"binWidth": 1}
    yield "fragmented", smooth(shape), rng.random(shape) < 0.25, (0.5, 0.6, 0.7), {"binCount": 6}
    yield "scattered", smooth(shape), rng.random(shape) < 0.02, (3, 1, 2), {"binCount": 5}
    for axis in range(3):
        one_slice = blobs(shape) * (np.indices(shape)[axis] == 4)
        yield f"one_slice_{axis}", 10 * smooth(shape), one_slice, (0.8, 1.1, 4), {"binWidth": 4}
    x, y, _ = np.indices(shape)
    yield "oblique_sheet", smooth(shape), x == y, (1, 1.5, 2), {"binCount": 7}
    for seed in range(8):
        shape, spacing = rng.integers(6, 13, 3), rng.uniform(0.4, 4, 3).round(2)
        binning = {"binCount": int(rng.integers(3, 70))} if seed % 2 else {"binWidth": round(rng.uniform(1, 30), 1)}
        yield f"random_{seed}", rng.uniform(-200, 200) + 50 * smooth(shape, seed % 3), blobs(shape), spacing, binning


def to_itk(array, spacing):
    image = sitk.GetImageFromArray(array.T)
    image.SetSpacing([float(size) for size in spacing])
    return image


def main():
    arrays, rows = {}, []
    for name, image, mask, spacing, binning in cases():
        image, mask = image.astype(np.float32), mask.astype(np.uint8)
        arrays |= {f"{name}.image": image, f"{name}.mask": mask, f"{name}.spacing": np.array(spacing, float)}
        extractor = RadiomicsFeatureExtractor(additionalInfo=False, **binning)
        for label in np.unique(mask[mask > 0]).tolist():
            features = extractor.execute(to_itk(image.astype(float), spacing), to_itk(mask, spacing), label)
            settings = {"case": name, "bin_count": binning.get("binCount"), "bin_width": binning.get("binWidth")}
            rows.append({**settings, "label": label, **{key: f"{value:.10g}" for key, value in features.items()}})
    np.savez_compressed(Path(__file__).with_suffix(".npz"), **arrays)
    with Path(__file__).with_suffix(".csv").open("w", newline="") as table:
        writer = csv.DictWriter(table, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    main()
