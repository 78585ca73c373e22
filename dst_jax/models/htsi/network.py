"""DST-HTSI whole: Figure 1 of the paper, over one pack of dialogues or one live turn."""

from enum import IntEnum
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from dst_jax.dialogue import Schema
from dst_jax.models.htsi.encoder import FromBert, SentenceEncoder
from dst_jax.models.htsi.generator import Lanes, Sources, ValueGenerator
from dst_jax.models.htsi.interactions import (
    Contexts,
    GlobalInteraction,
    LocalInteraction,
    TemporalInteraction,
    mean_over_turns,
)
from dst_jax.models.htsi.layout import Text, TurnLayout, WordLayout
from dst_jax.models.htsi.settings import Settings
from dst_jax.models.htsi.vocabulary import COLUMN, Vocabulary
from dst_jax.nn.bert import BertShape
from dst_jax.nn.cache import Cache
from dst_jax.nn.dropout import NO_DROPOUT, Dropout


class Gate(IntEnum):
    NONE = 0
    DONTCARE = 1
    PTR = 2


class Change(IntEnum):
    NO = 0
    YES = 1
    EITHER = 2  # The turn says the slot's value again.


class Gold(NamedTuple):
    gates: Int[Array, "T J"]
    changes: Int[Array, "T J"] | None  # Only for a model that follows changes.
    values: Lanes


class Objective(NamedTuple):
    """A config's `loss` section. The defaults measure a model and do not train one."""

    dropout: float = 0.0
    teacher_forcing: float = 1.0
    label_smoothing: float = 0.0
    gate_weight: float = 1.0


class Reading(NamedTuple):
    """All that depends on one turn alone."""

    words: Float[Array, "N D"]
    slots: Float[Array, "T J D"]


class Decision(NamedTuple):
    gates: Int[Array, "T J"]
    columns: Int[Array, "T J S"]
    confidence: Float[Array, "T J"]


class Network(nnx.Module):
    def __init__(
        self, settings: Settings, vocabulary: Vocabulary, schema: Schema, bert: BertShape | None, rngs: nnx.Rngs
    ) -> None:
        self.settings = settings
        self.generable = vocabulary.generable
        self.value_steps = max([16, *map(len, vocabulary.spellings)]) + 1
        self.encoder = SentenceEncoder(settings, vocabulary, schema, bert, rngs)
        self.local_interaction = LocalInteraction(settings, rngs)
        if settings.global_interaction:
            self.global_interaction = GlobalInteraction(settings, rngs)
        if settings.temporal_interaction:
            self.temporal_interaction = TemporalInteraction(settings, rngs)
        self.gate = nnx.Linear(settings.width, len(Gate), rngs=rngs)
        closed = tuple(slot in vocabulary.closed_slots for slot in schema.slots)
        copied = tuple(slot in vocabulary.copied_slots for slot in schema.slots)
        self.generator = ValueGenerator(settings, closed, copied, rngs)

    def loss(self, packs: Text, gold: Gold, keys: PRNGKeyArray, objective: Objective) -> Float[Array, ""]:
        """Eq. 14, summed over a stack of packs, each with its key."""
        bert_keys, keys = jax.vmap(jax.random.split, out_axes=1)(keys)
        from_bert = self.encoder.from_bert(packs, Dropout(objective.dropout, bert_keys))
        return jax.vmap(partial(self._pack_loss, objective))(packs, from_bert, gold, keys).sum()

    def track(self, text: Text, lanes: int) -> Decision:
        """The state after every turn of a pack."""
        contexts, sources = self._understand(text, self.read(text), NO_DROPOUT)
        return self._decide(contexts, sources, text.in_turn[:, :1], lanes)

    def read(self, text: Text) -> Reading:
        return self._read(text, self.encoder.from_bert(text, NO_DROPOUT), NO_DROPOUT)

    def track_next(
        self, slots: Float[Array, "1 J D"], sources: Sources, cache: Cache, turn_capacity: int, lanes: int
    ) -> Decision:
        """The state after one more turn of a conversation."""
        place = cache.position[None]
        contexts = self._relate(slots, TurnLayout.of(place, place, turn_capacity), cache, NO_DROPOUT)
        return self._decide(contexts, sources, jnp.array(True), lanes)

    def sources(
        self,
        words: Float[Array, "N D"],
        columns: Int[Array, " N"],
        turns: Int[Array, " N"],
        visible: Bool[Array, "T N"],
    ) -> Sources:
        return Sources(self.encoder.embedding.embedding[: self.generable], words, columns, turns, visible)

    def _pack_loss(
        self, objective: Objective, text: Text, from_bert: FromBert, gold: Gold, key: PRNGKeyArray
    ) -> Float[Array, ""]:
        dropout_key, forcing_key = jax.random.split(key)
        dropout = Dropout(objective.dropout, dropout_key)
        contexts, sources = self._understand(text, self._read(text, from_bert, dropout), dropout)
        smoothing = objective.label_smoothing
        value_losses = self.generator.losses(
            contexts,
            sources,
            gold.values,
            forcing_key,
            teacher_forcing=objective.teacher_forcing,
            label_smoothing=smoothing,
        )
        gates = optax.smooth_labels(jax.nn.one_hot(gold.gates, len(Gate)), smoothing)
        gate_losses = optax.softmax_cross_entropy(self.gate(contexts.vectors), gates)
        if contexts.changes and gold.changes is not None:
            change_losses = optax.sigmoid_binary_cross_entropy(contexts.changes.logits, gold.changes == Change.YES)
            gate_losses += jnp.where(gold.changes == Change.EITHER, 0, change_losses)
        return value_losses.sum() + objective.gate_weight * gate_losses.sum(where=text.in_turn[:, :1])

    def _read(self, text: Text, from_bert: FromBert, dropout: Dropout) -> Reading:
        layout = WordLayout(text.in_turn, len(text.words))
        words = self.encoder.words(text.words, from_bert, layout, dropout)
        return Reading(words, self.local_interaction(self.encoder.slots(), words, layout, dropout))

    def _understand(self, text: Text, reading: Reading, dropout: Dropout) -> tuple[Contexts, Sources]:
        layout, count = WordLayout(text.in_turn, len(text.words)), len(text.in_turn)
        turns = TurnLayout.of(jnp.arange(count), text.earlier_turns, count)
        # Each of Φ's turns already holds its history.
        copyable = turns.visible if self.settings.hierarchical else turns.distance == 0
        visible = copyable[:, layout.turn] & layout.real
        sources = self.sources(reading.words, text.words[:, COLUMN], layout.turn, visible)
        return self._relate(reading.slots, turns, None, dropout), sources

    def _relate(self, x: Float[Array, "T J D"], turns: TurnLayout, cache: Cache | None, dropout: Dropout) -> Contexts:
        if self.settings.global_interaction:
            x = self.global_interaction(x, turns, cache, dropout)
        if self.settings.temporal_interaction:
            return self.temporal_interaction(x, self.encoder.slots(), turns, cache, dropout)
        return Contexts(mean_over_turns(x, turns, cache) if self.settings.hierarchical else x)

    def _decide(self, contexts: Contexts, sources: Sources, real: Array, lanes: int) -> Decision:
        gate_probabilities = jax.nn.softmax(self.gate(contexts.vectors))
        gates = gate_probabilities.argmax(-1)
        columns, probabilities = self.generator.decode(
            contexts, (gates == Gate.PTR) & real, sources, lanes=lanes, steps=self.value_steps
        )
        return Decision(gates, columns, jnp.minimum(gate_probabilities.max(-1) * probabilities, 1))
