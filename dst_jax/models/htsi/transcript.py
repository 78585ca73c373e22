"""Arrays to states, for one dialogue: values come out as they were written."""

import copy
import functools

import numpy as np
from jaxtyping import Float, Int

from dst_jax.dialogue import DONTCARE, Schema, Turn
from dst_jax.models.contract import Belief
from dst_jax.models.htsi.examples import Value
from dst_jax.models.htsi.network import Gate
from dst_jax.models.htsi.speller import Speller
from dst_jax.models.htsi.words import END_ID, WORD, plain


class Transcript:
    def __init__(self, speller: Speller, schema: Schema) -> None:
        self.copy_only: dict[str, int] = {}  # Filled by `Vocabulary.encode`.
        self._speller, self._vocabulary = speller, speller.vocabulary
        self._slots = schema.slots
        self._utterances: list[str] = []
        self._spellings: dict[tuple[str, tuple[int, ...]], str] = {}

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
        state = {}
        for place, gate in enumerate(gates.tolist()):
            slot = self._slots[place]
            if gate == Gate.DONTCARE:
                state[slot] = DONTCARE
            elif gate == Gate.PTR:
                row = [*columns[place].tolist(), END_ID]
                if length := row.index(END_ID):
                    state[slot] = self._spell(slot, tuple(row[:length]))
        return Belief(state, dict(zip(self._slots, confidence.tolist(), strict=True)))

    def _spell(self, slot: str, columns: tuple[int, ...]) -> str:
        """A value's first spelling holds for the whole dialogue."""
        if (slot, columns) not in self._spellings:
            known, generable, copied = self._vocabulary.words, self._vocabulary.generable, list(self.copy_only)
            value = tuple(known[column] if column < generable else copied[column - generable] for column in columns)
            written = functools.cache(lambda: self._as_written(value))
            self._spellings[slot, columns] = self._speller.label(slot, value, written) or written()
        return self._spellings[slot, columns]

    def _as_written(self, value: Value) -> str:
        text = self._find(value) or " ".join(self._find((word,)) or word for word in value)
        return text.lower() if self._vocabulary.lower_case_values else text

    def _find(self, value: Value) -> str | None:
        """The latest stretch of text that consists of these words."""
        for utterance in reversed(self._utterances):
            matches = list(WORD.finditer(utterance))
            forms = tuple(plain(match[0]) for match in matches)
            for start, form in enumerate(forms):
                if form == value[0] and forms[start : start + len(value)] == value:
                    return utterance[matches[start].start() : matches[start + len(value) - 1].end()]
        return None
