"""From a config and labelled dialogues to a new model and what trains it."""

from collections.abc import Sequence
from functools import partial

import grain
from jaxtyping import Array, Float, PRNGKeyArray
from ml_collections import ConfigDict

from dst_jax.dialogue import Dialogue, Schema
from dst_jax.models.contract import MAX_DEV_BATCH_SIZE, WHOLE, Lesson, Model, Share
from dst_jax.models.htsi.augment import Noise
from dst_jax.models.htsi.batches import Batch, Batches
from dst_jax.models.htsi.examples import check_limits, make_example
from dst_jax.models.htsi.forms import no_lexicon
from dst_jax.models.htsi.grounding import ground
from dst_jax.models.htsi.model import Htsi
from dst_jax.models.htsi.network import Objective
from dst_jax.models.htsi.pieces import Splitter
from dst_jax.models.htsi.settings import Settings
from dst_jax.models.htsi.starting_point import BERT, from_encoder, from_saved
from dst_jax.models.htsi.vocabulary import build_vocabulary
from dst_jax.nn.parameters import Params

__all__ = ["check_limits", "prepare"]


def prepare(
    config: ConfigDict,
    train: Sequence[Dialogue],
    dev: Sequence[Dialogue],
    share: Share = WHOLE,
    saved: tuple[Model, Params] | None = None,
) -> Lesson:
    """`saved` is the model that `start_from` names."""
    settings, schema = Settings(**config.model), Schema.infer(train)
    start = from_saved(config, *saved) if saved else from_encoder(config.encoder)
    is_word = Splitter(start.bert).is_word if start.bert else no_lexicon
    vocabulary, examples = build_vocabulary(train, schema, is_word, **config.vocabulary)
    model = Htsi(settings, vocabulary, schema, start.bert)
    pretrained = {name for name in model.param_shapes if name.startswith(BERT)}
    noise, value_words = Noise(**config.augment), config.value_words_per_turn
    training = Batches(model, examples, batch_size=config.batch_size, noise=noise, value_words_per_turn=value_words)

    def random_params() -> Params:
        params = model.blueprint.random_params(config.seed)
        # At full strength, a wide post-norm stack with no warm-up soon gives every word the same vector.
        damped = "output/kernel", "contract/kernel", "query/kernel"
        return params | {name: params[name] * settings.initial_gain for name in params if name.endswith(damped)}

    def loss(objective: Objective, params: Params, batch: Batch, keys: PRNGKeyArray) -> tuple[Float[Array, ""], Array]:
        text, gold = batch
        return model.network(params).loss(text, gold, keys, objective), text.in_turn[..., 0].sum()

    def dev_batches(count: int) -> grain.MapDataset[Batch]:
        respellers = {schema.slots.index(slot): respell for slot, respell in model.speller.respellers.items()}
        examples = [ground(make_example(dialogue, schema), respellers) for dialogue in dev[:count]]
        size = min(config.batch_size, MAX_DEV_BATCH_SIZE)
        plain = Batches(model, examples, batch_size=size, noise=Noise(), value_words_per_turn=None)
        return plain.epochs(seed=0)[: plain.steps_per_epoch]

    return Lesson(
        model=model,
        random_params=random_params,
        given_params=partial(start.weights_for, model),
        batches=training.epochs(config.seed, share),
        steps_per_epoch=training.steps_per_epoch,
        rows=training.rows,
        row_size=training.row_size,
        loss=partial(loss, Objective(**config.loss)),
        dev_loss=partial(loss, Objective(gate_weight=config.loss.gate_weight)),
        dev_batches=dev_batches,
        pretrained=pretrained,
        frozen={name for name in pretrained if config.encoder.freeze_embeddings and name.endswith("embedding")},
    )
