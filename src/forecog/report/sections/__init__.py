"""The figures and tables of each section, without their captions.

A function here returns None where its run has nothing to show. The templates in `templates/sections/` call these
functions in the order of the page, and write each caption from the `facts` that come with its figure or table.
"""

from forecog.report.sections import (
    added_value,
    audits,
    classes,
    external,
    groups,
    methods,
    over_folds,
    paper,
    participants,
    performance,
    risk,
    scores,
)

__all__ = [
    "added_value",
    "audits",
    "classes",
    "external",
    "groups",
    "methods",
    "over_folds",
    "paper",
    "participants",
    "performance",
    "risk",
    "scores",
]
