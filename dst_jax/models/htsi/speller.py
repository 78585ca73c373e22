"""From the words that the decoder wrote to one of training's labels, where there is one."""

from collections.abc import Callable

from dst_jax.models.htsi.examples import Value
from dst_jax.models.htsi.forms import NEAR_FORMS, Form, IsWord, Respeller, without
from dst_jax.models.htsi.vocabulary import Vocabulary


class Speller:
    def __init__(self, vocabulary: Vocabulary, is_word: IsWord) -> None:
        self.vocabulary, is_word = vocabulary, without(vocabulary.slips, is_word)
        self.respellers = {
            slot: Respeller(forms, vocabulary.labels[slot], is_word, vocabulary.pm_hours.get(slot, ()))
            for slot, forms in vocabulary.forms.items()
        }
        self.time_slots = {slot for slot, respell in self.respellers.items() if Form.CLOCK in respell.forms}

    def label(self, slot: str, value: Value, written: Callable[[], str]) -> str | None:
        """How training spelt the value or its like in this slot, or else how it spelt the value in another."""
        by_slot, respell = self.vocabulary.spellings.get(value, {}), self.respellers.get(slot)
        # Plain words make `7:30` a morning, which the text leaves open.
        if slot in by_slot and not (slot in self.time_slots and written() != by_slot[slot]):
            return by_slot[slot]
        if respell and not (by_slot and respell.forms <= NEAR_FORMS) and (label := respell(written())):
            return label
        return by_slot.get(slot) or next(iter(by_slot.values()), None)
