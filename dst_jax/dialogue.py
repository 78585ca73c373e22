"""Turns, dialogues and schemas: what every other part exchanges."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from dst_jax.errors import InputError, located

DONTCARE = "dontcare"

State = dict[str, str]
# A gold value may list several acceptable strings; training uses the first.
Labels = Mapping[str, str | tuple[str, ...]]


@dataclass(frozen=True, slots=True)
class Turn:
    """What the system said, the user's reply and, in labelled data, the whole state after it."""

    system: str
    user: str
    state: Labels | None = None


@dataclass(frozen=True, slots=True)
class Dialogue:
    id: str
    turns: tuple[Turn, ...]

    @classmethod
    def from_json(cls, record: Any, default_id: str = "") -> "Dialogue":
        """Checks and converts one parsed line of the JSON Lines format."""
        if not isinstance(record, Mapping) or not isinstance(record.get("turns"), list):
            raise InputError('a dialogue must be an object with a list of "turns"')
        turns = []
        for number, turn in enumerate(record["turns"], 1):
            with located(f"turn {number}"):
                turns.append(Turn(turn.get("system", ""), turn["user"], turn.get("state")))
        return cls(str(record.get("id", default_id)), tuple(turns))

    def to_json(self) -> dict[str, Any]:
        turns = [
            {"system": turn.system, "user": turn.user} | ({} if turn.state is None else {"state": dict(turn.state)})
            for turn in self.turns
        ]
        return {"id": self.id, "turns": turns}

    def without_labels(self) -> "Dialogue":
        return Dialogue(self.id, tuple(Turn(turn.system, turn.user) for turn in self.turns))

    def with_states(self, states: Iterable[Labels]) -> "Dialogue":
        pairs = zip(self.turns, states, strict=True)
        return Dialogue(self.id, tuple(Turn(turn.system, turn.user, state) for turn, state in pairs))


@dataclass(frozen=True, slots=True)
class Schema:
    """The slots that a tracker fills, named `domain-type` or just `type`."""

    slots: tuple[str, ...]

    @classmethod
    def infer(cls, dialogues: Iterable[Dialogue]) -> "Schema":
        slots = {slot for dialogue in dialogues for turn in dialogue.turns for slot in turn.state or ()}
        return cls(tuple(sorted(slots)))


def domain_and_type(slot: str) -> tuple[str, str]:
    """Splits `hotel-book day` at its first hyphen. A slot with none has the empty domain."""
    domain, hyphen, slot_type = slot.partition("-")
    return (domain, slot_type) if hyphen else ("", slot)


def acceptable(value: str | tuple[str, ...]) -> tuple[str, ...]:
    """Every string that a gold value accepts."""
    return (value,) if isinstance(value, str) else value
