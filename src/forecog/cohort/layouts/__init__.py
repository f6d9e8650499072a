"""The layouts that forecog recognises by their columns."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.layouts.adni.exits import ADNI_EXITS
from forecog.cohort.layouts.adni.forms import ADNI_FORMS, ADNI_PACC
from forecog.cohort.layouts.adni.merged import ADNIMERGE, TADPOLE
from forecog.cohort.layouts.adni.people import ADNI_PEOPLE
from forecog.cohort.layouts.adni.samples import ADNI_SAMPLES, ADNI_UNREAD
from forecog.cohort.layouts.aibl import AIBL, AIBL_UNREAD
from forecog.cohort.layouts.bids import BIDS, CLINICA
from forecog.cohort.layouts.features import FEATURES
from forecog.cohort.layouts.freesurfer import FREESURFER_TABLE, SYNTHSEG
from forecog.cohort.layouts.layout import Field, Layout
from forecog.cohort.layouts.nacc import NACC
from forecog.cohort.layouts.oasis import OASIS_1, OASIS_2, OASIS_3, OASIS_3_DIAGNOSES, OASIS_3_PEOPLE
from forecog.cohort.layouts.tidy import REDCAP, TIDY
from forecog.cohort.sheets import name_key

# In each list, the first that matches is taken.
IMAGING_LAYOUTS = (FREESURFER_TABLE, SYNTHSEG, *ADNI_UNREAD, *ADNI_SAMPLES, FEATURES)
LAYOUTS = (
    *(replace(FEATURES, signature=["participant", "fingerprint"]), FREESURFER_TABLE),
    *(replace(SYNTHSEG, signature=[*SYNTHSEG.signature, "!participant|participant_id"]), *ADNI_UNREAD),
    *(CLINICA, BIDS, TIDY, NACC, TADPOLE, ADNIMERGE, AIBL, AIBL_UNREAD),
    *(*ADNI_SAMPLES, ADNI_PACC, ADNI_FORMS, ADNI_PEOPLE, *ADNI_EXITS),
    *(OASIS_3_DIAGNOSES, OASIS_3, OASIS_3_PEOPLE, OASIS_2, OASIS_1, REDCAP),
)
KNOWN_KEYS = frozenset(key for layout in LAYOUTS for key in layout.keys if len(key) > 1)


def recognise(header: Iterable[str], file_name: str = "", among: Iterable[Layout] = LAYOUTS) -> Layout | None:
    """The first of the layouts that a table with this header and name has, if any."""
    keys = set(map(name_key, header))
    return next((layout for layout in among if layout.matches(keys, file_name)), None)


def usual_measures(name: str) -> list[str]:
    """The measures of the catalogue that tables in the layout of this name can be expected to have."""
    layouts = [layout for layout in LAYOUTS if layout.name == name] or [TIDY]
    usual = {measure for layout in layouts for measure in layout.fields if measure not in layout.unusual}
    return [measure for measure in CATALOGUE if measure in usual]
