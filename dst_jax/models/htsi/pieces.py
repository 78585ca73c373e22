"""Our words as a BERT's word pieces. Each word is split alone, so that every piece belongs to one word."""

import bisect
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Int

from dst_jax.errors import InputError
from dst_jax.models.htsi.examples import MAX_TURN_WORDS
from dst_jax.models.htsi.words import END, MARKERS, SEPARATOR, UNKNOWN_ID, plain, remembered
from dst_jax.nn.bert import BertShape
from dst_jax.nn.pretrained import Pretrained, describe_tokenizer, text_tokenizer, token_ids

# The features of an encoded piece. WORD is its word's place in the pack.
PIECE_FEATURES = TOKEN, SEGMENT, WORD = range(3)
_MAX_WORD_PIECES = 16


@dataclass(frozen=True)
class BertSpec:
    """All of a BERT but its weights."""

    shape: BertShape
    tokenizer: Mapping[str, Any]
    marker_tokens: Sequence[int]  # For each of MARKERS.

    @classmethod
    def of(cls, source: Pretrained, layers: int | None) -> "BertSpec":
        tokenizer = source.tokenizer()
        markers = [tokenizer.unk_token_id, tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.sep_token_id]
        if None in markers:
            raise InputError("its tokenizer lacks one of the unknown, class and separator tokens")
        return cls(
            BertShape.from_config(source.config, layers), describe_tokenizer(tokenizer.backend_tokenizer), markers
        )

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> "BertSpec":
        return cls(BertShape(**record["shape"]), record["tokenizer"], record["marker_tokens"])

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"shape": dataclasses.asdict(self.shape)}


class Splitter:
    def __init__(self, bert: BertSpec) -> None:
        self._tokenizer = text_tokenizer(bert.tokenizer)
        self._markers = dict(zip(MARKERS, bert.marker_tokens, strict=True))
        self._word = remembered(self._split_word)
        self.unknown_token = bert.marker_tokens[UNKNOWN_ID]

    @functools.cached_property
    def whole_words(self) -> list[str]:
        """The words that are one piece, in the tokenizer's order, which has the commonest first."""
        ids = self._tokenizer.get_vocab()
        return [plain(token) for token in sorted(ids, key=ids.__getitem__) if token.isalpha() and len(token) > 2]

    def is_word(self, word: str) -> bool:
        tokens = self._word(word)
        return len(tokens) == 1 and tokens[0] != self.unknown_token

    def split(self, words: Sequence[str]) -> list[tuple[int, ...]]:
        """Each word's tokens. Long words lose their last ones until the turn has no more than it may have words."""
        tokens = list(map(self._word, words))
        if sum(map(len, tokens)) <= MAX_TURN_WORDS:
            return tokens
        kept = bisect.bisect(
            range(1, _MAX_WORD_PIECES), MAX_TURN_WORDS, key=lambda most: sum(len(word[:most]) for word in tokens)
        )
        return [word[:kept] for word in tokens]

    def encode(self, words: Sequence[str], first_word: int) -> Int[np.ndarray, "P 3"]:
        """One turn, as BERT's pair of sentences: the system's, then the user's."""
        features: list[tuple[int, int, int]] = []
        by_user = False
        for place, (word, tokens) in enumerate(zip(words, self.split(words), strict=True), first_word):
            features += ((token, by_user, place) for token in tokens)
            by_user = (by_user or word == SEPARATOR) and word != END
        return np.array(features, np.int32)

    def _split_word(self, word: str) -> tuple[int, ...]:
        if word in self._markers:
            return (self._markers[word],)
        # The tokenizer gives nothing for a control character.
        return token_ids(self._tokenizer, word)[:_MAX_WORD_PIECES] or (self.unknown_token,)
