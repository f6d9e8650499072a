"""All the audits, as one table."""

from __future__ import annotations

import pandas as pd

from forecog.evaluation.audits.context import audit_context
from forecog.evaluation.audits.finding import Finding
from forecog.evaluation.audits.giveaways import audit_giveaways
from forecog.evaluation.audits.inputs import audit_inputs
from forecog.evaluation.held_out import HeldOut
from forecog.evaluation.targets import find_targets
from forecog.stats import Bootstrap

FOLDS = 5


def audit(held_out: HeldOut, bootstrap: Bootstrap, *, seed: int) -> pd.DataFrame:
    """Audits make their own folds, since the run's may hold out a whole phase or site, or be no folds at all."""
    examples = held_out.examples
    targets = find_targets(HeldOut(examples, {}, examples.assign_folds(FOLDS, seed)[None], held_out.follow_up))
    findings = [*audit_context(targets, bootstrap), *audit_inputs(targets, bootstrap), *audit_giveaways(examples)]
    return pd.DataFrame(sorted(findings, key=lambda finding: not finding.flagged), columns=list(Finding._fields))
