"""Section 4.4: the GRU that writes a value by generating words or copying them.

It works on K lanes at once. A lane starts its next value as soon as one ends, so short values never wait for long
ones. A word is a column: first the V words that can be generated, then those that can only be copied.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from dst_jax.models.htsi.interactions import Contexts
from dst_jax.models.htsi.settings import Settings
from dst_jax.models.htsi.words import END_ID, START_ID, UNKNOWN_ID
from dst_jax.nn.attention import MASKED, mask_bias
from dst_jax.nn.choice import best_of
from dst_jax.nn.product import row_scores

# A value is mostly said in the turn that sets it, but may come from any other: "a taxi to the hotel".
_OTHER_TURN_BIAS = -5.0


class Sources(NamedTuple):
    """What values are made from."""

    embeddings: Float[Array, "V D"]  # W_vocab, tied to the encoder's table.
    words: Float[Array, "N D"]
    columns: Int[Array, " N"]
    turns: Int[Array, " N"]
    visible: Bool[Array, "T N"]  # The words that each turn may copy.


class Lanes(NamedTuple):
    """Gold values laid end to end in K lanes of S steps."""

    cell: Int[Array, "S K"]  # turn * J + slot
    first: Bool[Array, "S K"]
    column: Int[Array, "S K"]  # UNKNOWN_ID where there is nothing to learn.


class _Cue(NamedTuple):
    """What a lane needs to know of its cell."""

    context: Float[Array, "*K D"]
    slot: Int[Array, "*K"]
    visible: Bool[Array, "*K N"]
    copy_bias: Float[Array, "*K N"] | None

    @classmethod
    def of(cls, contexts: Contexts, sources: Sources, cell: Int[Array, "*K"]) -> "_Cue":
        _, slots, width = contexts.vectors.shape
        turn, slot = cell // slots, cell % slots
        copy_bias = None
        if contexts.changes:
            by_turn = jnp.logaddexp(contexts.changes.latest[slot, turn], _OTHER_TURN_BIAS)
            copy_bias = by_turn @ jax.nn.one_hot(sources.turns, by_turn.shape[-1], axis=0)
        return cls(contexts.vectors.reshape(-1, width)[cell], slot, sources.visible[turn], copy_bias)


class _Carry(NamedTuple):
    """What a lane takes from one word to the next."""

    hidden: Float[Array, "K D"]
    inputs: Float[Array, "K D"]
    mention: Float[Array, "K N"]  # Where in the text the last word stood.


class _Prediction(NamedTuple):
    hidden: Float[Array, "K D"]
    generate_logit: Float[Array, " K"]  # β before the sigmoid
    log_generated: Float[Array, "K V"]
    copy_scores: Float[Array, "K N"]


class _Decoding(NamedTuple):
    cell: Int[Array, " K"]
    place: Int[Array, " K"]  # In the cell's value.
    taken: Int[Array, ""]  # How many cells have left the queue.
    carry: _Carry
    columns: Int[Array, "C S"]
    probabilities: Float[Array, " C"]


class ValueGenerator(nnx.Module):
    def __init__(self, settings: Settings, closed: tuple[bool, ...], copied: tuple[bool, ...], rngs: nnx.Rngs) -> None:
        """`closed` marks the slots that never copy, and `copied` those that generate nothing but a value's end."""
        self.settings, self.closed, self.copied = settings, closed, copied
        self.gru = nnx.GRUCell(
            settings.width, settings.width, recurrent_kernel_init=nnx.initializers.lecun_normal(), rngs=rngs
        )
        self.switch = nnx.Linear(settings.width, 1, rngs=rngs)
        if settings.follow_mentions:
            self.read_on = nnx.Linear(settings.width, 1, bias_init=nnx.initializers.constant(3), rngs=rngs)

    def losses(
        self,
        contexts: Contexts,
        sources: Sources,
        lanes: Lanes,
        key: PRNGKeyArray,
        *,
        teacher_forcing: float,
        label_smoothing: float,
    ) -> Float[Array, "S K"]:
        """The terms of L_p in Eq. 13."""

        def step(carry: _Carry, gold: tuple[_Cue, Array, Array, Array]) -> tuple[_Carry, Array]:
            cue, first, column, forced = gold
            prediction = self._predict(sources, carry, cue, first)
            log_final = _log_probability(prediction, sources, column)
            spread = prediction.log_generated.mean(-1, where=prediction.log_generated > MASKED / 2)
            loss = -(1 - label_smoothing) * log_final - label_smoothing * spread
            # A gold word can be out of reach: a label may precede the first mention of a rare word.
            loss = jnp.where((column != UNKNOWN_ID) & (log_final > MASKED / 2), loss, 0)
            if teacher_forcing < 1:
                guess, _ = _likeliest(jax.lax.stop_gradient(prediction), sources, first)
                column = jnp.where(forced, column, guess)
            return self._carry_on(sources, prediction, column), loss

        forced = jax.random.bernoulli(key, teacher_forcing, lanes.first.shape)
        cell, first, column = lanes
        gold = _Cue.of(contexts, sources, cell), first, column, forced
        return jax.lax.scan(step, _blank_carry(sources, cell.shape[1]), gold)[1]

    def decode(
        self, contexts: Contexts, wanted: Bool[Array, "T J"], sources: Sources, *, lanes: int, steps: int
    ) -> tuple[Int[Array, "T J S"], Float[Array, "T J"]]:
        """Greedy values for the wanted cells alone, padded with END_ID, and their probabilities."""
        turns, slots = wanted.shape
        cells = turns * slots  # Also the cell of an idle lane, whose writes fall outside the results.
        queue = jnp.nonzero(wanted.ravel(), size=cells + lanes, fill_value=cells)[0]

        def step(now: _Decoding) -> _Decoding:
            prediction = self._predict(sources, now.carry, _Cue.of(contexts, sources, now.cell), now.place == 0)
            column, probability = _likeliest(prediction, sources, now.place == 0)
            ended = ((column == END_ID) | (now.place == steps - 1)) & (now.cell < cells)
            return _Decoding(
                cell=jnp.where(ended, queue[now.taken + jnp.cumsum(ended) - 1], now.cell),
                place=jnp.where(ended, 0, now.place + 1),
                taken=now.taken + ended.sum(),
                carry=self._carry_on(sources, prediction, column),
                columns=now.columns.at[now.cell, now.place].set(column, mode="drop"),
                probabilities=now.probabilities.at[now.cell].multiply(probability, mode="drop"),
            )

        results = jnp.full((cells, steps), END_ID), jnp.ones(cells)
        start = _Decoding(
            queue[:lanes], jnp.zeros(lanes, int), jnp.array(lanes), _blank_carry(sources, lanes), *results
        )
        end = jax.lax.while_loop(lambda now: (now.cell < cells).any(), step, start)
        return end.columns.reshape(turns, slots, steps), end.probabilities.reshape(turns, slots)

    def _predict(self, sources: Sources, carry: _Carry, cue: _Cue, first: Bool[Array, " K"]) -> _Prediction:
        """The next word in each lane. Where `first`, the lane starts a new value from its context."""
        start = self._embed(sources, START_ID)
        hidden, _ = self.gru(  # Eq. 11
            jnp.where(first[:, None], cue.context, carry.hidden), jnp.where(first[:, None], start, carry.inputs)
        )
        log_generated = jax.nn.log_softmax(row_scores(hidden, sources.embeddings))  # Eq. 11
        copy_scores = row_scores(hidden * self.settings.copy_scale, sources.words)  # Eq. 12
        if cue.copy_bias is not None:
            copy_scores += cue.copy_bias
        if self.settings.follow_mentions:
            copy_scores += jnp.where(first[:, None], 0, self.read_on(hidden)) * jnp.roll(carry.mention, 1, axis=-1)
        generate_logit = self.switch(hidden)[:, 0]
        if any(self.closed):
            generate_logit = jnp.where(jnp.array(self.closed)[cue.slot], -MASKED, generate_logit)
        if any(self.copied):
            only_end = mask_bias(jnp.arange(len(sources.embeddings)) == END_ID)
            log_generated = jnp.where(jnp.array(self.copied)[cue.slot, None], only_end, log_generated)
        return _Prediction(hidden, generate_logit, log_generated, jnp.where(cue.visible, copy_scores, MASKED))

    def _carry_on(self, sources: Sources, prediction: _Prediction, column: Int[Array, " K"]) -> _Carry:
        inputs = self._embed(sources, jnp.where(column < len(sources.embeddings), column, UNKNOWN_ID))
        if not self.settings.follow_mentions:
            return _Carry(prediction.hidden, inputs, jnp.zeros_like(prediction.copy_scores))
        # The word as it stood in the text tells the GRU where it is in a name that it has never seen.
        scores = _mention_scores(prediction, sources, column)
        mention = jax.nn.softmax(scores) * (scores.max(-1, keepdims=True) > MASKED / 2)
        return _Carry(prediction.hidden, inputs + mention @ sources.words, mention)

    def _embed(self, sources: Sources, word_id: Int[Array, " K"] | int) -> Float[Array, "... D"]:
        return sources.embeddings[word_id] * self.settings.width**0.5


def _blank_carry(sources: Sources, lanes: int) -> _Carry:
    words, width = sources.words.shape
    return _Carry(jnp.zeros((lanes, width)), jnp.zeros((lanes, width)), jnp.zeros((lanes, words)))


def _mention_scores(prediction: _Prediction, sources: Sources, column: Int[Array, " K"]) -> Float[Array, "K N"]:
    return jnp.where(sources.columns == column[:, None], prediction.copy_scores, MASKED)


def _log_probability(prediction: _Prediction, sources: Sources, column: Int[Array, " K"]) -> Float[Array, " K"]:
    """Eq. 13 at one column, in logarithms."""
    is_column = jnp.arange(len(sources.embeddings)) == column[:, None]
    generated = jnp.where(is_column.any(-1), prediction.log_generated.sum(-1, where=is_column), MASKED)
    mentions = _mention_scores(prediction, sources, column)
    copied = jax.nn.logsumexp(mentions, -1) - jax.nn.logsumexp(prediction.copy_scores, -1)
    logit = prediction.generate_logit
    return jnp.logaddexp(jax.nn.log_sigmoid(logit) + generated, jax.nn.log_sigmoid(-logit) + copied)


def _likeliest(
    prediction: _Prediction, sources: Sources, first: Bool[Array, " K"]
) -> tuple[Int[Array, " K"], Float[Array, " K"]]:
    """The best column under Eq. 13, and its probability. A value has at least one word, and no marker."""
    beta = jax.nn.sigmoid(prediction.generate_logit)[:, None]
    generated, copied = beta * jnp.exp(prediction.log_generated), (1 - beta) * jax.nn.softmax(prediction.copy_scores)
    final = jnp.concatenate(jax.lax.optimization_barrier([generated.T, jnp.zeros_like(copied.T)]))
    final = final.at[sources.columns].add(copied.T)
    column, probability = best_of(jnp.where(jnp.arange(len(final))[:, None] >= END_ID + first, final, -1), axis=0)
    # With nothing to generate or copy, the value ends empty.
    return jnp.where(probability > 0, column, END_ID), jnp.maximum(probability, 0)
