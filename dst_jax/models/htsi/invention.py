"""Made-up words and values, in the language of the training data."""

import random
import string
from collections import Counter
from collections.abc import Sequence

from dst_jax.models.htsi.examples import Example, Value
from dst_jax.models.htsi.pieces import Splitter
from dst_jax.models.htsi.vocabulary import Vocabulary
from dst_jax.models.htsi.words import plain

LONGEST_INVENTED_VALUE = 5
# The commonest short words of some dialogues stand for a language's articles, prepositions and pronouns.
_SMALL_WORDS, _SMALL_WORD_LETTERS, _SAMPLE = 50, 5, 500


class Inventor:
    def __init__(self, vocabulary: Vocabulary, splitter: Splitter | None, examples: Sequence[Example]) -> None:
        self._splitter = splitter
        self._own_words = [word for word in vocabulary.words if word.isalpha()] or ["word"]
        sample = examples[:: len(examples) // _SAMPLE + 1]
        counts = Counter(plain(word) for example in sample for words in example.turns for word in words)
        short = (word for word, _ in counts.most_common() if word.isalpha() and len(word) <= _SMALL_WORD_LETTERS)
        self._small_words = list(short)[:_SMALL_WORDS]

    def word(self, rng: random.Random) -> str:
        """A real word, or the start of one joined to the end of another."""
        if self._splitter and (words := self._splitter.whole_words) and rng.random() < 0.75:
            one, other = (words[int(rng.random() ** 2 * len(words))] for _ in range(2))
        else:
            one, other = rng.choices(self._own_words, k=2)
        return one if rng.random() < 0.65 else one[: rng.randint(2, 4)] + other[-rng.randint(2, 5) :]

    def _filler(self, rng: random.Random) -> str:
        return rng.choice(self._small_words) if self._small_words and rng.random() < 0.5 else self.word(rng)

    def value_like(self, value: Value, rng: random.Random) -> Value:
        """Numbers keep their layout, and names some of their words, above all the small ones: `the … of …`."""
        if value[0][0].isdigit():
            return tuple(plain("".join(rng.choice(string.digits) if c.isdigit() else c for c in w)) for w in value)
        words = [self._word_like(word, rng) for word in value]
        large = [place for place, word in enumerate(value) if word not in self._small_words]
        words[rng.choice(large or [-1])] = self.word(rng)
        while len(words) < LONGEST_INVENTED_VALUE and rng.random() < 0.3:
            words.insert(rng.randrange(len(words)), self._filler(rng) if len(words) > 1 else self.word(rng))
        return tuple(words)

    def _word_like(self, word: str, rng: random.Random) -> str:
        if word in self._small_words:
            return word if rng.random() < 0.65 else rng.choice(self._small_words)
        return word if rng.random() < 0.3 else self.word(rng)
