"""What training shows about each slot: whether its values are chosen or copied, and how they are spelt."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from dst_jax.models.htsi.clock import hours_on_the_clock, usual_pm_hours
from dst_jax.models.htsi.examples import Example, Value, value_words
from dst_jax.models.htsi.forms import NEAR_FORMS, Form, IsWord, Respeller, no_lexicon, without
from dst_jax.models.htsi.grounding import as_text, changes, ground, turn_texts

# Labels are noisy, so what holds for this share of them holds for the slot.
_NEARLY_ALL = 0.95
# A slot is open if it takes this many values to make up nearly all of its labels.
_OPEN_VALUES = 10
_CLOSED_VALUES = 7
# Fewer labels than this cannot show that a slot has no other values.
_ENOUGH_LABELS = 30
# A slot takes a form that leads to known labels only if training needed it this often, and more than it would spoil.
_ENOUGH_MENDED, _ENOUGH_MENDED_SHARE = 5, 0.005
_ENOUGH_SLIPS = 3
_LONE_SAMPLE = 200


class SlotKinds(NamedTuple):
    """Slots are given by their places in the schema."""

    closed: set[int]  # A fixed choice that people put in their own words. It is generated, never copied.
    copied: set[int]  # Its values are many and always said. They are copied, never generated.
    forms: dict[int, Set[Form]]
    pm_hours: dict[int, list[int]]  # The hours that are after noon when said bare.
    slips: list[str]  # Real words that often stood for a label all the same: "theater".


def count_values(examples: Sequence[Example]) -> dict[int, Counter[Value]]:
    counts: defaultdict[int, Counter[Value]] = defaultdict(Counter)
    for example in examples:
        for _, slot, value in changes(example):
            counts[slot][value] += 1
    return counts


def is_open(counts: Counter[Value]) -> bool:
    return _share_of_commonest(counts, _OPEN_VALUES - 1) < _NEARLY_ALL


def survey(
    examples: Sequence[Example], labels: Sequence[Sequence[str]], is_word: IsWord
) -> tuple[SlotKinds, list[Example]]:
    """Also returns the examples, grounded in the forms that it finds."""
    counts = count_values(examples)
    label_counts = {slot: {label: counts[slot][value_words(label)] for label in labels[slot]} for slot in counts}
    forms = {slot: _possible_forms(label_counts[slot]) for slot in counts}
    pm_hours = {slot: usual_pm_hours(label_counts[slot]) for slot in counts if Form.CLOCK in forms[slot]}

    def respellers(is_word: IsWord) -> dict[int, Respeller]:
        return {slot: Respeller(forms[slot], labels[slot], is_word, pm_hours.get(slot, ())) for slot in forms}

    trial = respellers(no_lexicon)
    grounded = [ground(example, trial) for example in examples]
    mends = [
        (slot, said, value)
        for example, as_said in zip(examples, grounded, strict=True)
        for turn, slot, value in changes(example)
        if (said := as_said.states[turn][slot]) != value and forms[slot] == NEAR_FORMS
    ]
    mended = Counter((slot, trial[slot].form_of(said, value)) for slot, said, value in mends)
    odd_words = Counter(word for _, said, value in mends for word in said if word not in value)
    slips = sorted(word for word, count in odd_words.items() if count >= _ENOUGH_SLIPS and is_word(word))
    verbatim, closed = _said_shares(examples), set()
    for slot in [slot for slot in forms if forms[slot] == NEAR_FORMS]:
        values = counts[slot]
        is_reworded = verbatim[slot] + mended[slot, Form.SLIP] / values.total() < _NEARLY_ALL
        if is_reworded and values.total() >= _ENOUGH_LABELS and _share_of_commonest(values, _CLOSED_VALUES) >= 0.99:
            closed.add(slot)
        spoilt = _spoilt(trial[slot], label_counts[slot])
        least = max(_ENOUGH_MENDED, _ENOUGH_MENDED_SHARE * values.total())
        forms[slot] = {form for form in NEAR_FORMS if mended[slot, form] >= max(least, spoilt[form])}
        if slot in closed or not forms[slot]:
            del forms[slot]

    kept = respellers(without(slips, is_word))
    grounded = [
        as_said if as_said.states is example.states else ground(example, kept)
        for example, as_said in zip(examples, grounded, strict=True)
    ]
    shares = _said_shares(grounded)
    copied = {slot for slot, values in counts.items() if is_open(values) and shares[slot] >= _NEARLY_ALL} - closed
    return SlotKinds(closed, copied, forms, pm_hours, slips), grounded


def _possible_forms(label_counts: Mapping[str, int]) -> Set[Form]:
    nearly_all = _NEARLY_ALL * sum(label_counts.values())
    if hours_on_the_clock(label_counts).total() >= nearly_all:
        return {Form.CLOCK}
    numbers = sum(count for label, count in label_counts.items() if label.isdecimal())
    return {Form.NUMBER} if numbers >= nearly_all else NEAR_FORMS


def _spoilt(respeller: Respeller, label_counts: Mapping[str, int]) -> Mapping[Form, float]:
    """How many new values each form would take for others. A label that occurs once stands for a new value."""
    lone = [value_words(label) for label, count in label_counts.items() if count == 1]
    sample = lone[:: len(lone) // _LONE_SAMPLE + 1]
    hits = Counter(form for value in sample for form in {form for _, form in respeller.near(value)})
    return {form: hits[form] * len(lone) / max(len(sample), 1) for form in NEAR_FORMS}


def _share_of_commonest(counts: Counter[Value], values: int) -> float:
    return sum(count for _, count in counts.most_common(values)) / counts.total()


def _said_shares(examples: Sequence[Example]) -> Mapping[int, float]:
    """For each slot, the share of its values that the text has said word for word."""
    said, total = Counter[int](), Counter[int]()
    for example in examples:
        texts = turn_texts(example)
        for turn, slot, value in changes(example):
            total[slot] += 1
            said[slot] += any(as_text(value) in text for text in texts[turn::-1])
    return {slot: said[slot] / total[slot] for slot in total}
