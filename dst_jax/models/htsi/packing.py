"""Whole dialogues into packs of a fixed shape, and packs into arrays."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from dst_jax.models.htsi.layout import Text
from dst_jax.models.htsi.vocabulary import FEATURES, Vocabulary

# How many dialogues of each length a pack tries. It bounds the packer's time.
_CANDIDATES = 64


class Size(NamedTuple):
    """What a dialogue needs, or what a pack holds."""

    turns: int
    words: int
    longest_turn: int

    @classmethod
    def of(cls, turns: Sequence[Sequence[str]]) -> "Size":
        return cls(len(turns), sum(map(len, turns)), max(map(len, turns), default=0))

    def fits(self, capacity: "Size") -> bool:
        return all(needed <= held for needed, held in zip(self, capacity, strict=True))


def pack_dialogues(sizes: dict[int, Size], capacity: Size) -> list[list[int]]:
    """Groups the keys of `sizes`. Each pack starts with the longest dialogue left and adds the longest that fit."""
    by_turns: list[list[int]] = [[] for _ in range(capacity.turns + 1)]
    for index, size in reversed(sizes.items()):
        by_turns[size.turns].append(index)
    packs = []
    while any(by_turns):
        pack, turns, words = [], capacity.turns, capacity.words
        for length in range(turns, -1, -1):
            waiting = by_turns[length]
            for place in range(len(waiting) - 1, max(len(waiting) - _CANDIDATES, 0) - 1, -1):
                if length > turns:
                    break
                if sizes[waiting[place]].words <= words:
                    pack.append(waiting.pop(place))
                    turns, words = turns - length, words - sizes[pack[-1]].words
        packs.append(pack)
    return packs


def encode_pack(
    vocabulary: Vocabulary,
    dialogues: Sequence[Sequence[list[str]]],
    copy_only: Sequence[dict[str, int]],
    capacity: Size,
) -> Text:
    """Adds to each dialogue's `copy_only`; see `Vocabulary.encode`."""
    text = empty_pack(capacity)
    words, in_turn, earlier_turns = map(np.asarray, text)
    start = row = 0
    for turns, columns in zip(dialogues, copy_only, strict=True):
        encoded = vocabulary.encode(itertools.chain.from_iterable(turns), columns)
        words[start : start + len(encoded)] = encoded
        start += len(encoded)
        for number, turn in enumerate(turns):
            in_turn[row, : len(turn)], earlier_turns[row] = True, number
            row += 1
    return text


def empty_pack(capacity: Size) -> Text:
    words: Any = np.zeros((capacity.words, len(FEATURES)), np.int32)
    in_turn: Any = np.zeros((capacity.turns, capacity.longest_turn), bool)
    earlier_turns: Any = np.zeros(capacity.turns, np.int32)
    return Text(words, in_turn, earlier_turns)


def stack(packs: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *arrays: np.stack(arrays), *packs)
