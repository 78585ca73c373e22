"""Multi-head attention and the post-norm transformer layer."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, DTypeLike, Float, PRNGKeyArray

from dst_jax.nn.cache import Cache
from dst_jax.nn.dropout import Dropout
from dst_jax.nn.softmax_attention import softmax_attention

# Finite, so that a row of padding gives an even spread and no NaN.
MASKED = -1e9

# Turns projected queries, keys and values into attended values. It owns the layout, the mask and the cache.
Mixer = Callable[[Array, Array, Array], Array]


def mask_bias(allowed: Bool[Array, "*shape"]) -> Float[Array, "*shape"]:
    return jnp.where(allowed, 0.0, MASKED)


def attend(
    queries: Float[Array, "*B Q D"],
    keys: Float[Array, "*B K D"],
    values: Float[Array, "*B K D"],
    *,
    heads: int,
    bias: Float[Array, "*#B #H G #K"] | None = None,
    cache: Cache | None = None,
    name: str = "",
) -> Float[Array, "*B Q D"]:
    """Scaled dot-product attention.

    Each of the G rows of `bias` serves Q / G neighbouring queries. With a cache, the keys and values join those
    stored under `name`, and `bias` spans them all.
    """
    queries, keys, values = (x.reshape(*x.shape[:-1], heads, -1).swapaxes(-2, -3) for x in (queries, keys, values))
    if cache is not None:
        keys, values = cache.extend(f"{name}/keys", keys), cache.extend(f"{name}/values", values)
    bias = jnp.zeros((1, 1)) if bias is None else bias
    attended = softmax_attention(queries * queries.shape[-1] ** -0.5, keys, values, bias).swapaxes(-2, -3)
    return attended.reshape(*attended.shape[:-2], -1)


def _identity(_key: PRNGKeyArray, shape: tuple[int, int], dtype: DTypeLike) -> Float[Array, "D D"]:
    return jnp.eye(*shape, dtype=dtype)


class Attention(nnx.Module):
    """The four projections round a `Mixer`."""

    def __init__(self, width: int, rngs: nnx.Rngs) -> None:
        self.query = nnx.Linear(width, width, rngs=rngs)
        self.key = nnx.Linear(width, width, use_bias=False, rngs=rngs)  # The softmax would cancel a bias.
        # Starting as the identity, attention hands on what it looks at, and copying is learned much sooner.
        self.value = nnx.Linear(width, width, kernel_init=_identity, rngs=rngs)
        self.output = nnx.Linear(width, width, kernel_init=_identity, rngs=rngs)

    def __call__(self, x: Float[Array, "... D"], source: Float[Array, "... D"], mix: Mixer) -> Float[Array, "... D"]:
        return self.output(mix(self.query(x), self.key(source), self.value(source)))


class AttentionBlock(nnx.Module):
    """Attention, a residual connection and layer normalisation."""

    def __init__(self, width: int, rngs: nnx.Rngs) -> None:
        self.attention = Attention(width, rngs)
        self.norm = nnx.LayerNorm(width, rngs=rngs)

    def __call__(
        self, x: Float[Array, "... D"], source: Float[Array, "... D"], mix: Mixer, dropout: Dropout
    ) -> Float[Array, "... D"]:
        return self.norm(x + dropout(self.attention(x, source, mix)))


class FeedForwardBlock(nnx.Module):
    """A GELU feed-forward network, a residual connection and layer normalisation."""

    def __init__(self, width: int, inner_width: int, rngs: nnx.Rngs) -> None:
        self.expand = nnx.Linear(width, inner_width, rngs=rngs)
        self.contract = nnx.Linear(inner_width, width, rngs=rngs)
        self.norm = nnx.LayerNorm(width, rngs=rngs)

    def __call__(self, x: Float[Array, "... D"], dropout: Dropout) -> Float[Array, "... D"]:
        return self.norm(x + dropout(self.contract(jax.nn.gelu(self.expand(x)))))


class TransformerLayer(nnx.Module):
    def __init__(self, width: int, inner_width: int, rngs: nnx.Rngs) -> None:
        self.self_attention = AttentionBlock(width, rngs)
        self.feed_forward = FeedForwardBlock(width, inner_width, rngs)

    def __call__(self, x: Float[Array, "... D"], mix: Mixer, dropout: Dropout) -> Float[Array, "... D"]:
        return self.feed_forward(self.self_attention(x, x, mix, dropout), dropout)
