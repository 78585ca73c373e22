"""A live conversation: each turn encodes only its own words, against the cached past."""

import copy
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from dst_jax.dialogue import Turn
from dst_jax.models.contract import Belief, full_precision
from dst_jax.models.htsi.examples import (
    MAX_DIALOGUE_WORDS,
    MAX_TURN_WORDS,
    MAX_TURNS,
    check_dialogue_size,
    turn_words,
    with_history,
)
from dst_jax.models.htsi.interactions import cache_shapes
from dst_jax.models.htsi.layout import Text, WordLayout
from dst_jax.models.htsi.network import Decision, Network
from dst_jax.models.htsi.packing import Packer, Size, pack_dialogues
from dst_jax.models.htsi.settings import Settings
from dst_jax.models.htsi.transcript import Transcript
from dst_jax.models.htsi.vocabulary import COLUMN
from dst_jax.nn.cache import Buffers, Cache
from dst_jax.nn.parameters import Params


class _Capacity(NamedTuple):
    turns: int
    words: int
    lanes: int  # Of the decoder. Longer dialogues fill more slots.


# Each size is one compilation. A turn takes the first that it fits.
_ALONE = [Size(1, length, length) for length in (32, 48, 64, 192, MAX_TURN_WORDS)]
# Turns of several conversations share a pack, if at least half of it would be used.
_SHARED = Size(turns=8, words=288, longest_turn=64)
_CAPACITIES = (
    _Capacity(12, 448, 8),
    _Capacity(32, 1536, 16),
    _Capacity(128, 6144, 16),
    _Capacity(MAX_TURNS, MAX_DIALOGUE_WORDS, 16),
)


class _Words(NamedTuple):
    """Words that can be copied, and then padding."""

    vectors: Float[Array, "N D"]
    origins: Int[Array, "N 2"]  # Each one's column and turn.
    length: Int[Array, ""]


class _Reading(NamedTuple):
    words: _Words
    slots: Float[Array, "1 J D"]


class _Memory(NamedTuple):
    """All that stays on the device between turns."""

    words: _Words
    turns: Int[Array, ""]
    buffers: Buffers


class LiveSteps:
    """The compiled functions that all conversations of a model share."""

    def __init__(self, network: Callable[[Params], Network], packer: Packer, settings: Settings, slots: int) -> None:
        self._network, self.packer, self.settings, self._slots = network, packer, settings, slots
        self._read = jax.jit(self._trace_read)
        self.advance = jax.jit(self._advance, static_argnums=0, donate_argnums=2)
        self._blank = jax.jit(self._trace_blank, static_argnums=0)

    def memory(self, capacity: _Capacity, contents: _Memory | None = None) -> _Memory:
        """A new memory, which may start as a copy of one that is no larger."""
        blank = self._blank(capacity)
        if contents is None:
            return blank

        def filled(new: Array, old: Array) -> np.ndarray:  # NumPy does it, so that nothing compiles.
            array = np.zeros(new.shape, new.dtype)
            array[tuple(map(slice, old.shape))] = old
            return array

        return jax.device_put(jax.tree.map(filled, blank, contents))

    def read(self, params: Params, turns: Sequence[list[str]], copy_only: Sequence[dict[str, int]]) -> list[_Reading]:
        """One turn from each of some conversations."""
        sizes, readings = [self.packer.size([words]) for words in turns], dict[int, _Reading]()

        def read_pack(pack: list[int], shape: Size) -> None:
            text = self.packer.encode([[turns[i]] for i in pack], [copy_only[i] for i in pack], shape)
            readings.update(zip(pack, self._read(params, text), strict=False))

        for pack in pack_dialogues({i: size for i, size in enumerate(sizes) if size.fits(_SHARED)}, _SHARED):
            if 2 * len(pack) >= _SHARED.turns:
                read_pack(pack, _SHARED)
        for index, size in enumerate(sizes):
            if index not in readings:
                read_pack([index], next(shape for shape in _ALONE if size.fits(shape)))
        return [readings[index] for index in range(len(turns))]

    def warm(self, params: Params) -> None:
        texts = [self.packer.encode([], [], shape) for shape in (*_ALONE, _SHARED)]
        with ThreadPoolExecutor() as pool:
            readings = [pool.submit(self._read, params, text) for text in texts]

            def advance(capacity: _Capacity) -> object:
                return self.advance(capacity, params, self.memory(capacity), *readings[0].result()[0])

            jax.block_until_ready([list(pool.map(advance, _CAPACITIES)), [job.result() for job in readings]])

    def _trace_blank(self, capacity: _Capacity) -> _Memory:
        zero, shapes = jnp.zeros((), int), cache_shapes(self.settings, self._slots, capacity.turns)
        words = _Words(jnp.zeros((capacity.words, self.settings.width)), jnp.zeros((capacity.words, 2), int), zero)
        return _Memory(words, zero, {name: jnp.zeros(shape) for name, shape in shapes.items()})

    @full_precision
    def _trace_read(self, params: Params, text: Text) -> list[_Reading]:
        words, slots = self._network(params).read(text)
        layout = WordLayout(text.in_turn, len(words))

        def by_turn(x: Array) -> list[Array]:
            """With nothing of another turn, and at one length, so that `advance` compiles once for all."""
            rows = jnp.where(text.in_turn[..., None], layout.by_turn(x), 0)
            return [jnp.pad(row, ((0, MAX_TURN_WORDS - len(row)), (0, 0))) for row in rows]

        origins = jnp.pad(text.words[:, COLUMN, None], ((0, 0), (0, 1)))
        turns = map(_Words, by_turn(words), by_turn(origins), text.in_turn.sum(-1))
        return list(map(_Reading, turns, slots[:, None]))

    @full_precision
    def _advance(
        self, capacity: _Capacity, params: Params, memory: _Memory, new: _Words, slots: Float[Array, "1 J D"]
    ) -> tuple[Decision, _Memory]:
        start = memory.words.length * self.settings.hierarchical  # Each of Φ's turns holds its history.
        places = jnp.arange(capacity.words) - start

        def append(old: Array, added: Array) -> Array:
            return jnp.where(places[:, None] < 0, old, jnp.take(added, places, axis=0, mode="clip"))

        vectors = append(memory.words.vectors, new.vectors)
        origins = append(memory.words.origins, new.origins + jnp.array([0, 1]) * memory.turns)
        network, cache = self._network(params), Cache(memory.buffers, memory.turns)
        sources = network.sources(vectors, origins[:, 0], origins[:, 1], places[None] < new.length)
        decision = network.track_next(slots, sources, cache, capacity.turns, capacity.lanes)
        return decision, _Memory(_Words(vectors, origins, start + new.length), memory.turns + 1, cache.buffers)


class LiveSession:
    def __init__(self, steps: LiveSteps, transcript: Transcript) -> None:
        self._steps, self._transcript = steps, transcript
        self._capacity = _CAPACITIES[0]
        self._memory: _Memory | None = None
        self._turns = self._word_count = 0
        self._history: list[str] = []  # Only Φ keeps one.

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in jax.tree.leaves(self._memory))

    @property
    def copy_only(self) -> dict[str, int]:
        return self._transcript.copy_only

    def copy(self) -> "LiveSession":
        twin = copy.copy(self)
        twin._transcript = self._transcript.copy()
        twin._memory = self._memory and self._steps.memory(self._capacity, self._memory)
        return twin

    def words_of(self, turn: Turn) -> list[str]:
        """What is to be read for the turn. It changes nothing."""
        words = turn_words(turn.system, turn.user)
        check_dialogue_size(self._turns + 1, self._word_count + len(words))
        return words if self._steps.settings.hierarchical else with_history([self._history, words])[-1]

    def advance(self, params: Params, words: list[str], reading: _Reading) -> Decision:
        steps = self._steps
        if not steps.settings.hierarchical:
            self._history, self._word_count = words, 0
        self._turns, self._word_count = self._turns + 1, self._word_count + len(words)

        # Φ forgets old words, but not their columns.
        room = min(max(self._word_count, len(self.copy_only)), MAX_DIALOGUE_WORDS)
        capacity = next(size for size in _CAPACITIES if self._turns <= size.turns and room <= size.words)
        if self._memory is None or capacity != self._capacity:
            self._capacity, self._memory = capacity, steps.memory(capacity, self._memory)
        decision, self._memory = steps.advance(capacity, params, self._memory, *reading)
        return decision

    def belief(self, turn: Turn, decision: Decision) -> Belief:
        return self._transcript.belief_after(turn, *(np.asarray(array)[0] for array in decision))
