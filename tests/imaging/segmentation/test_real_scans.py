"""Open scans against other programs' results and a phantom's truth."""

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage

from forecog.errors import InputError
from forecog.imaging import templates
from forecog.imaging.segmentation import segment

DLMUSE = {"ventricles": (49, 50, 51, 52), "hippocampus": (47, 48)}


@pytest.fixture
def load(real_data):
    def read(name):
        image = nib.as_closest_canonical(nib.load(real_data / "scans" / f"{name}.nii.gz"))
        return image.get_fdata(dtype=np.float32), image.affine

    return read


def test_the_phantom_is_nearer_its_truth_than_spm_is(load, dice):
    found = segment(*load("t1/brainweb2mm")).tissues
    truth, spm = (load(f"reference/brainweb2mm_{source}")[0] for source in ("truth", "spm"))
    for label in (1, 2, 3):
        assert dice(found == label, truth == label) > dice(spm == label, truth == label)


@pytest.mark.parametrize("scan", ["IXI334", "uih2"], ids=["wide CSF at 2 mm", "3 T at 1 mm"])
def test_tissues_agree_with_spm(load, dice, scan):
    found, spm = segment(*load(f"t1/{scan}")).tissues, load(f"reference/{scan}_spm")[0]
    for label, least in ((1, 0.92), (2, 0.94), (3, 0.81)):
        assert dice(found == label, spm == label) > least


@pytest.mark.parametrize("scan", ["IXI175", "IXI013"], ids=["largest ventricles", "bright marrow"])
def test_regions_agree_with_dlmuse(load, dice, scan):
    found, dlmuse = segment(*load(f"t1/{scan}")), load(f"reference/{scan}_dlmuse")[0]
    assert found.volumes["icv"] == pytest.approx((dlmuse > 0).sum() * 0.008, rel=0.04)
    for group, least in (("ventricles", 0.92), ("hippocampus", 0.73)):
        theirs = np.isin(dlmuse, DLMUSE[group])
        assert dice(np.isin(found.regions, templates.GROUPS[group]), theirs) > least
        assert found.volumes[group] == pytest.approx(theirs.sum() * 0.008, rel=0.08)


def test_confluent_lesions_in_a_stripped_brain_of_ninety(load, dice):
    found, manual = segment(*load("manual/t1/M1128")), load("manual/labels/M1128")[0]
    assert found.volumes["wm_lesions"] > 25
    assert (found.tissues[manual >= 100] == 2).mean() < 0.04
    assert found.volumes["icv"] == pytest.approx(1200, rel=0.04)  # OASIS's own estimate.
    for group, least in (("ventricles", 0.88), ("hippocampus", 0.81)):
        assert dice(np.isin(found.regions, templates.GROUPS[group]), np.isin(manual, DLMUSE[group])) > least


@pytest.mark.parametrize(("scan", "least_dice", "most_false_ml"), [("ms07", 0.18, 0.2), ("ms19", 0.6, 13)])
def test_lesions_agree_with_experts(load, dice, scan, least_dice, most_false_ml):
    found, experts = segment(*load(f"clinical/t1/{scan}")).lesions, load(f"clinical/reference/{scan}_lesions")[0] > 0
    assert dice(found, experts) > least_dice
    assert (found & ~experts).sum() / 1000 < most_false_ml


def test_cutting_away_the_face_and_forehead_changes_little(load):
    (volume, affine), (dlmuse, _) = load("t1/IXI448"), load("reference/IXI448_dlmuse")
    _, y, z = np.indices(volume.shape) / np.reshape(volume.shape, (3, 1, 1, 1))
    face = (y - z > 0.1) & ~ndimage.binary_dilation(dlmuse > 0, iterations=3)
    whole, defaced = (segment(each, affine).volumes for each in (volume, volume * ~face))
    for name in ("gm", "wm", "icv", "ventricles", "hippocampus"):
        assert defaced[name] == pytest.approx(whole[name], rel=0.02)


def test_a_scanner_artefact_is_not_a_head(load):
    with pytest.raises(InputError, match="no head"):
        segment(*load("not_a_head"))
