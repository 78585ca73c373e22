"""Saved and copied conversations, threads, streams, and models on the Hub."""

import itertools
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import huggingface_hub.constants
import pytest

from dst_jax import Conversation, InputError, Tracker, Turn
from dst_jax.corpora import synthetic
from dst_jax.main import main
from dst_jax.models.contract import Belief
from dst_jax.tracker import SHIPPED_MODEL

# As release 0.1.0 wrote it. Every later release must read it.
SAVED = """{"format_version": 1, "events": [{"slot": "hotel-stars", "value": "4"},
{"system": "", "user": "I need a cheap hotel in the north."}, {"slot": "hotel-pricerange", "value": null}]}"""


@pytest.fixture(scope="module")
def tracker():
    return Tracker.load(warm=False)


def begun(tracker):
    conversation = tracker.start({"hotel-stars": "4"})
    conversation.update(user="I need a cheap hotel in the north.")
    conversation.set("hotel-pricerange", None)
    return conversation


def test_conversations_that_are_updated_together_get_what_they_would_alone(tracker):
    scripts = [dialogue.turns[:2] for dialogue in synthetic.generate()["dev"] if len(dialogue.turns) > 1][:13]
    scripts.insert(3, [Turn("", "Hello there. " * 30 + "A taxi to Zanzibar Wharf."), Turn("", "")])
    together, alone = ([tracker.start() for _ in scripts] for _ in range(2))
    for turns in zip(*scripts, strict=True):
        Conversation.update_together(together, turns)
        for one, other, turn in zip(together, alone, turns, strict=True):
            assert one.state == other.update(system=turn.system, user=turn.user)
            assert one.confidence == pytest.approx(other.confidence, abs=1e-4)


def test_a_restored_conversation_goes_on_as_the_first_would(tracker):
    first = begun(tracker)
    assert first.to_json() == json.loads(SAVED)
    others = tracker.restore(SAVED), tracker.restore(first.to_json()), first.copy()
    assert all((other.state, other.confidence) == (first.state, first.confidence) for other in others)
    for turn in {"system": "Do you need parking?", "user": "Yes."}, {"user": "I said a cheap hotel."}:
        state = first.update(**turn)
        assert [other.update(**turn) for other in others] == [state] * 3
    assert all((other.to_json(), other.confidence) == (first.to_json(), first.confidence) for other in others)


def test_a_copy_leaves_the_original_alone(tracker):
    first, untouched = begun(tracker), begun(tracker)
    twin = first.copy()
    twin.update(user="I also need a train to Ely.")
    twin.set("hotel-area", "west")
    assert first.update(user="Thanks.") == untouched.update(user="Thanks.")
    assert first.to_json() == untouched.to_json()


def test_a_refused_turn_is_not_saved(tracker):
    conversation = begun(tracker)
    with pytest.raises(InputError):
        conversation.update(user="word " * 2000)
    assert conversation.to_json() == json.loads(SAVED)


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (SAVED[:50], "not JSON"),
        ("[" * 10**5, "not JSON"),
        ({"turns": []}, 'a list of "events"'),
        ({"format_version": 2}, "format version 2.*Upgrade"),
        ({"format_version": 1, "events": ["hi"]}, 'event 1: expected "system"'),
        ({"format_version": 1, "events": [{"system": "", "user": 4}]}, "event 1: user must be a string"),
        ({"format_version": 1, "events": [{"slot": "size", "value": "large"}]}, "event 1: unknown slot 'size'"),
    ],
    ids=range(7),
)
def test_a_bad_saved_conversation_is_named(tracker, saved, message):
    with pytest.raises(InputError, match=f"the saved conversation: .*{message}"):
        tracker.restore(saved)


def test_threads_share_a_tracker(tracker):
    def talk(dialogue):
        conversation = tracker.start()
        return [(conversation.update(system=t.system, user=t.user), conversation.confidence) for t in dialogue.turns]

    dialogues = synthetic.generate()["dev"][:24]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(talk, dialogues)) == list(map(talk, dialogues))


class Echo:
    def track(self, params, dialogues):
        return [[Belief({"id": dialogue.id}, {})] for dialogue in dialogues]


def test_a_stream_reads_only_so_far_ahead_and_counts_across_chunks():
    counter, dialogue = itertools.count(), {"turns": [{"user": "Hi"}]}
    states = Tracker(Echo(), {}).stream(dialogue for _ in counter)
    assert list(itertools.islice(states, 1500)) == [[{"id": str(number)}] for number in range(1, 1501)]
    assert next(counter) < 2100
    with pytest.raises(InputError, match="dialogue 1301: turn 1: "):
        Tracker(Echo(), {}).track([dialogue] * 1300 + [{"turns": [{}]}])


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    """Holds `someone/tracker`, and is all of the Hub that can be reached."""
    repository, commit = tmp_path / "cache" / "models--someone--tracker", "a" * 40
    shutil.copytree(SHIPPED_MODEL, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    for revision in "main", "v1":
        (repository / "refs" / revision).write_text(commit)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.chdir(tmp_path)


def test_a_hub_name_loads_unless_it_could_be_a_path(tracker, hub_cache, tmp_path):
    for name in "someone/tracker", "someone/tracker@v1":
        assert Tracker.load(name, warm=False).schema == tracker.schema
    for name in "someone/other", "someone/tracker@v2":
        with pytest.raises(InputError, match=f"{name}: not a folder, and not to be had from the Hugging Face Hub"):
            Tracker.load(name)
    (tmp_path / "someone").mkdir()
    for name in "someone/tracker", "runs/mine/model", "model", "./a/b":
        with pytest.raises(InputError, match="not a saved model"):
            Tracker.load(name)


@pytest.mark.parametrize("path", ["./someone/tracker", "someone/tracker/"])
def test_a_model_written_as_a_path_is_never_fetched(hub_cache, capsys, path):
    with pytest.raises(SystemExit):
        main(["chat", f"--model={path}"])
    assert f"--model: {path}: no such folder" in capsys.readouterr().err


def test_a_saved_model_has_a_card_that_keeps_the_users_edits(tracker, tmp_path):
    tracker.save(tmp_path)
    path = tmp_path / "README.md"
    card = huggingface_hub.ModelCard(path.read_text())
    assert (card.data.library_name, "htsi" in card.data.tags) == ("dst-jax", True)
    assert all(slot in card.text for slot in tracker.schema.slots)
    path.write_text(card.content.replace("hotel-area", "stale"))
    tracker.save(tmp_path)
    assert "stale" not in path.read_text()
    path.write_text("My own words")
    tracker.save(tmp_path)
    assert path.read_text() == "My own words"
