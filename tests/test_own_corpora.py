"""The odd corpora that users bring, from files to batches and back to states."""

import json

import jax
import numpy as np

from dst_jax import Dialogue, Tracker, Turn
from dst_jax.config import load_config
from dst_jax.models.htsi.lesson import check_limits, prepare
from dst_jax.models.htsi.vocabulary import COLUMN
from dst_jax.models.htsi.words import END_ID
from dst_jax.training_data import load_splits

TINY = {"model.width": 8, "model.heads": 2, "model.feed_forward_width": 8}


def said(text, turns=1, **state):
    return Dialogue("d", (Turn("", text, state),) * turns)


def lesson_for(train, dev=None, **overrides):
    return prepare(load_config("htsi_scratch", TINY | overrides), train, dev or train)


def epoch(lesson):
    return list(lesson.batches[: lesson.steps_per_epoch])


def test_files_given_one_by_one_keep_their_splits(tmp_path):
    paths = [tmp_path / f"{name}.jsonl" for name in ("train", "dev", "test", "extra")]
    for path in paths:
        path.write_text(json.dumps(said("north", area="north").to_json() | {"id": path.stem}))
    splits = load_splits(None, paths, check_limits)
    ids = {name: [dialogue.id for dialogue in dialogues] for name, dialogues in splits.items()}
    assert ids == {"train": ["train", "extra"], "dev": ["dev"], "test": ["test"]}


def test_a_domain_joined_to_a_corpus_gets_into_dev(tmp_path):
    files = {"train": "area", "dev": "area", "more": "area", "own": "film"}
    for name, slot in files.items():
        lines = [json.dumps(said("x", **{slot: "x"}).to_json() | {"id": f"{name} {number}"}) for number in range(20)]
        (tmp_path / f"{name}.jsonl").write_text("\n".join(lines))
    splits = load_splits(None, [tmp_path / f"{name}.jsonl" for name in files], check_limits)
    assert [dialogue.id.split()[0] for dialogue in splits["dev"]] == ["dev"] * 20 + ["own"] * 2
    assert len({dialogue.id for split in splits.values() for dialogue in split}) == len(splits["train"]) + 22 == 80


def test_outsized_dialogues_pad_no_others_and_every_turn_is_trained_on():
    usual = [said("in the north", 4, area="north")] * 500
    batches = epoch(lesson_for([*usual, said("word " * 1000), said("hello", 500)]))
    assert {text.in_turn.shape[1:] for text, _ in batches} == {(16, 16), (4, 1008), (500, 16)}
    assert sum(text.in_turn[..., 0].sum() for text, _ in batches) == 2501


def test_a_sorted_file_gives_mixed_batches():
    lesson = lesson_for([said(area, area=area) for area in ("north", "south", "east", "west") for _ in range(64)])
    assert all(len(np.unique(gold.values.column[gold.values.first])) > 1 for _, gold in epoch(lesson))


def test_swapped_values_change_in_text_and_labels_alike():
    names = [f"name{letter} inn" for letter in "abcdefghijklmnop"]
    lesson = lesson_for([said(f"book {name} now", name=name) for name in names], **{"augment.swap_value": 1.0})
    versions = set()
    for text, gold in lesson.batches[:5]:
        versions.add(np.sort(text.words.ravel()).tobytes())
        turns = np.split(text.words[0, :, COLUMN], text.in_turn[0].sum(-1).cumsum())
        spoken = {(turn, column) for turn, words in enumerate(turns[: len(names)]) for column in words[3:-2]}
        labelled = gold.values.column > END_ID
        assert set(zip(gold.values.cell[labelled], gold.values.column[labelled], strict=True)) == spoken
    assert len(versions) == 5


def test_a_dev_value_may_be_longer_than_any_in_training():
    name = "church of saint mary the great and small"
    [(_, gold)] = lesson_for([said("tarn", name="tarn")], [said(name, name=name)]).dev_batches(1)
    assert (gold.values.column >= END_ID).sum() == 9


def test_values_come_only_from_words_said_so_far_and_keep_their_slots_spelling():
    lesson = lesson_for([said("Chinese", food="chinese", language="Chinese")])
    weights = jax.tree.map(lambda param: np.zeros(param.shape, np.float32), lesson.model.param_shapes)
    # Always point and always copy, so the value is the one word said, if any.
    weights["gate/bias"][2], weights["generator/switch/bias"][0] = 9, -200
    weights["generator/read_on/bias"][0] = 50
    tracker = Tracker(lesson.model, weights)
    conversation = tracker.start()
    expected = [{}, {"food": "chinese", "language": "Chinese"}]
    assert [conversation.update(user=user) for user in ("", "CHINESE")] == expected
    assert tracker.track([{"turns": [{"user": ""}, {"user": "CHINESE"}]}]) == [expected]
