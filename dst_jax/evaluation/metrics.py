"""The metrics, as docs/metrics.md defines them."""

import math
from collections.abc import Iterable, Iterator, Sequence

from dst_jax.dialogue import Dialogue, State, acceptable
from dst_jax.errors import InputError
from dst_jax.evaluation.comparison import Comparison, compare

FLEXIBLE_GOAL_LAMBDA = 0.5


def score(
    gold: Sequence[Dialogue], predicted: Sequence[Sequence[State]], slots: Iterable[str]
) -> dict[str, float | int]:
    """Every metric as a fraction, and the counts. Slot accuracy counts `slots` and any other slot that occurs."""
    dialogues = compare(gold, predicted)
    turns = [turn for dialogue in dialogues for turn in dialogue]
    if not turns:
        raise InputError("there are no turns to score")
    slot_count = len(set(slots).union(slot for turn in turns for slot in turn.slots))
    correct = sum(len(turn.correct) for turn in turns)
    mistakes = sum(len(turn.slots) for turn in turns) - correct
    values = sum(len(turn.gold) + len(turn.predicted) for turn in turns)
    return {
        "joint_goal_accuracy": _mean(turn.exact for turn in turns),
        "final_joint_goal_accuracy": _mean(dialogue[-1].exact for dialogue in dialogues if dialogue),
        "slot_accuracy": 1 - _ratio(mistakes, slot_count * len(turns)),
        "slot_f1": 2 * correct / values if values else 1.0,
        "average_goal_accuracy": _mean(len(turn.correct) / len(turn.gold) for turn in turns if turn.gold),
        "relative_slot_accuracy": _mean(_ratio(len(turn.correct), len(turn.slots)) for turn in turns),
        "flexible_goal_accuracy": _mean(credit for dialogue in dialogues for credit in _flexible_credits(dialogue)),
        "dialogues": len(dialogues),
        "turns": len(turns),
    }


def _flexible_credits(turns: Sequence[Comparison]) -> Iterator[float]:
    """Full credit for an exact turn, none for a new mistake, and part for one that only inherits a mistake."""
    last_mistake = -1
    for index, turn in enumerate(turns):
        if turn.exact:
            yield 1.0
        elif index == 0 or turns[index - 1].exact or not _changes_are_correct(turns[index - 1], turn):
            last_mistake = index
            yield 0.0
        else:
            yield 1 - math.exp(-FLEXIBLE_GOAL_LAMBDA * (index - last_mistake))


def _changes_are_correct(before: Comparison, turn: Comparison) -> bool:
    """Whether every value that is new in this turn, in either state, is matched in the other."""
    # A gold list that gains or loses a spelling is still the same value.
    new_in_gold = {
        slot
        for slot, value in turn.gold.items()
        if set(acceptable(value)).isdisjoint(acceptable(before.gold.get(slot, ())))
    }
    new_in_prediction = {slot for slot, value in turn.predicted.items() if value != before.predicted.get(slot)}
    return new_in_gold | new_in_prediction <= turn.correct


def _mean(values: Iterable[float]) -> float:
    terms = list(values)
    return _ratio(math.fsum(terms), len(terms))


def _ratio(part: float, whole: int) -> float:
    return part / whole if whole else 0.0
