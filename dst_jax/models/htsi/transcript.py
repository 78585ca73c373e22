"""Arrays to states, for one dialogue: values come out as they were written."""

import copy
import functools
from collections.abc import Iterator, Mapping

import numpy as np
from jaxtyping import Float, Int

from dst_jax.dialogue import DONTCARE, Schema, Turn
from dst_jax.models.contract import Belief
from dst_jax.models.htsi.clock import TIME_SUFFIX, is_settled
from dst_jax.models.htsi.examples import Value
from dst_jax.models.htsi.network import Gate
from dst_jax.models.htsi.speller import Speller
from dst_jax.models.htsi.words import END_ID, WORD, plain

Columns = tuple[int, ...]


class Transcript:
    def __init__(self, speller: Speller, schema: Schema) -> None:
        self.copy_only: dict[str, int] = {}  # Filled by `Vocabulary.encode`.
        self._speller, self._vocabulary = speller, speller.vocabulary
        self._slots = schema.slots
        self._utterances: list[str] = []
        self._spellings: dict[tuple[str, Columns], str] = {}

    def copy(self) -> "Transcript":
        twin = copy.copy(self)
        twin.copy_only, twin._spellings = dict(self.copy_only), dict(self._spellings)
        twin._utterances = list(self._utterances)
        return twin

    def belief_after(
        self,
        turn: Turn,
        gates: Int[np.ndarray, " J"],
        columns: Int[np.ndarray, "J S"],
        confidence: Float[np.ndarray, " J"],
    ) -> Belief:
        """Call it for each turn in order."""
        self._utterances += turn.system, turn.user
        state, decoded = {}, {}
        for place, gate in enumerate(gates.tolist()):
            slot = self._slots[place]
            if gate == Gate.DONTCARE:
                state[slot] = DONTCARE
            elif gate == Gate.PTR:
                row = [*columns[place].tolist(), END_ID]
                if length := row.index(END_ID):
                    decoded[slot] = tuple(row[:length])
                    state[slot] = self._spell(slot, decoded[slot])
        state |= self._corrected_times(decoded, turn.user)
        return Belief(state, dict(zip(self._slots, confidence.tolist(), strict=True)))

    def _corrected_times(self, decoded: Mapping[str, Columns], user: str) -> Iterator[tuple[str, str]]:
        """After "no, 7:30 am" the decoder writes the same word as before. With two such slots, it may mean either."""
        times = {slot: columns for slot, columns in decoded.items() if slot in self._speller.time_slots}
        firsts = [columns[0] for columns in times.values()]
        for slot, columns in times.items():
            if firsts.count(columns[0]) == 1 and (said := _said(self._words(columns), user, True)) and is_settled(said):
                del self._spellings[slot, columns]
                yield slot, self._spell(slot, columns)

    def _spell(self, slot: str, columns: Columns) -> str:
        """A value's first spelling holds for the whole dialogue."""
        if (slot, columns) not in self._spellings:
            value = self._words(columns)
            written = functools.cache(lambda: self._as_written(value, slot in self._speller.time_slots))
            self._spellings[slot, columns] = self._speller.label(slot, value, written) or written()
        return self._spellings[slot, columns]

    def _words(self, columns: Columns) -> Value:
        known, generable, copied = self._vocabulary.words, self._vocabulary.generable, list(self.copy_only)
        return tuple(known[column] if column < generable else copied[column - generable] for column in columns)

    def _as_written(self, value: Value, is_time: bool) -> str:
        def latest(words: Value, is_time: bool = False) -> str | None:
            return next(filter(None, (_said(words, text, is_time) for text in reversed(self._utterances))), None)

        text = latest(value, is_time) or " ".join(latest((word,)) or word for word in value)
        return text.lower() if self._vocabulary.lower_case_values else text


def _said(value: Value, utterance: str, is_time: bool) -> str | None:
    """The stretch of text that consists of these words. A time takes along an "am" that the decoder left behind."""
    matches = list(WORD.finditer(utterance))
    forms = tuple(plain(match[0]) for match in matches)
    spans = [
        (matches[start].start(), matches[start + len(value) - 1].end())
        for start, form in enumerate(forms)
        if form == value[0] and forms[start : start + len(value)] == value
    ]
    if is_time:
        spans = [
            (start, suffix.end()) for start, end in spans if (suffix := TIME_SUFFIX.match(utterance, end))
        ] or spans
    return utterance[slice(*spans[0])] if spans else None
