"""The MNI's ICBM152 2009c symmetric head and the CerebrA atlas, under the notice in `COPYING`."""

from forecog.imaging.templates.images import (
    AFFINE,
    CLASSES,
    PRIOR_AFFINE,
    SHAPE,
    SPACE,
    cerebra,
    intracranial,
    priors,
    t1,
    territories,
    tissues,
)
from forecog.imaging.templates.labels import GROUPS, LOBES, REGIONS, AtlasRegion, labels_named, labels_of

__all__ = [
    "AFFINE",
    "CLASSES",
    "GROUPS",
    "LOBES",
    "PRIOR_AFFINE",
    "REGIONS",
    "SHAPE",
    "SPACE",
    "AtlasRegion",
    "cerebra",
    "intracranial",
    "labels_named",
    "labels_of",
    "priors",
    "t1",
    "territories",
    "tissues",
]
