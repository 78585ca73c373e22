"""softmax(Q Kᵀ + bias) V, with a gradient written out by hand.

Left to itself, XLA folds the neighbouring transposes into these products, and on a CPU those forms run several
times slower. The barriers keep each product in its fast form, and only small arrays are ever transposed.
"""

import jax
import jax.numpy as jnp
from jax.lax import optimization_barrier
from jaxtyping import Array, Float


@jax.custom_vjp
def softmax_attention(
    queries: Float[Array, "*B Q D"],
    keys: Float[Array, "*B K D"],
    values: Float[Array, "*B K D"],
    bias: Float[Array, "*#B G #K"],
) -> Float[Array, "*B Q D"]:
    return _forward(queries, keys, values, bias)[0]


def _forward(queries: Array, keys: Array, values: Array, bias: Array) -> tuple[Array, tuple[Array, ...]]:
    queries, keys, values = optimization_barrier((queries, keys, values))
    scores = jnp.einsum("...qd,...kd->...qk", queries, keys)
    scores = (_row_groups(scores, bias) + bias[..., None, :]).reshape(scores.shape)
    weights = jax.nn.softmax(scores)
    attended = weights @ values
    return attended, (queries, keys, values, bias, weights, attended)


def _backward(saved: tuple[Array, ...], gradient: Array) -> tuple[Array, ...]:
    queries, keys, values, bias, weights, attended = saved
    gradient = optimization_barrier(gradient)
    d_weights = jnp.einsum("...qd,...kd->...qk", gradient, values)
    d_scores = weights * (d_weights - (gradient * attended).sum(-1, keepdims=True))
    d_keys, d_values = (
        optimization_barrier(optimization_barrier(small.mT) @ large).mT
        for small, large in ((queries, d_scores), (gradient, weights))
    )
    d_bias = _row_groups(d_scores, bias).sum(-2)
    d_bias = jax.linear_transpose(lambda b: jnp.broadcast_to(b, d_bias.shape), bias)(d_bias)[0]
    return optimization_barrier(d_scores @ keys), d_keys, d_values, d_bias


def _row_groups(scores: Float[Array, "*B Q K"], bias: Float[Array, "*#B G #K"]) -> Float[Array, "*B G _ K"]:
    return scores.reshape(*scores.shape[:-2], bias.shape[-2], -1, scores.shape[-1])


softmax_attention.defvjp(_forward, _backward)
