"""The weights that a new model takes from a pretrained BERT, or from a saved model with any slots."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from dst_jax.errors import InputError, located
from dst_jax.models.contract import Model
from dst_jax.models.htsi.model import Htsi
from dst_jax.models.htsi.pieces import BertSpec
from dst_jax.models.htsi.settings import Settings
from dst_jax.models.htsi.words import UNKNOWN_ID
from dst_jax.nn.parameters import Params
from dst_jax.nn.pretrained import Pretrained

BERT, _WORDS = "encoder/pretrained/bert/", "encoder/embedding/embedding"


class StartingPoint(NamedTuple):
    bert: BertSpec | None
    weights_for: Callable[[Htsi], Params]


def from_encoder(encoder: ConfigDict) -> StartingPoint:
    if encoder.name is None:
        if encoder.layers is not None:
            raise InputError("encoder.layers counts the layers of a BERT, and encoder.name gives none")
        return StartingPoint(None, lambda _: {})
    with located("encoder"):
        source = Pretrained(encoder.name, "bert")
        return StartingPoint(BertSpec.of(source, encoder.layers), lambda new: source.weights(new.param_shapes, BERT))


def from_saved(config: ConfigDict, saved: Model, params: Params) -> StartingPoint:
    """No weight belongs to a slot, whose vector is made of its name's words. So only the table of words changes."""
    with located("start_from"):
        if not isinstance(saved, Htsi):
            raise InputError(f"it is a {saved.architecture} model, and this config trains a DST-HTSI")
        _check_same_network(config, saved.settings)

    def weights_for(new: Htsi) -> Params:
        table, rows = np.asarray(params[_WORDS]), saved.vocabulary.ids
        known = np.array([word in rows for word in new.vocabulary.words])
        # The model has learned to read an unknown word, so a new one starts as that, with enough noise to differ.
        noise = np.random.default_rng(config.seed).normal(0, table.std() / 2, (len(known), table.shape[1]))
        words = table[[rows.get(word, UNKNOWN_ID) for word in new.vocabulary.words]] + noise * ~known[:, None]
        return params | {_WORDS: jnp.asarray(words, table.dtype)}

    return StartingPoint(saved.bert, weights_for)


def _check_same_network(config: ConfigDict, saved: Settings) -> None:
    advice = "To start from random weights, use --config=htsi_scratch"
    if config.encoder.name is not None or config.encoder.layers is not None:
        raise InputError(f"the saved model brings its own encoder, so encoder.name and layers must be none. {advice}")
    flags = [
        f"--config.model.{key}={str(value).lower()}"
        for key, value in dataclasses.asdict(saved).items()
        if key != "initial_gain" and config.model[key] != value
    ]
    if flags:
        raise InputError(f"the saved model's network cannot change. It needs {' '.join(flags)}. {advice}")
