"""BERT and BART against `transformers`: tiny random ones always, and the real ones with `-m pretrained`."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import safetensors.numpy
import torch
import transformers
from tiny_backbones import tiny_bart, tiny_bert
from training_runs import hasty_compilation  # noqa: F401

from dst_jax.errors import InputError
from dst_jax.nn.attention import attend, mask_bias
from dst_jax.nn.bart import Bart, BartShape
from dst_jax.nn.bert import Bert, BertShape
from dst_jax.nn.choice import best_of
from dst_jax.nn.fused_attention import fused_attention
from dst_jax.nn.greedy import decode_greedily
from dst_jax.nn.parameters import Blueprint
from dst_jax.nn.pretrained import Pretrained
from dst_jax.nn.product import wide_product

TEXTS = ["I need a cheap hotel in the north, with free parking.", "Café Zoë at 19:45, please"]
STEPS = 20


def random_inputs():
    ids = torch.tensor(np.random.default_rng(0).integers(4, 50, (4, 11)))
    return {"input_ids": ids, "attention_mask": (torch.arange(11) < torch.tensor([[11], [7], [3], [9]])).long()}


def load(name, family, **options):
    source = Pretrained(str(name), family)
    module, shape = (Bert, BertShape) if family == "bert" else (Bart, BartShape)
    blueprint = Blueprint(partial(module, shape.from_config(source.config, **options)))
    return blueprint.fill(source.weights(blueprint.shapes))


def check_bert(name, reference, inputs, layers=None):
    ours = load(name, "bert", layers=layers)
    ids, real = inputs["input_ids"].numpy(), inputs["attention_mask"].numpy().astype(bool)
    places = np.arange(ids.shape[1])
    segments = np.broadcast_to(places > 4, ids.shape).astype(int)
    with torch.no_grad():
        hidden = reference(**{**inputs, "token_type_ids": torch.tensor(segments)}, output_hidden_states=True)
    mix = partial(attend, heads=ours.shape.heads, bias=mask_bias(real)[:, None, None])
    found = jax.jit(lambda bert: bert(ids, places, segments, mix))(ours)
    np.testing.assert_allclose(found[real], hidden.hidden_states[layers or -1].numpy()[real], atol=1e-4, rtol=0)


@partial(jax.jit, static_argnames="width")
def generate(bart, ids, padding, drafts, width):
    memory = bart.remember(bart.encode(bart.tokens(ids), jnp.arange(ids.shape[1])[None], padding))

    def choose(window):
        x = bart.decode(bart.tokens(window.tokens), window.places, window.bias, memory, padding, window.cache)
        return bart.logits(x).argmax(-1), ()

    def draft(_, lengths):
        return jnp.take_along_axis(drafts, lengths[:, None] + jnp.arange(width - 1), 1, mode="clip")

    active = jnp.ones(len(ids), bool)
    return decode_greedily(choose, draft, bart.empty_cache, active=active, start=2, end=2, steps=STEPS, width=width)


def check_bart(name, inputs):
    ours, reference = load(name, "bart"), transformers.BartForConditionalGeneration.from_pretrained(name).eval()
    ids, real = inputs["input_ids"].numpy(), inputs["attention_mask"].numpy().astype(bool)
    reference.generation_config = transformers.GenerationConfig(
        decoder_start_token_id=2, eos_token_id=2, pad_token_id=1
    )
    with torch.no_grad():
        written = reference.generate(**inputs, max_new_tokens=STEPS)
        expected = reference(**inputs, decoder_input_ids=written)
    written, padding = written.numpy(), mask_bias(real)[:, None, None]

    @jax.jit
    def forward(bart):
        encoded = bart.encode(bart.tokens(ids), jnp.arange(ids.shape[1])[None], padding)
        places = jnp.arange(written.shape[1])[None]
        causal = mask_bias(places <= places.T)
        return encoded, bart.logits(bart.decode(bart.tokens(written), places, causal, bart.remember(encoded), padding))

    encoded, logits = forward(ours)
    np.testing.assert_allclose(encoded[real], expected.encoder_last_hidden_state.numpy()[real], atol=1e-4, rtol=0)
    np.testing.assert_allclose(logits, expected.logits.numpy(), atol=1e-4, rtol=0)

    right = written[:, 1:]
    wanted = [row[: row.index(2) + 1] if 2 in row else row for row in right.tolist()]
    flawed = np.where(np.random.default_rng(0).random(right.shape) < 0.3, 5, right)
    passes = []
    for drafts, width in (right, 1), (flawed, 8), (right, 8):
        decoded = generate(ours, ids, padding, drafts, width)
        assert [row[:length].tolist() for row, length in zip(decoded.tokens, decoded.lengths, strict=True)] == wanted
        passes.append(decoded.passes.tolist())
    assert passes[0] == [len(row) for row in wanted]
    assert passes[2] == [-(-len(row) // 8) for row in wanted]


@pytest.mark.parametrize(
    ("kind", "options", "layers", "dtype"),
    [
        (transformers.BertForPreTraining, {}, None, torch.float32),
        (transformers.BertModel, {"hidden_act": "gelu_new", "layer_norm_eps": 0.01}, 2, torch.bfloat16),
    ],
)
def test_tiny_bert_matches(tmp_path, kind, options, layers, dtype):
    reference = tiny_bert(kind, **options).to(dtype)
    reference.save_pretrained(tmp_path)
    check_bert(tmp_path, reference.float(), random_inputs(), layers)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (transformers.BartForConditionalGeneration, {}),
        (transformers.BartModel, {"scale_embedding": True, "activation_function": "relu"}),
    ],
)
def test_tiny_bart_matches(tmp_path, kind, options):
    tiny_bart(kind, **options).save_pretrained(tmp_path, max_shard_size="40KB")
    check_bart(tmp_path, random_inputs())


@pytest.mark.pretrained
def test_bert_base_matches():
    name = "google-bert/bert-base-uncased"
    inputs = Pretrained(name, "bert").tokenizer()(TEXTS, padding=True, return_tensors="pt")
    check_bert(name, transformers.BertModel.from_pretrained(name).eval(), inputs)


@pytest.mark.pretrained
def test_bart_base_matches():
    name = "facebook/bart-base"
    check_bart(name, Pretrained(name, "bart").tokenizer()(TEXTS, padding=True, return_tensors="pt"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda weights: weights.update({"adapter.weight": np.zeros(2)}), "unknown weight adapter.weight"),
        (lambda weights: weights.pop("encoder.layer.1.output.dense.bias"), "no weight for layers/1/feed_forward"),
        (lambda weights: weights.update({"embeddings.LayerNorm.bias": np.zeros(2)}), r"has the shape \(2,\)"),
        (lambda weights: weights.update({"encoder.layer.3.output.dense.bias": np.zeros(16)}), "unknown weight"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(tmp_path, change, message):
    tiny_bert(transformers.BertModel).save_pretrained(tmp_path)
    weights = safetensors.numpy.load_file(tmp_path / "model.safetensors")
    change(weights)
    safetensors.numpy.save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match=message):
        load(tmp_path, "bert")


def test_a_wrong_folder_is_refused_with_its_cause(tmp_path):
    with pytest.raises(InputError, match=r"no usable config\.json"):
        load(tmp_path, "bert")
    tiny_bert().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="this is a bert model, and a bart is needed"):
        load(tmp_path, "bart")
    with pytest.raises(InputError, match="it has 3 layers"):
        load(tmp_path, "bert", layers=4)
    with pytest.raises(InputError, match="no tokenizer"):
        Pretrained(str(tmp_path), "bert").tokenizer()
    (tmp_path / "model.safetensors").write_bytes(b"cut off")
    with pytest.raises(InputError, match="cannot be read"):
        load(tmp_path, "bert")
    (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"no model\.safetensors"):
        load(tmp_path, "bert")


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-5), ("bfloat16", 0.15)])
def test_the_hand_written_product_has_the_true_gradient(precision, tolerance):
    rng = np.random.default_rng(0)
    x, kernel, weights = (rng.normal(size=shape).astype(np.float32) for shape in ((2, 5, 7), (7, 3), (2, 5, 3)))
    with jax.default_matmul_precision(precision):
        d_x, d_kernel = jax.grad(lambda *operands: (wide_product(*operands) * weights).sum(), (0, 1))(x, kernel)
    np.testing.assert_allclose(d_x, weights @ kernel.T, atol=tolerance)
    np.testing.assert_allclose(d_kernel, np.einsum("bnd,bne->de", x, weights), atol=tolerance)


@pytest.mark.parametrize("bias_shape", [(3, 1, 1, 10), (3, 2, 6, 10), (2, 6, 10)])
def test_fused_attention_gives_the_same_gradients(bias_shape):
    rng = np.random.default_rng(0)
    inputs = [rng.normal(size=shape).astype(np.float32) for shape in ((3, 6, 16), (3, 10, 16), (3, 10, 16), bias_shape)]

    def gradients(fused):
        def total(queries, keys, values, bias):
            return (attend(queries, keys, values, heads=2, bias=bias + mask_bias(jnp.arange(10) < 7)) ** 2).sum()

        with jax.default_matmul_precision("bfloat16"), fused_attention(fused):
            traced = jax.jit(jax.grad(total, range(4))).trace(*inputs)
            assert ("optimization_barrier" in str(traced.jaxpr)) != fused
            return traced.lower().compile()(*inputs)

    for own, fused in zip(gradients(False), gradients(True), strict=True):
        np.testing.assert_allclose(fused, own, atol=1e-4)


@pytest.mark.parametrize("axis", [0, -1])
def test_best_of_is_argmax_with_its_ties(axis):
    scores = np.random.default_rng(0).integers(-9, 9, (40, 50)).astype(np.float32)
    places, top = best_of(jnp.array(scores), axis)
    assert (places.tolist(), top.tolist()) == (scores.argmax(axis).tolist(), scores.max(axis).tolist())
