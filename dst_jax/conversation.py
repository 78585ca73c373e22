"""One live dialogue: its turns, the application's own values, and its saved form."""

import copy
import functools
import json
import reprlib
import sys
from collections.abc import Mapping, Sequence
from typing import Any, Self

from dst_jax.calibration import Calibration
from dst_jax.dialogue import State, Turn, domain_and_type
from dst_jax.errors import InputError, located, unknown_name
from dst_jax.models.contract import Belief, Model
from dst_jax.nn.parameters import Params

FORMAT_VERSION = 1


class Conversation:
    """From `Tracker.start` or `Tracker.restore`. One thread at a time may use it."""

    def __init__(self, model: Model, params: Params, calibration: Calibration) -> None:
        self._model, self._params, self._calibration = model, params, calibration
        self._session = model.start()
        self._belief = Belief({}, dict.fromkeys(model.schema.slots, 1.0))
        self._overrides: dict[str, str | None] = {}
        self._events: list[dict[str, str | None]] = []  # The arguments of each `update` and `set`, in order.
        self._text_bytes = 0

    @property
    def state(self) -> State:
        """What the user wants so far. Unset slots are left out."""
        merged = {**self._belief.state, **self._overrides}
        return {slot: value for slot in self._model.schema.slots if (value := merged.get(slot)) is not None}

    @property
    def confidence(self) -> dict[str, float]:
        """For every slot, the probability that it is right. For an unset slot, that errs on the low side."""
        return self._calibration(self._belief.confidence) | dict.fromkeys(self._overrides, 1.0)

    @property
    def nbytes(self) -> int:
        """About how much memory it holds."""
        return self._session.nbytes + self._text_bytes

    def update(self, *, user: str, system: str = "") -> State:
        """Reads what the system said and the user's reply, and returns the whole state so far."""
        for speaker, text in ("user", user), ("system", system):
            if not isinstance(text, str):
                raise InputError(f"{speaker} must be a string, not {type(text).__name__}")
        self.update_together([self], [Turn(system, user)])
        return self.state

    @staticmethod
    def update_together(conversations: Sequence["Conversation"], turns: Sequence[Turn]) -> None:
        """Distinct conversations of one tracker each read a turn, in one batch. After `InputError` none has."""
        first = conversations[0]
        beliefs = first._model.update(first._params, [each._session for each in conversations], turns)
        for conversation, turn, belief in zip(conversations, turns, beliefs, strict=True):
            conversation._believe(belief, turn)

    def set(self, slot: str, value: str | None) -> None:
        """Gives a slot the application's value, or clears it with None. That holds until the user changes it."""
        if slot not in self._model.schema.slots:
            raise unknown_name("slot", str(slot)[:100], self._model.schema.slots)
        if value is not None and not (isinstance(value, str) and value.strip()):
            raise InputError(
                f"{slot}: a value is a string that is not blank, or None to clear it; got {reprlib.repr(value)}"
            )
        self._overrides[slot] = value
        self._record(slot=slot, value=value)

    def copy(self) -> Self:
        """A twin that goes its own way from here."""
        twin = copy.copy(self)
        twin._session, twin._overrides, twin._events = self._session.copy(), dict(self._overrides), list(self._events)
        return twin

    def to_json(self) -> dict[str, Any]:
        """For `Tracker.restore`. It holds what was said and set, and no arrays, so it outlives any model's insides."""
        return {"format_version": FORMAT_VERSION, "events": [dict(event) for event in self._events]}

    def _record(self, **event: str | None) -> None:
        self._events.append(event)
        self._text_bytes += sum(map(sys.getsizeof, (event, *event.values())))

    def _believe(self, belief: Belief, turn: Turn) -> None:
        before, self._belief = self._belief.state, belief
        for slot in self._asked_for(before, turn.user):
            del self._overrides[slot]
        self._record(system=turn.system, user=turn.user)

    def _asked_for(self, before: State, user: str) -> list[str]:
        """The overridden slots to which the user has just given a value."""
        now = self._belief.state

        # The model never learns of an override, so it sees no change when the user insists on the old value.
        # The user's words show that when read afresh, with only the domain for context: "I said the north".
        @functools.cache
        def read_afresh(domain: str) -> State:
            try:
                return self._model.update(self._params, [self._model.start()], [Turn(domain, user)])[0].state
            except InputError:  # The turn was within the limit, and the domain's name takes it past.
                return {}

        return [
            slot
            for slot in self._overrides
            if slot in now
            and (now[slot] != before.get(slot) or now[slot] == read_afresh(domain_and_type(slot)[0]).get(slot))
        ]


def replay(saved: Mapping[str, Any] | str | bytes, conversation: Conversation) -> None:
    """Repeats on `conversation` the calls that `Conversation.to_json` recorded."""
    try:
        record = json.loads(saved) if isinstance(saved, str | bytes) else saved
    except (ValueError, RecursionError) as error:
        raise InputError(f"not JSON ({error})") from None
    match record:
        case {"format_version": version} if version != FORMAT_VERSION:
            raise InputError(
                f"format version {reprlib.repr(version)}; this release reads {FORMAT_VERSION}. Upgrade dst-jax"
            )
        case {"format_version": _, "events": [*events]}:
            for number, event in enumerate(events, 1):
                with located(f"event {number}"):
                    _repeat(event, conversation)
        case _:
            raise InputError('expected "format_version" and a list of "events", as `Conversation.to_json` gives')


def _repeat(event: Any, conversation: Conversation) -> None:
    match event:
        case {"system": system, "user": user}:
            conversation.update(system=system, user=user)
        case {"slot": slot, "value": value}:
            conversation.set(slot, value)
        case _:
            raise InputError('expected "system" and "user", or "slot" and "value"')
