"""Predicted states set against gold ones, turn by turn. Every metric is computed from these comparisons."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dst_jax.dialogue import Dialogue, Labels, State, acceptable
from dst_jax.errors import InputError


@dataclass(frozen=True, slots=True)
class Comparison:
    """One turn's two states, and the slots that are set in both with an acceptable value."""

    gold: Labels
    predicted: State
    correct: frozenset[str]

    @property
    def slots(self) -> set[str]:
        """The slots that either state sets."""
        return self.gold.keys() | self.predicted.keys()

    @property
    def exact(self) -> bool:
        return len(self.correct) == len(self.gold) == len(self.predicted)


def compare(gold: Sequence[Dialogue], predicted: Sequence[Sequence[State]]) -> list[list[Comparison]]:
    """A comparison for each turn of each dialogue, aligned by position."""
    if len(gold) != len(predicted):
        raise InputError(f"{len(gold)} gold dialogues, but predictions for {len(predicted)}")
    return [list(_compare_turns(dialogue, states)) for dialogue, states in zip(gold, predicted, strict=True)]


def _compare_turns(dialogue: Dialogue, states: Sequence[State]) -> Iterator[Comparison]:
    if len(dialogue.turns) != len(states):
        raise InputError(f"dialogue {dialogue.id!r}: {len(dialogue.turns)} turns, but {len(states)} predicted states")
    for number, (turn, state) in enumerate(zip(dialogue.turns, states, strict=True), 1):
        if turn.state is None:
            raise InputError(f'dialogue {dialogue.id!r}: turn {number}: no gold "state" to score against')
        correct = frozenset(slot for slot, value in turn.state.items() if state.get(slot) in acceptable(value))
        yield Comparison(turn.state, state, correct)
