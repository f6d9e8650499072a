"""How a new cohort differs from the training one in what it records, which no case mix would show."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from forecog.cohort import Cohort
from forecog.evaluation.privacy import enough
from forecog.evaluation.subgroups import in_order
from forecog.tasks import Examples, Observation

if TYPE_CHECKING:
    from forecog.model import Card


def compare_records(card: Card, cohort: Cohort, examples: Examples) -> tuple[str, ...]:
    """A sentence for each difference.

    Args:
        card: The frozen model's.
        cohort: The new cohort.
        examples: What the model was tested on there.
    """
    return (*_deaths(card, cohort, examples), *_onsets(card, examples), *_diagnoses(card, examples))


def _deaths(card: Card, cohort: Cohort, examples: Examples) -> Iterator[str]:
    if not examples.question.endpoint:
        return
    visits = cohort.visits
    dead = visits.loc[visits["diagnosis"].eq("dead"), "participant"]
    deaths = len({*dead} & {*examples.landmarks.participants})
    if deaths and not card.question.competing:
        yield (
            f"It records {deaths:,} death{'s' * (deaths > 1)}, and the model does not allow for death. So the "
            "forecast and observed risks are both as if nobody died first, and are higher than the cohort's own."
        )
    if card.training.competing_events and card.question.competing and not deaths:
        yield (
            "It records no deaths, and the training cohort did. The forecast risks allow for dying first and the "
            "observed ones cannot, so the forecasts may look too low."
        )


def _onsets(card: Card, examples: Examples) -> Iterator[str]:
    if not examples.question.endpoint or "risk" in card.omits or card.is_formula:
        return
    if card.training.onset != examples.observation:
        here, there = _dating(examples.observation), _dating(card.training.onset)
        yield f"Its events are {here}, and those of training were {there}."
    if card.dating_caveat:
        yield f"The model was {card.dating_caveat}."


def _dating(observation: Observation) -> str:
    return f"recorded {observation.words}" if observation.dates_onset else observation.words


def _diagnoses(card: Card, examples: Examples) -> Iterator[str]:
    summarised = (tuple(each.shares) for each in card.training.inputs if each.measure.name == "diagnosis")
    seen = card.training.diagnoses or next(summarised, ())
    diagnosis = examples.landmarks.known["diagnosis"]
    unseen = (diagnosis.notna() & ~diagnosis.isin(seen)).to_numpy()
    if seen and enough(examples.person[unseen]):
        names = " or ".join(in_order(diagnosis[unseen]))
        cases = "people" if len(examples) == examples.people else "landmarks"
        yield f"{unseen.mean():.0%} of its {cases} have a diagnosis that the model never saw ({names})."
