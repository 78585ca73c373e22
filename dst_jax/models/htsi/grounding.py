"""Where the text says each label. The decoder learns to copy those words, and `forms` turns them into the label."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence

from rapidfuzz import process
from rapidfuzz.distance import OSA

from dst_jax.models.htsi.examples import Example, Value
from dst_jax.models.htsi.forms import NEAR_FORMS, Form, Respeller, parts
from dst_jax.models.htsi.words import plain, plain_words

_LONGEST_TIME = 6  # In words: "half past seven in the evening".
_CANDIDATES = 3


def changes(example: Example) -> Iterator[tuple[int, int, Value]]:
    """The turn, slot and value of each label that is new, dontcare apart."""
    for turn, (previous, state) in enumerate(itertools.pairwise([{}, *example.states])):
        if state != previous:
            yield from ((turn, slot, value) for slot, value in state.items() if value and value != previous.get(slot))


def turn_texts(example: Example) -> list[str]:
    """Each turn's plain words, as text in which `as_text` of a value can be sought."""
    return [as_text(tuple(map(plain, words))) for words in example.turns]


def as_text(words: Value) -> str:
    return f"\n{chr(10).join(words)}\n"


def ground(example: Example, respellers: Mapping[int, Respeller]) -> Example:
    """The example with each value as it was said, wherever its slot's respeller leads back to the label."""
    texts, states = turn_texts(example), example.states
    for turn, slot, value in changes(example):
        if slot not in respellers or as_text(value) in texts[turn]:
            continue
        said_before = any(as_text(value) in text for text in texts[:turn])
        # "Two nights" is not the `2` of an earlier turn, but a name said before is better than a near miss now.
        if said_before and respellers[slot].forms <= NEAR_FORMS:
            continue
        turns = example.turns[turn * said_before : turn + 1]
        if variant := next(filter(None, (_variant(w, value, respellers[slot]) for w in reversed(turns))), None):
            states = [dict(state) for state in states] if states is example.states else states
            for state in itertools.takewhile(lambda state: state.get(slot) == value, states[turn:]):  # noqa: B023
                state[slot] = variant
    return Example(example.turns, states)


def _variant(words: Sequence[str], value: Value, respell: Respeller) -> Value | None:
    def spans(lengths: Iterable[int]) -> list[str]:
        return [" ".join(words[start : start + n]) for n in lengths for start in range(1, len(words) - n)]

    if respell.forms <= NEAR_FORMS:
        similar, text = spans(range(max(1, len(value) - 1), len(value) + 2)), as_text(tuple(map(plain, words)))
        closest = process.extract(" ".join(value), similar, scorer=OSA.distance, processor=str.lower, limit=_CANDIDATES)
        found = [span for span, _, _ in closest] + [" ".join(part) for part in parts(value) if as_text(part) in text]
        found = [span for span in found if respell.form_of(plain_words(span), value)]
    else:
        found = spans(range(_LONGEST_TIME, 0, -1) if Form.CLOCK in respell.forms else (1, 2))
        found = [span for span in found if "  " not in span and _starts_number(span.partition(" ")[0], respell)]
    return next((plain_words(span) for span in found if plain_words(respell(span) or "") == value), None)


@functools.lru_cache(maxsize=1 << 16)
def _starts_number(word: str, respell: Respeller) -> bool:
    return word[:1].isdigit() or word.lower() in ("half", "quarter") or respell(word) is not None
