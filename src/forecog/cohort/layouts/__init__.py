"""The layouts that forecog recognises by their columns."""

from forecog.cohort.layouts.adnimerge import ADNIMERGE, TADPOLE
from forecog.cohort.layouts.layout import ROLES, Field, Layout
from forecog.cohort.layouts.oasis import OASIS_1, OASIS_2
from forecog.cohort.layouts.tidy import TIDY

# The first that matches is taken.
LAYOUTS = (TIDY, TADPOLE, ADNIMERGE, OASIS_2, OASIS_1)

__all__ = ["LAYOUTS", "ROLES", "Field", "Layout"]
