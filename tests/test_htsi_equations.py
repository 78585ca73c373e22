"""The fast model against the plain reading of the paper, on random weights."""

import jax
import numpy as np
import pytest
from jax.test_util import check_grads
from paper_reading import PaperReading
from training_runs import hasty_compilation  # noqa: F401

from dst_jax import Dialogue, Tracker
from dst_jax.config import load_config
from dst_jax.models.htsi.lesson import prepare
from dst_jax.training.step import row_keys

TINY = {"model.width": 8, "model.heads": 2, "model.feed_forward_width": 12, "loss.dropout": 0.0, "batch_size": 8}
SWITCHES = "slot_word_attention", "inner_turn_attention", "global_interaction", "temporal_interaction"
ABLATIONS = {"whole": (), **{f"no_{switch}": (switch,) for switch in SWITCHES}, "phi": SWITCHES}


def dialogue(*turns):
    return {"turns": [{"system": system, "user": user, "state": state} for system, user, state in turns]}


NORTH, QUIMBY = {"hotel-area": "north"}, {"hotel-name": "quimby lodge"}
DIALOGUES = [
    dialogue(
        ("", "a hotel in the north", NORTH),
        ("try quimby lodge", "yes", NORTH | QUIMBY),
        (
            "which day",
            "any day and a taxi to it",
            NORTH | QUIMBY | {"hotel-book day": "dontcare", "taxi-to": "quimby lodge"},
        ),
    ),
    dialogue(("", "hello", {}), ("which area", "the north on monday", NORTH | {"hotel-book day": "monday"})),
    # Longer than the farthest distance that has its own bias.
    dialogue(("", "a taxi to the lodge", {"taxi-to": "the lodge"}), *[("yes", "hello", {"taxi-to": "the lodge"})] * 13),
]


def build(switched_off=(), config_name="paper/htsi", **overrides):
    overrides = TINY | {"loss.teacher_forcing": 1.0} | {f"model.{name}": False for name in switched_off} | overrides
    config = load_config(config_name, overrides)
    dialogues = [Dialogue.from_json(record) for record in DIALOGUES]
    lesson = prepare(config, dialogues, dialogues)
    rng = np.random.default_rng(0)
    weights = {
        name: (rng.normal(0, 0.4, array.shape) + name.endswith("scale")).astype(np.float32)
        for name, array in lesson.model.param_shapes.items()
    }
    return (
        lesson,
        weights,
        PaperReading(weights, lesson.model.vocabulary.words, lesson.model.schema.slots, config.model),
    )


def epoch_loss(lesson, weights):
    loss = jax.jit(lesson.loss)
    batches = enumerate(lesson.batches[: lesson.steps_per_epoch])
    results = [loss(weights, batch, row_keys(jax.random.key(step), batch)) for step, batch in batches]
    return np.sum(results, axis=0)


@pytest.fixture(scope="module", params=ABLATIONS)
def ablation(request):
    return build(ABLATIONS[request.param], **{"loss.gate_weight": 0.7})


def test_loss_follows_the_paper(ablation):
    lesson, weights, paper = ablation
    assert "quimby" not in lesson.model.vocabulary.words
    loss, turns = epoch_loss(lesson, weights)
    assert turns == 19
    assert loss == pytest.approx(sum(paper.loss(d["turns"], 0.1, 0.7, True) for d in DIALOGUES), rel=1e-4)


def test_batch_and_live_states_follow_the_paper(ablation):
    lesson, weights, paper = ablation
    # Centred, the gate takes each of its three ways.
    mean_context = np.mean([contexts for d in DIALOGUES for contexts, *_ in paper.contexts(d["turns"])], axis=(0, 1))
    weights["gate/bias"] = paper.weights["gate/bias"] = (-mean_context @ weights["gate/kernel"]).astype(np.float32)
    tracker = Tracker(lesson.model, weights)
    decoded = 0
    for record, batch_states in zip(DIALOGUES, tracker.track(DIALOGUES), strict=True):
        conversation = tracker.start()
        expected = paper.track(record["turns"], max_words=17)
        for turn, batch_state, (state, confidence) in zip(record["turns"], batch_states, expected, strict=True):
            assert conversation.update(system=turn["system"], user=turn["user"]) == batch_state == state
            assert conversation.confidence == pytest.approx(confidence, rel=2e-3, abs=1e-12)
            decoded += sum(value != "dontcare" for value in state.values())
    assert decoded > 5


def test_without_teacher_forcing_the_decoder_reads_its_own_words():
    lesson, weights, paper = build(**{"loss.teacher_forcing": 0.0})
    own, forced = (sum(paper.loss(d["turns"], 0.1, 1, forced) for d in DIALOGUES) for forced in (False, True))
    assert own != pytest.approx(forced, rel=1e-3)
    assert epoch_loss(lesson, weights)[0] == pytest.approx(own, rel=1e-4)


def test_gradients_match_finite_differences():
    lesson, weights, _ = build(config_name="htsi_scratch", **{"model.prefix_buckets": 16})
    batch = lesson.batches[0]
    with jax.enable_x64():
        loss = jax.jit(lambda params: lesson.loss(params, batch, row_keys(jax.random.key(0), batch))[0])
        exact = {name: array.astype(np.float64) for name, array in weights.items()}
        # Embeddings are looked up in float32 all the same, which a smaller step would measure.
        check_grads(loss, (exact,), order=1, modes=["rev"], eps=1e-4, rtol=1e-4)
