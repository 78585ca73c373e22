"""Accuracy by slot, domain and turn. The gold labels alone fix each total, so that two systems share it."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from dst_jax.dialogue import domain_and_type
from dst_jax.evaluation.comparison import Comparison, Comparisons


class Tally(NamedTuple):
    right: int
    total: int

    @property
    def share(self) -> float:
        return self.right / self.total


def tally[Key: Hashable](outcomes: Iterable[tuple[Key, bool]]) -> dict[Key, Tally]:
    """For each key, how many of its outcomes are true."""
    counts = Counter(outcomes)
    return {key: Tally(counts[key, True], counts[key, True] + counts[key, False]) for key, _ in counts}


def by_slot(dialogues: Comparisons, slots: Iterable[str]) -> dict[str, Tally]:
    """Over all turns, so that a slot which both states leave unset is right."""
    wrong, total = Counter(slot for turn in _turns(dialogues) for slot in turn.wrong), sum(map(len, dialogues))
    return {slot: Tally(total - wrong[slot], total) for slot in slots}


def by_gold_slot(dialogues: Comparisons) -> dict[str, Tally]:
    """Over the turns in which the gold state sets the slot."""
    return tally((slot, slot in turn.correct) for turn in _turns(dialogues) for slot in turn.gold)


def by_domain(dialogues: Comparisons) -> dict[str, Tally]:
    """Whether all of a domain's slots are right, over the turns in which the gold state sets one of them."""
    return tally(
        (domain, domain not in _domains(turn.wrong)) for turn in _turns(dialogues) for domain in _domains(turn.gold)
    )


def by_turn_number(dialogues: Comparisons) -> dict[int, Tally]:
    return tally((number, turn.exact) for turns in dialogues for number, turn in enumerate(turns, 1))


def final_turn_by_length(dialogues: Comparisons) -> dict[int, Tally]:
    return tally((len(turns), turns[-1].exact) for turns in dialogues if turns)


def _turns(dialogues: Comparisons) -> Iterator[Comparison]:
    return (turn for turns in dialogues for turn in turns)


def _domains(slots: Iterable[str]) -> set[str]:
    return {domain_and_type(slot)[0] for slot in slots}
