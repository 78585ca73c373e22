"""Noise for training dialogues, so that the model learns to copy a value and not to remember it."""

import itertools
import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dst_jax.models.htsi.examples import Example, Value
from dst_jax.models.htsi.invention import Inventor
from dst_jax.models.htsi.layout import Text
from dst_jax.models.htsi.pieces import TOKEN, WORD, Splitter
from dst_jax.models.htsi.slot_kinds import count_values, is_open
from dst_jax.models.htsi.vocabulary import ID, SHAPE, Vocabulary
from dst_jax.models.htsi.words import END_ID, SEPARATOR_ID, START_ID, UNKNOWN_ID, Shape, plain, shape

# A shorter value, such as `2` or `ask`, is mostly an ordinary word where no label has it.
_MIN_UNLABELLED_LETTERS = 5
_MIN_MISSPELT_LETTERS = 4
# A BERT knows most words that training lacks, so it sees most of the hidden ones.
_HIDDEN_FROM_BERT = 0.25


@dataclass(frozen=True)
class Noise:
    """A config's `augment` section. Each is a probability."""

    swap_value: float = 0.0  # A value becomes another of the same slot, in the text and the labels alike.
    invent_value: float = 0.0  # A swapped value has made-up words.
    join_dialogues: float = 0.0  # A dialogue goes on from the one before it, whose values stand until changed.
    stray_words: float = 0.0  # A turn gains strange words that mean nothing.
    misspell_word: float = 0.0  # A word has a slip of the finger, throughout its dialogue.
    hide_word: float = 0.0  # A word is read as unknown.
    lower_case: float = 0.0  # A pack loses its capitals.


class Augmenter:
    def __init__(
        self, noise: Noise, vocabulary: Vocabulary, splitter: Splitter | None, examples: Sequence[Example]
    ) -> None:
        self._noise, self._splitter = noise, splitter
        self._inventor = Inventor(vocabulary, splitter, examples)
        counts = {slot: values for slot, values in count_values(examples).items() if is_open(values)}
        # The root of a count favours real values over slips in the labels, and still reaches the rare ones.
        self._choices = {
            slot: (list(values), list(itertools.accumulate(count**0.5 for count in values.values())))
            for slot, values in counts.items()
        }
        by_count = sorted((count, value, slot) for slot, values in counts.items() for value, count in values.items())
        self._slot_of = {value: slot for _, value, slot in by_count}
        self._lengths: defaultdict[str, set[int]] = defaultdict(set)
        for value in self._slot_of:
            self._lengths[value[0]].add(len(value))
        self._label_words = set().union(*vocabulary.spellings)
        self._values_with_word = Counter(word for value in self._slot_of for word in value)

    def reword(self, example: Example, rng: random.Random) -> Example:
        for change in self._swap_values, self._add_stray_words, self._misspell_words:
            example = change(example, rng)
        return example

    def _swap_values(self, example: Example, rng: random.Random) -> Example:
        """Values that no label has are swapped too, or a strange name would be a sign that it gets chosen."""
        if not self._noise.swap_value:
            return example
        forms = [tuple(map(plain, words)) for words in example.turns]
        mentions = list(map(self._mentions, forms))
        swaps = {
            value: self._other_value(slot, rng)
            for value, slot in self._swappable(example, forms, mentions).items()
            if rng.random() < self._noise.swap_value
        }
        turns = [list(words) for words in example.turns]
        for words, turn_mentions in zip(turns, mentions, strict=True):
            for start, value in reversed(turn_mentions.items()):
                if value in swaps:
                    words[start : start + len(value)] = [_cased_like(words[start], word) for word in swaps[value]]
        states = [{slot: swaps.get(value, value) for slot, value in state.items()} for state in example.states]
        return Example(turns, states)

    def _add_stray_words(self, example: Example, rng: random.Random) -> Example:
        """Invented values would otherwise teach that every strange word is a value."""
        turns = list(example.turns)
        for number, (words, state) in enumerate(zip(turns, example.states, strict=True)):
            if rng.random() < self._noise.stray_words:
                in_values = set().union(*state.values())
                place = rng.randrange(1, len(words))
                if in_values.isdisjoint(map(plain, words[place - 1 : place + 1])):
                    stray = [self._inventor.word(rng) for _ in range(rng.randint(1, 3))]
                    stray = [_cased_like(rng.choice(words), word) for word in stray if word not in self._label_words]
                    turns[number] = [*words[:place], *stray, *words[place:]]
        return Example(turns, example.states)

    def _misspell_words(self, example: Example, rng: random.Random) -> Example:
        """An open slot's value follows the text. Any other keeps its label, which the decoder must then generate."""
        if not self._noise.misspell_word:
            return example
        slips = {
            form: _misspelt(form, rng)
            for form in dict.fromkeys(map(plain, itertools.chain.from_iterable(example.turns)))
            if len(form) >= _MIN_MISSPELT_LETTERS and rng.random() < self._noise.misspell_word and form.isalpha()
        }
        if not slips:
            return example

        def followed(slot: int, value: Value) -> Value:
            return tuple(slips.get(word, word) for word in value) if slot in self._choices else value

        turns = [[_cased_like(w, slips[plain(w)]) if plain(w) in slips else w for w in ws] for ws in example.turns]
        return Example(turns, [{slot: followed(slot, v) for slot, v in state.items()} for state in example.states])

    def join_dialogues(self, examples: Sequence[Example], rng: random.Random) -> list[Example]:
        """Real dialogues seldom change a value, and so teach little about which mention is the latest."""
        if not self._noise.join_dialogues:
            return list(examples)
        joined: list[Example] = []
        for example in rng.sample(examples, len(examples)):
            if joined and joined[-1].states and rng.random() < self._noise.join_dialogues:
                before = joined.pop()
                states = [before.states[-1] | state for state in example.states]
                example = Example(before.turns + example.turns, before.states + states)
            joined.append(example)
        return joined

    def blur_words(self, text: Text, rng: np.random.Generator) -> None:
        words = np.asarray(text.words)
        hidden = (rng.random(len(words)) < self._noise.hide_word) & ~np.isin(
            words[:, ID], (START_ID, SEPARATOR_ID, END_ID)
        )
        words[hidden, ID] = UNKNOWN_ID
        if self._splitter and text.pieces:
            pieces = np.asarray(text.pieces.features)
            hidden &= rng.random(len(words)) < _HIDDEN_FROM_BERT
            pieces[hidden[pieces[:, WORD]], TOKEN] = self._splitter.unknown_token
        if rng.random() < self._noise.lower_case:
            words[words[:, SHAPE] == Shape.CAPITALISED, SHAPE] = Shape.LOWER

    def _mentions(self, forms: Value) -> dict[int, Value]:
        """Where a turn says a value. The longest wins, so that `cambridge belfry` is no mention of `cambridge`."""
        mentions, end = {}, 0
        for start, form in enumerate(forms):
            if start >= end and form in self._lengths:
                spans = (forms[start : start + length] for length in self._lengths[form])
                if value := max(filter(self._slot_of.__contains__, spans), key=len, default=None):
                    mentions[start], end = value, start + len(value)
        return mentions

    def _swappable(
        self, example: Example, forms: Sequence[Value], mentions: Sequence[dict[int, Value]]
    ) -> dict[Value, int]:
        """The values that can change without leaving the text at odds with the labels, each with its slot."""
        slots: dict[Value, int] = {}
        said, fixed = Counter[Value](), set[Value]()
        for turn_mentions, state in zip(mentions, example.states, strict=True):
            said.update(turn_mentions.values())
            for slot, value in state.items():
                slots[value] = slot
                if value not in said or slot not in self._choices:
                    fixed.add(value)
        words = Counter(itertools.chain.from_iterable(forms))
        return {
            value: slots.get(value, self._slot_of[value])
            for value, count in said.items()
            if value not in fixed and (value in slots or sum(map(len, value)) >= _MIN_UNLABELLED_LETTERS)
            # "The Gonville" would be left behind by a swap of `gonville hotel`.
            if len(value) == 1 or words[min(value, key=self._values_with_word.__getitem__)] <= count
        }

    def _other_value(self, slot: int, rng: random.Random) -> Value:
        values, weights = self._choices[slot]
        value = rng.choices(values, cum_weights=weights)[0]
        return self._inventor.value_like(value, rng) if rng.random() < self._noise.invent_value else value


def _misspelt(word: str, rng: random.Random) -> str:
    place = rng.randrange(1, len(word) - 1)
    here, after, stray = word[place], word[place + 1], rng.choice(word)
    slip = rng.choice((after, here, after + here, here + here + after, stray + after, here + stray + after))
    return word[:place] + slip + word[place + 2 :]


def _cased_like(model: str, word: str) -> str:
    return word.capitalize() if shape(model) == Shape.CAPITALISED and word.isascii() else word
