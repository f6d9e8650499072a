"""CerebrA's label table, and the groups of labels whose volumes are reported."""

from __future__ import annotations

import csv
import re
from importlib.resources import files
from typing import Literal, NamedTuple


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
