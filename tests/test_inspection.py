"""`Tracker.inspect` and its pictures, on tiny untrained models."""

import numpy as np
import paper_reading
import pytest

from dst_jax import Dialogue, InputError, Tracker, Turn
from dst_jax.config import load_config
from dst_jax.evaluation.report import render_report
from dst_jax.models import architecture_module

NORTH, LODGE = {"hotel-area": "north"}, {"hotel-name": "quimby lodge"}
DIALOGUE = Dialogue(
    "d",
    (
        Turn("", "a hotel in the north", NORTH),
        Turn("try quimby lodge", "yes", NORTH | LODGE),
        Turn("anything else", "a taxi to it", NORTH | LODGE | {"taxi-to": "quimby lodge"}),
    ),
)
HEADS, SLOTS, TURNS = 2, 3, 3
SWITCHES = "slot_word_attention", "inner_turn_attention", "global_interaction", "temporal_interaction"


def prepare(name, overrides):
    config = load_config(name, overrides)
    lesson = architecture_module(config.architecture, "lesson").prepare(config, [DIALOGUE], [DIALOGUE])
    rng = np.random.default_rng(0)
    weights = {
        name: (rng.normal(0, 0.4, array.shape) + name.endswith("scale")).astype(np.float32)
        for name, array in lesson.model.param_shapes.items()
    }
    return config, lesson.model, weights


def tiny_htsi(switched_off=(), **overrides):
    sizes = {"model.width": 8, "model.heads": HEADS, "model.feed_forward_width": 12}
    return prepare("paper/htsi", sizes | {f"model.{name}": False for name in switched_off} | overrides)


def page_of(tracker, states):
    return render_report([DIALOGUE], [("tiny", [states])], tracker.schema.slots, inspect=tracker.inspect)


@pytest.mark.parametrize("switched_off", [(), SWITCHES[:1], SWITCHES[1:], SWITCHES], ids=str)
def test_attention_equals_that_of_the_plain_reading_of_the_paper(monkeypatch, switched_off):
    config, model, weights = tiny_htsi(switched_off)
    reading = paper_reading.PaperReading(weights, model.vocabulary.words, model.schema.slots, config.model)
    seen, current, mha, softmax = {}, [], reading.mha, paper_reading.softmax
    monkeypatch.setattr(reading, "mha", lambda name, *rest: current.append(name) or mha(name, *rest))
    monkeypatch.setattr(paper_reading, "softmax", lambda x: seen.setdefault(current[-1], []).append(x) or softmax(x))
    list(reading.contexts(DIALOGUE.to_json()["turns"]))

    def last_turn(name):
        rows = [softmax(scores) for scores in seen[name][-SLOTS * HEADS :]]
        return np.reshape(rows, (SLOTS, HEADS, -1)).swapaxes(0, 1)

    found = Tracker(model, weights).inspect(DIALOGUE)
    assert " ".join(found.words).endswith("[sos] anything else [sep] a taxi to it [eos]")
    if switched_off == SWITCHES[:1]:
        assert found.slot_word is None
    else:
        name = "history_attention" if switched_off == SWITCHES else "slot_word/attention"
        np.testing.assert_allclose(found.slot_word, last_turn(f"local_interaction/{name}"), atol=1e-5)
    if "global_interaction" in switched_off:
        assert found.cross_turn is None
    else:
        expected = last_turn("global_interaction/layers/0/self_attention/attention")
        np.testing.assert_allclose(found.cross_turn, expected.reshape(1, HEADS, SLOTS, TURNS, SLOTS), atol=1e-5)


def test_the_page_draws_attention_and_says_which_the_model_lacks():
    tracker = Tracker(*tiny_htsi(["slot_word_attention"], **{"model.global_layers": 2})[1:])
    assert tracker.inspect(DIALOGUE).cross_turn.sum((-2, -1)) == pytest.approx(np.ones((2, HEADS, SLOTS)))
    page = page_of(tracker, [turn.state for turn in DIALOGUE.turns])
    for expected in "carried over from hotel-name: d, turn 3", ">hotel-name, turn 2<", "has no slot-word attention":
        assert expected in page


def test_attention_over_too_many_turns_and_slots_is_refused():
    wide = Dialogue("wide", (Turn("", "hello", {f"slot {number}": "yes" for number in range(100)}),) * 41)
    config = load_config("htsi_scratch", {"model.width": 8, "model.heads": HEADS})
    model = architecture_module("htsi", "lesson").prepare(config, [wide], [wide]).model
    with pytest.raises(InputError, match="at most 40 turns of a model with 100 slots"):
        Tracker(model, {}).inspect(wide)


def test_the_detectors_sets_follow_the_models_own_previous_state():
    sizes = {"width": 8, "heads": 2, "feed_forward_width": 8, "encoder_layers": 1, "decoder_layers": 1}
    overrides = {f"scratch.{name}": size for name, size in sizes.items()} | {"model.detector_width": 16}
    _, model, weights = prepare("correctable_small", overrides | {"scratch.positions": 128})
    tracker, slots = Tracker(model, weights), set(model.schema.slots)
    # Left to chance a value rambles on past the limit. This way some slots get the value "a", and the state ends.
    logit_bias = weights["bart/logit_bias"][0]
    logit_bias[:], logit_bias[model.codec.text("a")[0]], logit_bias[model.codec.lexicon.end] = -90, -60, -30
    # With these biases the detector holds that no slot was filled and all change, and then the reverse.
    weights["detector/heads/kernel"][:] = 0
    for bias, filled in (-9, set()), (9, slots):
        weights["detector/heads/bias"][:2] = bias, -bias
        (states,), found = tracker.track([DIALOGUE]), tracker.inspect(DIALOGUE).turns
        assert states[0]
        for before, sets in zip([{}, *states[:-1]], found, strict=True):
            expected = {"over": before.keys() - filled, "lack": filled - before.keys(), "update": slots - filled}
            assert {name: set(sets[name]) for name in expected} == expected
    page = page_of(tracker, states)
    assert all(f">{title}<" in page for title in ("Over-predicted", "Lacking", "To update"))
