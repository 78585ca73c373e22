"""Section 4.4: the GRU that writes a value by generating words or copying them.

It works on K lanes at once. A lane starts its next value as soon as one ends, so short values never wait for long
ones. A word is a column: first the V words that can be generated, then those that can only be copied.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from dst_jax.models.htsi.settings import Settings
from dst_jax.models.htsi.words import END_ID, START_ID, UNKNOWN_ID
from dst_jax.nn.attention import MASKED


class Sources(NamedTuple):
    """What values are made from."""

    embeddings: Float[Array, "V D"]  # W_vocab, tied to the encoder's table.
    words: Float[Array, "N D"]
    columns: Int[Array, " N"]
    visible: Bool[Array, "T N"]  # The words that each turn may copy.


class Lanes(NamedTuple):
    """Gold values laid end to end in K lanes of S steps."""

    cell: Int[Array, "S K"]  # turn * J + slot
    first: Bool[Array, "S K"]
    column: Int[Array, "S K"]  # UNKNOWN_ID where there is nothing to learn.


class _Prediction(NamedTuple):
    generate_logit: Float[Array, " K"]  # β before the sigmoid
    log_generated: Float[Array, "K V"]
    copy_scores: Float[Array, "K N"]


class ValueGenerator(nnx.Module):
    def __init__(self, settings: Settings, rngs: nnx.Rngs) -> None:
        self.settings = settings
        self.gru = nnx.GRUCell(
            settings.width, settings.width, recurrent_kernel_init=nnx.initializers.lecun_normal(), rngs=rngs
        )
        self.switch = nnx.Linear(settings.width, 1, rngs=rngs)

    def losses(
        self,
        contexts: Float[Array, "T J D"],
        sources: Sources,
        lanes: Lanes,
        key: PRNGKeyArray,
        *,
        teacher_forcing: float,
        label_smoothing: float,
    ) -> Float[Array, "S K"]:
        """The terms of L_p in Eq. 13."""
        _, slots, width = contexts.shape
        start = self._embed(sources, jnp.array(START_ID))

        def step(carry: tuple[Array, Array], gold: tuple[Array, ...]) -> tuple[tuple[Array, Array], Array]:
            context, visible, first, column, forced = gold
            hidden = jnp.where(first[:, None], context, carry[0])
            hidden, prediction = self._step(sources, hidden, jnp.where(first[:, None], start, carry[1]), visible)
            log_final = _log_probability(prediction, sources, column)
            loss = -(1 - label_smoothing) * log_final - label_smoothing * prediction.log_generated.mean(-1)
            # A gold word can be out of reach: a label may precede the first mention of a rare word.
            loss = jnp.where((column != UNKNOWN_ID) & (log_final > MASKED / 2), loss, 0)
            if teacher_forcing < 1:
                guess, _ = _likeliest(jax.lax.stop_gradient(prediction), sources, first)
                column = jnp.where(forced, column, guess)
            return (hidden, self._next_input(sources, prediction, column)), loss

        forced = jax.random.bernoulli(key, teacher_forcing, lanes.first.shape)
        gold = contexts.reshape(-1, width)[lanes.cell], sources.visible[lanes.cell // slots], *lanes[1:], forced
        blank = jnp.zeros_like(gold[0][0])
        return jax.lax.scan(step, (blank, blank), gold)[1]

    def decode(
        self, contexts: Float[Array, "T J D"], wanted: Bool[Array, "T J"], sources: Sources, *, lanes: int, steps: int
    ) -> tuple[Int[Array, "T J S"], Float[Array, "T J"]]:
        """Greedy values for the wanted cells alone, padded with END_ID, and their probabilities."""
        turns, slots, width = contexts.shape
        cells = turns * slots  # Also the cell of an idle lane, whose writes fall outside the results.
        queue = jnp.nonzero(wanted.ravel(), size=cells + 2 * lanes, fill_value=cells)[0]
        start = self._embed(sources, jnp.array(START_ID))

        def step(state: tuple[Array, ...]) -> tuple[Array, ...]:
            cell, place, taken, hidden, inputs, columns, probabilities = state
            first = place == 0
            hidden = jnp.where(first[:, None], contexts.reshape(cells, width)[cell], hidden)
            inputs = jnp.where(first[:, None], start, inputs)
            hidden, prediction = self._step(sources, hidden, inputs, sources.visible[cell // slots])
            column, probability = _likeliest(prediction, sources, first)
            columns = columns.at[cell, place].set(column, mode="drop")
            probabilities = probabilities.at[cell].multiply(probability, mode="drop")
            ended = ((column == END_ID) | (place == steps - 1)) & (cell < cells)
            cell = jnp.where(ended, queue[taken + jnp.cumsum(ended) - 1], cell)
            inputs = self._next_input(sources, prediction, column)
            return cell, jnp.where(ended, 0, place + 1), taken + ended.sum(), hidden, inputs, columns, probabilities

        blank = jnp.zeros((lanes, width))
        results = jnp.full((cells, steps), END_ID), jnp.ones(cells)
        initial: tuple[Array, ...] = queue[:lanes], jnp.zeros(lanes, int), jnp.array(lanes), blank, blank, *results
        *_, columns, probabilities = jax.lax.while_loop(lambda state: (state[0] < cells).any(), step, initial)
        return columns.reshape(turns, slots, steps), probabilities.reshape(turns, slots)

    def _step(
        self, sources: Sources, hidden: Float[Array, "K D"], inputs: Float[Array, "K D"], visible: Bool[Array, "K N"]
    ) -> tuple[Float[Array, "K D"], _Prediction]:
        hidden, _ = self.gru(hidden, inputs)  # Eq. 11
        log_generated = jax.nn.log_softmax(jnp.einsum("kd,vd->kv", hidden, sources.embeddings))  # Eq. 11
        copy_scores = jnp.einsum("kd,nd->kn", hidden * self.settings.copy_scale, sources.words)  # Eq. 12
        return hidden, _Prediction(self.switch(hidden)[:, 0], log_generated, jnp.where(visible, copy_scores, MASKED))

    def _embed(self, sources: Sources, column: Int[Array, "*K"]) -> Float[Array, "*K D"]:
        known = jnp.where(column < len(sources.embeddings), column, UNKNOWN_ID)
        return sources.embeddings[known] * self.settings.width**0.5

    def _next_input(self, sources: Sources, prediction: _Prediction, column: Int[Array, " K"]) -> Float[Array, "K D"]:
        inputs = self._embed(sources, column)
        if self.settings.selective_read:
            # The word as it stood in the text tells the GRU where it is in a name that it has never seen.
            scores = _mention_scores(prediction, sources, column)
            inputs += jax.nn.softmax(scores) @ sources.words * (scores.max(-1, keepdims=True) > MASKED / 2)
        return inputs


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
    final = jnp.pad((beta * jnp.exp(prediction.log_generated)).T, ((0, len(sources.columns)), (0, 0)))
    final = final.at[sources.columns].add(((1 - beta) * jax.nn.softmax(prediction.copy_scores)).T)
    final = jnp.where(jnp.arange(len(final))[:, None] >= END_ID + first, final, -1)
    return final.argmax(0), final.max(0)
