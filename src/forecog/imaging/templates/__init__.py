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
    white_depth,
)
from forecog.imaging.templates.labels import (
    CEREBRAL_CORTEX,
    GROUPS,
    LOBES,
    PARCELS,
    REGIONS,
    AtlasRegion,
    labels_named,
    labels_of,
)

__all__ = [
    "AFFINE",
    "CEREBRAL_CORTEX",
    "CLASSES",
    "GROUPS",
    "LOBES",
    "PARCELS",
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
    "white_depth",
]
