"""`Tracker` and `Conversation`, on the model that ships."""

import json
import random
import shutil

import jax
import pytest

from dst_jax import InputError, Tracker, corpora
from dst_jax.corpora import synthetic
from dst_jax.tracker import SHIPPED_MODEL


@pytest.fixture(scope="module")
def tracker():
    return Tracker.load()


@pytest.fixture(scope="module")
def dialogues():
    return [dialogue.without_labels().to_json() for dialogue in synthetic.generate()["dev"][:40]]


def live(tracker, dialogue):
    conversation = tracker.start()
    return [conversation.update(**turn) for turn in dialogue["turns"]]


def test_tracks_typed_text(tracker):
    conversation = tracker.start()
    assert conversation.state == {}
    wanted = {"hotel-pricerange": "cheap", "hotel-area": "north"}
    assert conversation.update(user="A cheap hotel in the north").items() >= wanted.items()
    state = conversation.update(system="Do you need parking?", user="Yes")
    assert state.items() >= (wanted | {"hotel-parking": "yes"}).items()
    assert conversation.update(user="Actually, I'd prefer the east.")["hotel-area"] == "east"
    assert tuple(conversation.confidence) == tracker.schema.slots
    assert all(0 < probability <= 1 for probability in conversation.confidence.values())
    assert conversation.confidence["hotel-pricerange"] > 0.5


@pytest.mark.parametrize("name", ["Zorblatt", "Café Zürich", "Пушкинъ", "Καλημέρα", "鮨源", "مرحبا", "O'Quigg"])
def test_copies_unseen_words_as_written(tracker, name):
    state = tracker.start().update(user=f"I am looking for a restaurant called {name}.")
    assert state["restaurant-name"] == name


def test_live_equals_batch(tracker, dialogues):
    assert tracker.track(dialogues) == [live(tracker, dialogue) for dialogue in dialogues]


def test_neighbours_and_padding_change_nothing(tracker, dialogues):
    together = tracker.track(dialogues)
    assert together == [tracker.track([dialogue])[0] for dialogue in dialogues]
    assert together == tracker.track(dialogues[::-1])[::-1]


def test_a_later_turn_never_changes_an_earlier_state(tracker, dialogues):
    rng = random.Random(0)
    cuts = [rng.randrange(1, len(dialogue["turns"])) for dialogue in dialogues]
    altered = [
        {"turns": dialogue["turns"][:cut] + rng.choice(dialogues)["turns"]}
        for dialogue, cut in zip(dialogues, cuts, strict=True)
    ]
    for before, after, cut in zip(tracker.track(dialogues), tracker.track(altered), cuts, strict=True):
        assert before[:cut] == after[:cut]


def test_labels_never_reach_the_model(tracker, dialogues):
    labelled = [{"turns": [turn | {"state": {"hotel-area": "west"}} for turn in d["turns"]]} for d in dialogues]
    assert tracker.track(labelled) == tracker.track(dialogues)


def test_no_turn_compiles_however_long_the_conversation():
    fresh, compilations = Tracker.load(), []

    def listener(event, *_, **__):
        compilations.append(event)

    jax.monitoring.register_event_duration_secs_listener(listener)
    try:
        conversation = fresh.start(state={"hotel-stars": "4"})
        conversation.update(user="I need a train to Ely on Monday.")
        for turn in range(70):
            state = conversation.update(system="One moment. " * {5: 40, 50: 300}.get(turn, 1), user="OK.")
    finally:
        jax.monitoring.unregister_event_duration_listener(listener)
    assert compilations == []
    assert state.items() >= {"train-destination": "ely", "train-day": "monday", "hotel-stars": "4"}.items()


def test_dialogues_too_large_for_a_pack_are_tracked_in_order(tracker, dialogues):
    long = {"turns": [turn for dialogue in dialogues[:8] for turn in dialogue["turns"]]}
    wordy = {"turns": [{"system": "Hello. " * 100, "user": "A cheap restaurant, please."}]}
    mixed = [dialogues[0], long, dialogues[1], wordy]
    assert tracker.track(mixed) == [live(tracker, dialogue) for dialogue in mixed]
    assert tracker.track([]) == []


def test_a_set_value_holds_until_the_user_changes_it(tracker):
    conversation = tracker.start(state={"hotel-stars": "4"})
    assert conversation.update(user="I need a cheap hotel in the north.")["hotel-stars"] == "4"
    conversation.set("hotel-area", "east")
    conversation.set("hotel-pricerange", None)
    system = "There is no hotel in the north, so I will look elsewhere. Do you need parking?"
    state = conversation.update(system=system, user="Yes, I need free parking.")
    assert (state["hotel-area"], conversation.confidence["hotel-area"]) == ("east", 1)
    assert "hotel-pricerange" not in state
    state = conversation.update(user="Actually I want a 3 star hotel in the south.")
    assert (state["hotel-area"], state["hotel-stars"]) == ("south", "3")
    assert "hotel-pricerange" not in state


def test_the_user_can_insist_on_a_value_that_was_overridden(tracker):
    conversation = tracker.start()
    conversation.update(user="I need a hotel in the north with free parking.")
    conversation.set("hotel-area", "east")
    conversation.set("hotel-parking", None)
    assert conversation.update(user="No, I said the north.")["hotel-area"] == "north"
    assert "hotel-parking" not in conversation.state
    assert conversation.update(user="And the hotel must have free parking.")["hotel-parking"] == "yes"


def test_bad_input_is_refused_and_loses_nothing(tracker):
    conversation = tracker.start()
    state = conversation.update(user="I need a train to Ely.")
    for call, message in [
        (lambda: conversation.update(user="word " * 2000), "limit is 1,024"),
        (lambda: conversation.update(user="x" * 10**6), "characters"),
        (lambda: conversation.update(user=None), "user must be a string"),
        (lambda: conversation.set("hotel-aera", "east"), "Did you mean 'hotel-area'"),
        (lambda: conversation.set("hotel-stars", 4), "string"),
        (lambda: tracker.save("unused", dtype="int4"), "unknown dtype"),
        (lambda: tracker.track({"turns": []}), "list of dialogues"),
        (lambda: tracker.track([{"turns": [{"user": "Hi"}] * 600}]), "turn 513.*at most 512 turns"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    assert conversation.state == state
    assert conversation.update(user="")["train-destination"] == "ely"


@pytest.mark.parametrize(
    ("turns", "times"),
    [
        (["A table at 8:30 am"], ["08:30"]),
        (["A table at 9:15 in the morning"], ["09:15"]),
        (["A train leaving at 7 p.m."], ["19:00"]),
        (["A taxi at 8 tonight"], ["20:00"]),
        (["Book a table at 7:30", "No, at 07:30"], ["07:30"]),
        (["Book a table at 7:30", "No, 7:30 am", "Yes, 7:30 is right"], ["07:30"]),
        (["Book a table at 7:30", "And a train leaving at 7:30 am"], ["19:30", "07:30"]),
    ],
)
def test_the_half_of_the_day_that_was_said_holds(tracker, turns, times):
    dialogue = {"turns": [{"user": text} for text in turns]}
    assert list(live(tracker, dialogue)[-1].values()) == times


def test_a_path_may_start_with_a_tilde(tracker, monkeypatch):
    monkeypatch.setenv("HOME", str(SHIPPED_MODEL.parent))
    assert Tracker.load(f"~/{SHIPPED_MODEL.name}", warm=False).schema == tracker.schema


def test_a_saved_model_predicts_the_same(tracker, dialogues, tmp_path):
    tracker.save(tmp_path / "copy")
    assert {path.name for path in (tmp_path / "copy").iterdir()} == {"tracker.json", "weights.safetensors", "README.md"}
    assert Tracker.load(tmp_path / "copy", warm=False).track(dialogues) == tracker.track(dialogues)


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("tracker.json", lambda content: content[:100], "tracker.json: damaged"),
        ("tracker.json", lambda content: json.dumps(json.loads(content) | {"format_version": 9}).encode(), "version 9"),
        ("tracker.json", lambda content: content.replace(b'"htsi"', b'"os"'), "unknown architecture 'os'"),
        ("tracker.json", lambda content: content.replace(b'"temporal_layers": 1', b'"temporal_layers": 2'), "match"),
        ("tracker.json", lambda content: content.replace(b'["clock"]', b'["date"]'), "damaged"),
        ("tracker.json", lambda content: content.replace(b'"right": [', b'"right": [1, '), "damaged"),
        ("weights.safetensors", lambda content: content.replace(b'"I8"', b'"U8"'), "cannot be stored as uint8"),
        ("weights.safetensors", lambda content: content[:-9], "weights.safetensors: cannot be read"),
    ],
)
def test_a_damaged_model_is_named(tmp_path, file, damage, message):
    folder = shutil.copytree(SHIPPED_MODEL, tmp_path / "model")
    (folder / file).write_bytes(damage((folder / file).read_bytes()))
    with pytest.raises(InputError, match=message):
        Tracker.load(folder)


@pytest.mark.slow
def test_the_shipped_model_is_accurate_on_multiwoz(tracker, real_data):
    for path in "multiwoz21_star/mwz2.1.zip", "multiwoz21_natural":
        dev = corpora.read_split(real_data / path, "dev")
        assert tracker.evaluate(dev[:300])["joint_goal_accuracy"] > 0.5
