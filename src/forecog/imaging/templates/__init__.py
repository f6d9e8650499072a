"""The MNI's ICBM152 2009c symmetric head and the CerebrA atlas, under the notice in `COPYING`."""

from __future__ import annotations

import csv
import re
from functools import cache
from importlib.resources import files
from typing import Literal, NamedTuple

import numpy as np

SPACE = "MNI152NLin2009cSym"
SHAPE = (193, 229, 193)
AFFINE = np.array([[1.0, 0, 0, -96], [0, 1, 0, -132], [0, 0, 1, -78], [0, 0, 0, 1]])
PRIOR_AFFINE = AFFINE @ np.diag([2.0, 2, 2, 1])
CLASSES = ("gm", "wm", "csf", "bone", "soft tissue", "air")


class AtlasRegion(NamedTuple):
    """One CerebrA label. `lobe` is empty outside the cerebral cortex."""

    label: int
    name: str
    side: str
    lobe: str


def _read_table() -> tuple[AtlasRegion, ...]:
    _, *rows = csv.reader((files(__package__) / "cerebra.csv").read_text(encoding="utf-8").splitlines())
    return tuple(AtlasRegion(int(label), *rest) for label, *rest in rows)


def labels_named(*names: str) -> tuple[int, ...]:
    """The labels, on both sides, of the regions with these names."""
    return tuple(region.label for region in REGIONS if region.name in names)


REGIONS = _read_table()
LOBES = ("frontal", "parietal", "temporal", "occipital", "cingulate", "insula")
GROUPS = {
    "ventricles": labels_named("lateral ventricle", "inferior lateral ventricle"),
    "inferior_horn": labels_named("inferior lateral ventricle"),
    "hippocampus": labels_named("hippocampus"),
    "amygdala": labels_named("amygdala"),
    "entorhinal": labels_named("entorhinal"),
    "fusiform": labels_named("fusiform"),
    "middle_temporal": labels_named("middle temporal"),
    **{lobe: tuple(region.label for region in REGIONS if region.lobe == lobe) for lobe in LOBES},
}
"""The regions that studies of Alzheimer's disease use most."""
PARCELS = {re.sub(r"\W", "_", name): labels_named(name) for name in sorted({region.name for region in REGIONS})}
"""Every region of the atlas, under a name that can be a column's."""
CEREBRAL_CORTEX = tuple(region.label for region in REGIONS if region.lobe)


def labels_of(group: str, *, side: Literal["left", "right"] | None = None) -> tuple[int, ...]:
    """The labels of one of `GROUPS`, on one side or both."""
    return tuple(label for label in GROUPS[group] if side in (None, REGIONS[label - 1].side))


def t1() -> np.ndarray:
    """The whole head at 1 mm, as uint8. CSF is near 72, grey matter 171 and white matter 223."""
    return _read("t1")


def intracranial() -> np.ndarray:
    """The inside of the skull at 1 mm, as booleans."""
    return _read("intracranial")


def tissues() -> np.ndarray:
    """Grey matter, white matter and CSF at 1 mm, along the first axis, as uint8 in which 255 is certainty."""
    return _read("tissues")


def priors() -> np.ndarray:
    """Each of `CLASSES` at 2 mm (see `PRIOR_AFFINE`), along the first axis, as uint8 in which 255 is certainty.

    They are softer than `tissues`, and leave more room for CSF, to suit older heads.
    """
    return _read("priors")


def cerebra() -> np.ndarray:
    """CerebrA's labels at 1 mm, as uint8. Cerebral white matter has none."""
    return _read("cerebra")


def territories() -> np.ndarray:
    """At 1 mm, the nearest CerebrA label within 3 mm, as uint8."""
    return _read("territories")


def white_depth() -> np.ndarray:
    """At 2 mm, from -1 in grey matter to 1 deep in cerebral white matter, and -2 far from the latter."""
    return _read("white_depth") * np.float32(3 / 255) - 2


def deep_white() -> np.ndarray:
    """At 2 mm, where nearly everyone has white matter, over 4 mm from the lateral ventricles, as booleans."""
    return _read("deep_white")


@cache
def _read(name: str) -> np.ndarray:
    with (files(__package__) / f"{name}.npz").open("rb") as file, np.load(file) as archive:
        image = archive["image"]
    image.flags.writeable = False
    return image
