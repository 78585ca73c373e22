"""Training batches, found by step: the same seed and step always give the same arrays."""

import functools
import math
import random
from collections.abc import Sequence
from typing import Any, NamedTuple

import grain
import numpy as np

from dst_jax.models.contract import WHOLE, Share
from dst_jax.models.htsi.augment import Augmenter, Noise
from dst_jax.models.htsi.examples import Example, with_history
from dst_jax.models.htsi.gold import changes_of_pack, fill_lanes, gold_of_pack, lane_arrays
from dst_jax.models.htsi.invention import LONGEST_INVENTED_VALUE
from dst_jax.models.htsi.layout import Text
from dst_jax.models.htsi.model import Htsi
from dst_jax.models.htsi.network import Gold
from dst_jax.models.htsi.packing import Size, pack_dialogues, stack
from dst_jax.models.sizes import round_up

Batch = tuple[Text, Gold]

_MIN_LANE_STEPS = LONGEST_INVENTED_VALUE + 1
_GROWTH_SAMPLE = 200


class _Fit(NamedTuple):
    """How packs are cut to the data."""

    usual_quantile: float  # Dialogues past this quantile of size get other shapes, so that they do not pad the rest.
    min_turns: int
    word_room: float  # Room for words, over what a pack's turns usually have. Below 1, words run out before turns do.


# A BERT's time goes on pieces, and the plain model's as much on turns.
_PLAIN_FIT, _BERT_FIT = _Fit(0.995, 16, 1.1), _Fit(0.95, 20, 0.9)


class _Bucket(NamedTuple):
    capacity: Size
    packs: list[list[int]]
    packs_per_batch: int

    @property
    def batches(self) -> int:
        return math.ceil(len(self.packs) / self.packs_per_batch)


class Batches:
    """Packs a split once, then shuffles the packs and draws new noise in every epoch.

    A batch holds `batch_size` dialogues on average, in a whole number of packs.
    """

    def __init__(
        self,
        model: Htsi,
        examples: Sequence[Example],
        *,
        batch_size: int,
        noise: Noise,
        value_words_per_turn: float | None,
    ) -> None:
        self._model = model
        self._examples = examples
        self._augmenter = Augmenter(noise, model.vocabulary, model.packer.splitter, examples)
        self._value_words_per_turn = value_words_per_turn
        values = {value for example in examples for state in example.states for value in state.values()}
        self._lane_steps = max([_MIN_LANE_STEPS, *(len(value) + 1 for value in values)])
        # Files are often sorted by topic, and a pack must not be.
        order = random.Random(0).sample(range(len(examples)), len(examples))
        sizes = {index: self._model.packer.size(self._turns(examples[index])) for index in order}
        batch_turns = batch_size * np.mean([size.turns for size in sizes.values()])
        self._buckets, growth = [], self._growth([examples[index] for index in order[:_GROWTH_SAMPLE]])
        for capacity, members in _bucket_by_size(sizes, _BERT_FIT if model.packer.splitter else _PLAIN_FIT):
            packs = pack_dialogues(members, capacity)
            per_batch = max(1, round(min(batch_turns / capacity.turns, len(packs))))
            words = max(sum(sizes[index].words for index in pack) for pack in packs)
            capacity = capacity._replace(words=max(capacity.words, round_up(growth * words, 32)))
            self._buckets.append(_Bucket(capacity, packs, per_batch))
        self.steps_per_epoch = sum(bucket.batches for bucket in self._buckets)
        self.rows = self._buckets[0].packs_per_batch
        self.row_size = float(batch_size * self._buckets[0].capacity.turns / batch_turns)
        self._plain_lanes = functools.cache(lambda *members: self._lanes_for([examples[i] for i in members]))

    def epochs(self, seed: int, share: Share = WHOLE) -> grain.MapDataset[Batch]:
        """Endless; each `steps_per_epoch` batches hold every dialogue once."""
        shuffled = [grain.MapDataset.source(bucket.packs).shuffle(seed) for bucket in self._buckets]
        places = [(kind, batch) for kind, bucket in enumerate(self._buckets) for batch in range(bucket.batches)]

        def assemble(step: int, place: tuple[int, int]) -> Batch:
            bucket, packs = self._buckets[place[0]], shuffled[place[0]]
            # Grain shuffles anew in each multiple of a dataset's length.
            epoch_start = step // self.steps_per_epoch * len(packs)
            chosen = range(len(packs))[place[1] * bucket.packs_per_batch :][: bucket.packs_per_batch]
            members = [packs[epoch_start + index] or [] for index in chosen]
            members += [[]] * (bucket.packs_per_batch - len(members))
            lanes = self._lane_count(members, bucket.capacity)
            return stack(
                [
                    self._pack(pack, bucket.capacity, lanes, np.random.default_rng([seed, step, number]))
                    for number, pack in share.of(members).items()
                ]
            )

        return grain.MapDataset.source(places).shuffle(seed).repeat().map_with_index(assemble)

    def _turns(self, example: Example) -> list[list[str]]:
        return example.turns if self._model.settings.hierarchical else with_history(example.turns)

    def _growth(self, examples: Sequence[Example]) -> float:
        """The room that noise needs. Without it, full packs would take only the changes that shorten them."""
        rng, size = random.Random(0), self._model.packer.size
        plain = sum(size(self._turns(example)).words for example in examples)
        noisy = sum(size(self._turns(self._augmenter.reword(example, rng))).words for example in examples)
        return 1 + 1.75 * max(0, noisy / plain - 1)

    def _lane_count(self, packs: Sequence[Sequence[int]], capacity: Size) -> int:
        """Noise has no say in it, so hosts that build different packs of a batch agree on its shape."""
        if self._value_words_per_turn is not None:
            return math.ceil(self._value_words_per_turn * capacity.turns / self._lane_steps)
        return max(8, 1 << (max(self._plain_lanes(*members) for members in packs) - 1).bit_length())

    def _lanes_for(self, examples: Sequence[Example]) -> int:
        turns, slots = sum(len(example.states) for example in examples), len(self._model.schema.slots)
        _, values = gold_of_pack(self._model.vocabulary, examples, [{} for _ in examples], turns, slots)
        return len(fill_lanes(values, self._lane_steps))

    def _pack(self, members: Sequence[int], capacity: Size, lanes: int, rng: np.random.Generator) -> Batch:
        slots, rationed = len(self._model.schema.slots), self._value_words_per_turn is not None
        scalar_rng = random.Random(int(rng.integers(2**63)))
        plain = [self._examples[index] for index in members]
        examples = self._augmented(plain, capacity, scalar_rng)
        if not rationed and examples != plain and self._lanes_for(examples) > lanes:
            examples = plain
        copy_only: list[dict[str, int]] = [{} for _ in examples]
        text = self._model.packer.encode(list(map(self._turns, examples)), copy_only, capacity)
        self._augmenter.blur_words(text, rng)
        gates, values = gold_of_pack(self._model.vocabulary, examples, copy_only, capacity.turns, slots)
        if rationed:  # New values go first, and a random share of the repeated ones follows.
            values.sort(key=lambda value: (not value.new, scalar_rng.random()))
        changes = changes_of_pack(examples, capacity.turns, slots) if self._model.settings.follow_changes else None
        gold: Any = gates, changes, lane_arrays(fill_lanes(values, self._lane_steps), self._lane_steps, lanes)
        return text, Gold(*gold)

    def _augmented(self, examples: list[Example], capacity: Size, rng: random.Random) -> list[Example]:
        """A change that would overflow the pack is not made."""

        def if_it_fits(changed: list[Example]) -> list[Example]:
            turns = [words for example in changed for words in self._turns(example)]
            return changed if self._model.packer.size(turns).fits(capacity) else examples

        for place, example in enumerate(examples):
            examples = if_it_fits([*examples[:place], self._augmenter.reword(example, rng), *examples[place + 1 :]])
        return if_it_fits(self._augmenter.join_dialogues(examples, rng))


def _bucket_by_size(sizes: dict[int, Size], fit: _Fit) -> list[tuple[Size, dict[int, Size]]]:
    """Up to three capacities, and the dialogues that go in each: usual, large, and with a very long turn."""
    table = np.array(list(sizes.values()))
    words_per_turn = np.median(table[:, 1] / table[:, 0])

    def capacity_for(turns: int, words: int, longest_turn: int) -> Size:
        turns = round_up(turns, 4)
        return Size(turns, round_up(max(words, fit.word_room * words_per_turn * turns), 32), round_up(longest_turn, 16))

    def holding(members: dict[int, Size]) -> tuple[Size, dict[int, Size]]:
        return capacity_for(*np.max(list(members.values()), axis=0)), members

    turns, words, longest_turn = np.quantile(table, fit.usual_quantile, axis=0, method="lower")
    usual = capacity_for(max(turns, fit.min_turns), words, longest_turn)
    # Another shape takes seconds to compile, which a little padding does not repay.
    roomy = Size(*map(max, usual, holding(sizes)[0]))
    if math.prod(roomy) <= 1.5 * math.prod(usual):
        return [(roomy, sizes)]
    # Attention costs turns × longest turn², so the extremes of the two must not share a shape.
    fitting, large, wordy = (dict[int, Size]() for _ in range(3))
    for index, size in sizes.items():
        members = fitting if size.fits(usual) else wordy if size.longest_turn > 2 * usual.longest_turn else large
        members[index] = size
    return [(usual, fitting)] * bool(fitting) + [holding(members) for members in (large, wordy) if members]
