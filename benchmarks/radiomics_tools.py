"""Time one radiomics tool on images held in memory, in that tool's own environment. Prints seconds.

python -P radiomics_tools.py TOOL IMAGE MASK REPEATS [CLASS...]
"""

import sys
import time

BINS = 32


def forecog(image_path, mask_path, classes):
    from forecog.radiomics import CLASSES, extract_features, load_image

    image, mask = load_image(image_path), load_image(mask_path)
    return lambda: (
        row for _, row in extract_features(image, mask, bin_count=BINS, classes=classes or CLASSES).iterrows()
    )


def pyradiomics(image_path, mask_path, classes):
    import numpy as np
    import SimpleITK as sitk
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    extractor = RadiomicsFeatureExtractor(binCount=BINS, additionalInfo=False)
    if classes:
        extractor.disableAllFeatures()
        extractor.enableFeaturesByName(**{name: [] for name in classes})
    image, mask = sitk.ReadImage(image_path), sitk.ReadImage(mask_path, sitk.sitkUInt32)
    labels = np.unique(sitk.GetArrayViewFromImage(mask))[1:].tolist()
    return lambda: [extractor.execute(image, mask, label) for label in labels]


def pictologics(image_path, mask_path, classes):
    """Its call for many regions, with only the families that have a counterpart among the 107 features."""
    from pictologics import RadiomicsPipeline, load_image

    renamed = {"shape": ["morphology"], "firstorder": ["intensity", "histogram"], "gldm": ["ngldm"]}
    classes = classes or ["shape", "firstorder", "glcm", "gldm", "glrlm", "glszm", "ngtdm"]
    families = [family for name in classes for family in renamed.get(name, [name])]
    steps = [
        {"step": "discretise", "params": {"method": "FBN", "n_bins": BINS}},
        {"step": "extract_features", "params": {"families": families}},
    ]
    pipeline = RadiomicsPipeline().add_config("same", steps)
    image, mask = load_image(image_path), load_image(mask_path, stored_type=True)
    return lambda: [result["same"] for result in pipeline.run_rois(image, mask, config_names=["same"]).values()]


def main(tool, image_path, mask_path, repeats, *classes):
    measure = {"forecog": forecog, "pyradiomics": pyradiomics, "pictologics": pictologics}[tool](
        image_path, mask_path, classes
    )
    seconds = []
    for _ in range(int(repeats)):
        start = time.perf_counter()
        rows = measure()
        seconds.append(time.perf_counter() - start)
    # A tool that failed quietly would look fast.
    assert all(sum(value == value for _, value in row.items()) >= 90 for row in rows)
    print(min(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
