"""One form for each meaning: from a value as it was said to the label that training would have given it."""

import functools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from enum import StrEnum

from rapidfuzz import process
from rapidfuzz.distance import OSA

from dst_jax.models.htsi import clock
from dst_jax.models.htsi.examples import Value
from dst_jax.models.htsi.words import plain_words

# Whether a plain word is a real one, and so no slip of the finger.
IsWord = Callable[[str], bool]

# A slip differs from its label in at most this share of a word's letters, and in this many in all.
_SLIP_SHARE, _SLIP_EDITS = 0.25, 3
# Where this many other words agree, any one letter of a word may be a slip, and so may a small word more or less.
_TELLING_WORDS, _SMALL_WORD_LETTERS = 2, 3
_STEM_LETTERS, _ENDING_LETTERS = 4, 2
_SHORT_FORM_LETTERS, _SHORT_FORM_WORDS = 5, 6


class Form(StrEnum):
    CLOCK = "clock"  # `19:00` for "7pm".
    NUMBER = "number"  # `2` for "two".
    SLIP = "slip"  # `peterborough` for "petersborough".
    ENDING = "ending"  # `moderate` for "moderately".
    SHORT = "short"  # `stansted airport` for "stansted".


# These lead to a known label, and so would spoil a new value that lies near one.
NEAR_FORMS = frozenset({Form.SLIP, Form.ENDING, Form.SHORT})


def no_lexicon(word: str) -> bool:
    return False


def without(slips: Iterable[str], is_word: IsWord) -> IsWord:
    excepted = frozenset(slips)
    return lambda word: word not in excepted and is_word(word)


class Respeller:
    """Serves one slot, whose training labels it is given."""

    def __init__(
        self, forms: Iterable[str], labels: Sequence[str], is_word: IsWord = no_lexicon, pm_hours: Collection[int] = ()
    ) -> None:
        self.forms, self._labels, self._is_word = frozenset(map(Form, forms)), labels, is_word
        self._pm_hours = frozenset(pm_hours)

    def __call__(self, said: str) -> str | None:
        if Form.CLOCK in self.forms:
            time = clock.time_of_day(said, self._pm_hours)
            return time.removeprefix("0") if time and self._is_unpadded else time
        if Form.NUMBER in self.forms:
            return clock.number(said)
        return next((label for label, _ in self.near(plain_words(said))), None)

    def near(self, said: Value) -> Iterator[tuple[str, Form]]:
        """The other labels for which this may stand, the nearest first."""
        if said in self._wholes:
            places = self._wholes[said] if len(self._wholes[said]) == 1 else []
        else:
            found = process.extract("".join(said), self._letters, scorer=OSA.distance, score_cutoff=2 * _SLIP_EDITS)
            places = [place for _, _, place in found]
        for place in places:
            if form := self.form_of(said, self._values[place]):
                yield self._labels[place], form

    def form_of(self, said: Value, label: Value) -> Form | None:
        """The way, among this slot's, in which those words can stand for that label."""
        if said == label:
            return None
        letters = "".join(said)
        if letters == "".join(label):
            return Form.SLIP if Form.SLIP in self.forms else None
        # Dates, amounts and codes that differ at all differ in meaning.
        if any(map(str.isdecimal, letters)):
            return None
        if Form.SHORT in self.forms and len(letters) >= _SHORT_FORM_LETTERS and said in parts(label):
            return Form.SHORT
        if len(said) != len(label):
            return Form.SLIP if Form.SLIP in self.forms and _differ_by_a_small_word(said, label) else None
        pairs = [(word, stem) for word, stem in zip(said, label, strict=True) if word != stem]
        if Form.SLIP in self.forms and self._are_slips(pairs, agreeing=len(said) - len(pairs)):
            return Form.SLIP
        return Form.ENDING if Form.ENDING in self.forms and all(_has_ending(*pair) for pair in pairs) else None

    def _are_slips(self, pairs: Sequence[tuple[str, str]], agreeing: int) -> bool:
        edits = [OSA.distance(*pair) for pair in pairs]
        if agreeing >= _TELLING_WORDS and sum(edits) == 1 and len(pairs[0][1]) > 1:
            return True
        return sum(edits) <= _SLIP_EDITS and all(
            count <= _SLIP_SHARE * max(len(word), len(stem))
            and (word.removesuffix("s") == stem.removesuffix("s") or not (word in self._words or self._is_word(word)))
            for count, (word, stem) in zip(edits, pairs, strict=True)
        )

    @functools.cached_property
    def _is_unpadded(self) -> bool:
        return clock.is_unpadded(self._labels)

    @functools.cached_property
    def _values(self) -> list[Value]:
        return list(map(plain_words, self._labels))

    @functools.cached_property
    def _letters(self) -> list[str]:
        return list(map("".join, self._values))

    @functools.cached_property
    def _words(self) -> set[str]:
        return set().union(*self._values)

    @functools.cached_property
    def _wholes(self) -> dict[Value, list[int]]:
        """For each run of words, the labels that it lies within."""
        wholes: dict[Value, list[int]] = {}
        for place, value in enumerate(self._values if Form.SHORT in self.forms else ()):
            for part in set(parts(value)):
                wholes.setdefault(part, []).append(place)
        return wholes


def parts(value: Value) -> Iterator[Value]:
    """The shorter runs of its words, the longest first."""
    for length in range(min(len(value) - 1, _SHORT_FORM_WORDS), 0, -1):
        yield from (value[start : start + length] for start in range(len(value) - length + 1))


def _differ_by_a_small_word(one: Value, other: Value) -> bool:
    shorter, longer = sorted((one, other), key=len)
    return len(shorter) >= _TELLING_WORDS and any(
        len(longer[place]) <= _SMALL_WORD_LETTERS and longer[:place] + longer[place + 1 :] == shorter
        for place in range(1, len(longer) - 1)
    )


def _has_ending(word: str, stem: str) -> bool:
    return len(stem) >= _STEM_LETTERS and word.startswith(stem) and len(word) <= len(stem) + _ENDING_LETTERS
