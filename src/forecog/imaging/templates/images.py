"""The template's images. Each is read on first use and shared, so it is read-only."""

from __future__ import annotations

from functools import cache
from importlib.resources import files

import numpy as np

SPACE = "MNI152NLin2009cSym"
SHAPE = (193, 229, 193)
AFFINE = np.array([[1.0, 0, 0, -96], [0, 1, 0, -132], [0, 0, 1, -78], [0, 0, 0, 1]])
PRIOR_AFFINE = AFFINE @ np.diag([2.0, 2, 2, 1])
CLASSES = ("gm", "wm", "csf", "bone", "soft tissue", "air")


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
