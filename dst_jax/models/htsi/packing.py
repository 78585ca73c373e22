"""Whole dialogues into packs of a fixed shape, and packs into arrays."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Int

from dst_jax.models.htsi.examples import Example
from dst_jax.models.htsi.generator import Lanes
from dst_jax.models.htsi.layout import Text
from dst_jax.models.htsi.network import Gate
from dst_jax.models.htsi.vocabulary import FEATURES, Vocabulary
from dst_jax.models.htsi.words import END, UNKNOWN_ID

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


def text_arrays(words: Sequence[Int[np.ndarray, "_ 4"]], turn_lengths: Sequence[Sequence[int]], capacity: Size) -> Text:
    """One pack, from each dialogue's encoded words and the lengths of its turns."""
    flat = np.zeros((capacity.words, len(FEATURES)), np.int32)
    lengths, earlier_turns = np.zeros((2, capacity.turns), np.int32)
    word_start = turn_start = 0
    for dialogue_words, dialogue_lengths in zip(words, turn_lengths, strict=True):
        turns = slice(turn_start, turn_start + len(dialogue_lengths))
        flat[word_start : word_start + len(dialogue_words)] = dialogue_words
        lengths[turns], earlier_turns[turns] = dialogue_lengths, range(len(dialogue_lengths))
        word_start, turn_start = word_start + len(dialogue_words), turns.stop
    arrays: Any = flat, np.arange(capacity.longest_turn) < lengths[:, None], earlier_turns
    return Text(*arrays)


def encode_pack(
    vocabulary: Vocabulary,
    dialogues: Sequence[Sequence[list[str]]],
    copy_only: Sequence[dict[str, int]],
    capacity: Size,
) -> Text:
    words = [
        vocabulary.encode(itertools.chain.from_iterable(turns), columns)
        for turns, columns in zip(dialogues, copy_only, strict=True)
    ]
    return text_arrays(words, [list(map(len, turns)) for turns in dialogues], capacity)


class GoldValue(NamedTuple):
    cell: int
    columns: list[int]
    new: bool  # It differs from the slot's value one turn earlier.


def gold_of_pack(
    vocabulary: Vocabulary, examples: Sequence[Example], copy_only: Sequence[dict[str, int]], turns: int, slots: int
) -> tuple[Int[np.ndarray, "T J"], list[GoldValue]]:
    gates = np.full((turns, slots), Gate.NONE, np.int32)
    values = []
    turn = 0
    for example, columns in zip(examples, copy_only, strict=True):
        encoded = {
            value: [vocabulary.column(word, columns) for word in (*value, END)]
            for value in {value for state in example.states for value in state.values()}
        }
        for previous, state in itertools.pairwise([{}, *example.states]):
            for slot, value in state.items():
                gates[turn, slot] = Gate.PTR if value else Gate.DONTCARE
                if value:
                    values.append(GoldValue(turn * slots + slot, encoded[value], value != previous.get(slot)))
            turn += 1
    return gates, values


def fill_lanes(values: Iterable[GoldValue], steps: int) -> list[list[GoldValue]]:
    """Puts each value in the first lane that has room, so earlier values land in earlier lanes."""
    lanes: list[list[GoldValue]] = []
    room: dict[int, int] = {}
    for value in values:
        needed = len(value.columns)
        lane = next((lane for lane, free in room.items() if free >= needed), len(lanes))
        if lane == len(lanes):
            lanes.append([])
        lanes[lane].append(value)
        room[lane] = room.get(lane, steps) - needed
        if room[lane] < 2:  # The shortest value is a word and END.
            del room[lane]
    return lanes


def lane_arrays(lanes: Sequence[Sequence[GoldValue]], steps: int, count: int) -> Lanes:
    """The first `count` lanes."""
    cell, first, column = (
        np.zeros((steps, count), np.int32),
        np.zeros((steps, count), bool),
        np.full((steps, count), UNKNOWN_ID, np.int32),
    )
    for lane, values in enumerate(lanes[:count]):
        start = 0
        for value in values:
            end = start + len(value.columns)
            cell[start:end, lane], first[start, lane], column[start:end, lane] = value.cell, True, value.columns
            start = end
    arrays: Any = cell, first, column
    return Lanes(*arrays)


def stack(packs: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *arrays: np.stack(arrays), *packs)
