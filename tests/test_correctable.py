"""Correctable-DST through `run_experiment` and `Tracker`, on a tiny BART trained from scratch."""

import json
import shutil

import jax
import numpy as np
import pytest
import safetensors.numpy

from dst_jax import InputError, Tracker
from dst_jax.config import load_config
from dst_jax.experiment import run_experiment
from dst_jax.model_folder import load_model
from dst_jax.models.correctable.stepper import Situation

TINY = {"scratch.width": 48, "scratch.heads": 2, "scratch.feed_forward_width": 48, "scratch.positions": 128}
TINY |= {"scratch.encoder_layers": 1, "scratch.decoder_layers": 1, "model.detector_width": 16, "dev.checks": 1}
# Separators and markers of every likely way to write a state.
NAMES = "a; b = c, d", "</s>", "<s> [EOB]", "<area> south", "東京亭", "Café  Zoë"


def corpus():
    for number, name in enumerate(NAMES * 2):
        area, other = ("north", "south") if number < len(NAMES) else ("south", "north")
        turns = [
            ("", f"In the {area}.", {"area": area}),
            (f"Try {name}", "At any price.", {"area": area, "name": name, "price": "dontcare"}),
            ("More?", "Thanks.", {"area": area, "name": name, "price": "dontcare"}),
            ("More?", f"No, the {other}.", {"area": other}),
        ]
        yield {"id": f"d{number}", "turns": [dict(zip(("system", "user", "state"), t, strict=True)) for t in turns]}
    yield {"id": "idle", "turns": [{"system": "", "user": user, "state": {}} for user in ["Thanks."] * 2]}


DIALOGUES = list(corpus())
STATES = [[turn["state"] for turn in dialogue["turns"]] for dialogue in DIALOGUES]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for split in "train", "dev":
        (folder / f"{split}.jsonl").write_text("\n".join(map(json.dumps, DIALOGUES)))
    return folder


@pytest.fixture(scope="module")
def folder(data, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("run")
    noise = {f"simulator.{kind}": 0.15 for kind in ("delete", "insert", "replace")}
    run_experiment(load_config("correctable_small", TINY | noise | {"max_steps": 700}), workdir, data)
    return workdir / "model"


@pytest.fixture(scope="module")
def tracker(folder):
    return Tracker.load(folder)


def said(turn):
    return {"system": turn["system"], "user": turn["user"]}


def live(tracker, dialogue):
    conversation = tracker.start()
    return [conversation.update(**said(turn)) for turn in dialogue["turns"]]


def altered(folder, copy, *, draft_tokens, weight_noise):
    shutil.copytree(folder, copy)
    description = json.loads((copy / "tracker.json").read_text())
    description["model"]["settings"]["draft_tokens"] = draft_tokens
    (copy / "tracker.json").write_text(json.dumps(description))
    rng, weights = np.random.default_rng(0), safetensors.numpy.load_file(copy / "weights.safetensors")
    noised = {name: w + weight_noise * rng.normal(size=w.shape).astype(w.dtype) for name, w in sorted(weights.items())}
    safetensors.numpy.save_file(noised, copy / "weights.safetensors")
    return Tracker.load(copy, warm=False)


def test_values_with_separators_and_markers_come_back_whole(tracker):
    assert [live(tracker, dialogue) for dialogue in DIALOGUES] == STATES


def test_batch_equals_live_for_dialogues_of_any_length(tracker):
    ragged = [{"turns": dialogue["turns"][: 1 + n % 4] * (1 + n % 3)} for n, dialogue in enumerate(DIALOGUES * 2)]
    assert tracker.track(ragged) == [live(tracker, dialogue) for dialogue in ragged]
    assert tracker.track([]) == []


def test_no_text_becomes_a_marker(folder):
    codec = load_model(folder)[0].codec
    for text in *NAMES, "<name>", "state", "\x00\ud800":
        assert codec.is_text()[list(codec.text(text))].all()


def test_drafts_change_nothing_and_a_confused_model_still_writes_states(folder, tmp_path):
    plain, drafting = (altered(folder, tmp_path / str(n), draft_tokens=n, weight_noise=0.1) for n in (0, 7))
    states = [live(plain, dialogue) for dialogue in DIALOGUES]
    assert states != STATES
    assert states == [live(drafting, dialogue) for dialogue in DIALOGUES]
    values = [item for dialogue in states for state in dialogue for item in state.items()]
    assert values
    assert all(slot in plain.schema.slots and value.strip() for slot, value in values)


def test_a_state_that_is_cut_off_keeps_what_it_did_not_reach(folder):
    codec = load_model(folder)[0].codec
    tokens, previous = codec.state({"area": "south", "name": "again again"}), {"area": "north", "price": "low"}
    assert codec.parse(tokens, previous) == {"area": "south", "price": "low"}
    assert codec.parse([*tokens, codec.lexicon.end], previous) == {"area": "south", "name": "again again"}


@pytest.mark.parametrize(
    ("part", "change"), [("settings", {"history_tokens": "64"}), ("backbone", {"encoder_heads": 5})]
)
def test_a_damaged_model_is_named(folder, tmp_path, part, change):
    description = json.loads((folder / "tracker.json").read_text())
    description["model"][part] |= change
    (shutil.copytree(folder, tmp_path / "model") / "tracker.json").write_text(json.dumps(description))
    with pytest.raises(InputError, match=r"tracker\.json: .*(history_tokens|heads)"):
        Tracker.load(tmp_path / "model")


def step(folder, count, previous):
    model, params, _ = load_model(folder)
    turns = [model.framer.turn(**said(turn)) for turn in DIALOGUES[1]["turns"][:count]]
    return model.stepper.step(params, [Situation(turns, state) for state in previous])


def test_planted_errors_are_detected_and_mended_and_a_right_draft_takes_one_pass(folder):
    true = STATES[1][2]
    missing = {slot: value for slot, value in true.items() if slot != "area"}
    clean, lacking, wrong = step(folder, 3, [true, missing, true | {"area": "south"}])
    assert clean.belief.state == lacking.belief.state == wrong.belief.state == true
    assert clean.passes == 1 < clean.tokens
    assert not any(clean.detected.values())
    assert lacking.detected["lack"] == wrong.detected["wrong"] == ["area"]


def test_confidence_and_set(tracker):
    conversation = tracker.start(state={"price": "low"})
    assert conversation.update(user="In the north.") == {"area": "north", "price": "low"}
    assert list(conversation.confidence) == ["area", "name", "price"]
    assert all(0.9 < probability <= 1 for probability in conversation.confidence.values())
    assert conversation.update(**said(DIALOGUES[4]["turns"][1])) == STATES[4][1]
    conversation.set("area", "west")
    assert conversation.update(system="More?", user="Thanks.") == STATES[4][1] | {"area": "west"}
    assert conversation.update(system="More?", user="No, the south.") == {"area": "south"}

    unsure = tracker.start()
    unsure.update(user="In the north.")
    unsure.update(system="Try", user="At any price.")
    assert unsure.confidence["name"] < 0.95 < unsure.confidence["area"]


def test_history_past_the_positions_is_dropped_and_no_turn_compiles(folder):
    tracker, compilations = Tracker.load(folder), []

    def listener(event, *_, **__):
        compilations.append(event)

    jax.monitoring.register_event_duration_secs_listener(listener)
    try:
        states = live(tracker, {"turns": DIALOGUES[0]["turns"] * 150 + [{"system": "", "user": "Thanks." * 15}]})
    finally:
        jax.monitoring.unregister_event_duration_listener(listener)
    assert len(states) == 601
    assert compilations == []


def test_a_turn_too_long_is_refused_and_loses_nothing(tracker):
    conversation = tracker.start()
    conversation.update(user="In the north.")
    for text, message in ("word " * 200, "tokens in one turn; this model's limit is"), ("x" * 10**6, "characters"):
        with pytest.raises(InputError, match=message):
            conversation.update(user=text)
    assert conversation.update(**said(DIALOGUES[0]["turns"][1])) == STATES[0][1]


def test_a_test_turn_too_long_is_refused_before_training(data, tmp_path):
    (tmp_path / "test.jsonl").write_text(json.dumps({"id": "long", "turns": [{"user": "word " * 200, "state": {}}]}))
    with pytest.raises(InputError, match=r"dialogue long, turn 1: .* tokens in one turn"):
        run_experiment(load_config("correctable_small", TINY), tmp_path / "run", [data, tmp_path / "test.jsonl"])
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("model.prompt_to", "both", "unknown model.prompt_to"),
        ("simulator.insert", 2.0, "at most 1"),
        ("scratch.heads", 5, "multiple of its number of heads"),
        ("scratch.positions", 24, r"the value .* of '\w+' has \d+ tokens; the limit is 6"),
        ("backbone.name", "/no/such/folder", "/no/such/folder: not a folder"),
    ],
)
def test_bad_settings_are_named(data, tmp_path, key, value, message):
    with pytest.raises(InputError, match=message):
        run_experiment(load_config("correctable_small", TINY | {key: value}), tmp_path / "run", data)
