"""BERT (Devlin et al., 2019), or its first layers."""

from dataclasses import dataclass
from typing import Any

from flax import nnx
from jaxtyping import Array, Float, Int

from dst_jax.errors import InputError
from dst_jax.nn.attention import Mixer, TransformerLayer
from dst_jax.nn.dropout import NO_DROPOUT, Dropout
from dst_jax.nn.pretrained import backbone_style


@dataclass(frozen=True)
class BertShape:
    vocabulary: int
    positions: int
    segments: int
    width: int
    heads: int
    feed_forward_width: int
    layers: int
    activation: str
    epsilon: float

    @classmethod
    def from_config(cls, config: Any, layers: int | None = None) -> "BertShape":
        """From a `transformers.BertConfig`, keeping its first `layers`."""
        if config.is_decoder or getattr(config, "position_embedding_type", "absolute") != "absolute":
            raise InputError("only a BERT encoder with absolute positions is supported")
        if layers is not None and not 0 <= layers <= config.num_hidden_layers:
            raise InputError(f"it has {config.num_hidden_layers} layers, so its first {layers} cannot be taken")
        return cls(
            vocabulary=config.vocab_size,
            positions=config.max_position_embeddings,
            segments=config.type_vocab_size,
            width=config.hidden_size,
            heads=config.num_attention_heads,
            feed_forward_width=config.intermediate_size,
            layers=config.num_hidden_layers if layers is None else layers,
            activation=config.hidden_act,
            epsilon=config.layer_norm_eps,
        )


class Bert(nnx.Module):
    def __init__(self, shape: BertShape, rngs: nnx.Rngs) -> None:
        self.shape = shape
        style = backbone_style(shape.activation, shape.epsilon)
        self.tokens = nnx.Embed(shape.vocabulary, shape.width, rngs=rngs)
        self.positions = nnx.Embed(shape.positions, shape.width, rngs=rngs)
        self.segments = nnx.Embed(shape.segments, shape.width, rngs=rngs)
        self.norm = style.norm(shape.width, rngs)
        self.layers = nnx.List(
            [TransformerLayer(shape.width, shape.feed_forward_width, rngs, style) for _ in range(shape.layers)]
        )

    def __call__(
        self,
        tokens: Int[Array, "*B N"],
        positions: Int[Array, "*#B N"],
        segments: Int[Array, "*#B N"],
        mix: Mixer,
        dropout: Dropout = NO_DROPOUT,
    ) -> Float[Array, "*B N D"]:
        x = dropout(self.norm(self.tokens(tokens) + self.positions(positions) + self.segments(segments)))
        for layer in self.layers:
            x = layer(x, mix, dropout)
        return x
