"""Whether the first model beats its comparators."""

from __future__ import annotations

from forecog.report import wording
from forecog.report.document import Note, Tone
from forecog.report.estimates import Estimates

_CLAIMS = {
    "better": "It beats {comparator}",
    "informative": "It beats chance",
    "unclear": "It cannot be told apart from {comparator}",
    "worse": "It is worse than {comparator}",
    "chance": "It is not shown to beat chance",
    "too few": "There are too few people to judge it",
}
_WINS = {"better", "informative"}


def comparison_answer(estimates: Estimates) -> Note:
    """With the figures of the main outcome, and the others in a word."""
    model, verdicts = estimates.first, estimates.verdicts
    if not verdicts:
        return Note(f"Does {model} beat a comparator? Not tested.", "No outcome that it forecasts could be judged.")

    rivals = dict.fromkeys(target.comparator for target in verdicts if target.comparator not in ("", model))
    answer, tone = _in_a_word({row.verdict for row in verdicts.values()})
    (_, main), *others = verdicts.items()
    outcomes: dict[str, list[str]] = {}
    for target, row in others:
        outcomes.setdefault(_CLAIMS[row.verdict].format(comparator=target.comparator), []).append(target.label)
    sentences = [main.text, *(f"{claim} for {wording.listed(labels)}." for claim, labels in outcomes.items())]
    return Note(f"Does {model} beat {wording.listed(rivals) or 'chance'}? {answer}.", " ".join(sentences), tone)


def _in_a_word(verdicts: set[str]) -> tuple[str, Tone]:
    if verdicts <= _WINS:
        return "Yes", "good"
    if verdicts & _WINS:
        return "In part", "caution" if "worse" in verdicts else "neutral"
    if verdicts == {"too few"}:
        return "There are too few people to tell", "caution"
    if "unclear" in verdicts and "worse" not in verdicts:
        return "Not clearly", "neutral"
    return "No", "caution"
