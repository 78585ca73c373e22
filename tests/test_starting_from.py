"""A new model that starts from a saved one, with other slots."""

import json
import random

import numpy as np
import pytest
from training_runs import (
    hasty_compilation,  # noqa: F401
    refusal,
    run,
    write_lines,
)

from dst_jax import Dialogue, Tracker
from dst_jax.config import load_config
from dst_jax.model_folder import load_model
from dst_jax.models.htsi.lesson import prepare
from dst_jax.tracker import SHIPPED_MODEL

RELEASED = "tests/released/1"
SEEN = ["Rex", "Biscuit", "Old Tom", "Luna", "Pepper", "Sir Barks", "Milo", "Ginger", "Otto", "Bella", "Moss", "Pip"]
UNSEEN = ["Quentin", "Waffles", "Lady Grey", "Zuzu"]


def visits(count, pets, seed):
    rng = random.Random(seed)
    for number in range(count):
        pet, day = rng.choice(pets), rng.choice(["monday", "friday", "sunday"])
        turns = [
            {"system": "", "user": f"My dog is called {pet} and has a cough", "state": {"vet-pet": pet}},
            {"system": "When can you come?", "user": f"On {day}", "state": {"vet-pet": pet, "vet-day": day}},
        ]
        yield {"id": f"{seed}-{number}", "turns": turns}


def test_the_default_config_adapts_the_shipped_tracker_in_a_few_steps_with_no_download(tmp_path):
    (data := tmp_path / "data").mkdir()
    write_lines(data / "train.jsonl", visits(60, SEEN, seed=0))
    write_lines(data / "dev.jsonl", visits(12, UNSEEN, seed=1))
    flags = f"--data={data}", f"--workdir={tmp_path / 'run'}", "--config.max_steps=40", "--config.dev.checks=1"
    result = run("--config=htsi", *flags, "--json", HF_HUB_OFFLINE="1")
    assert "Starting from the shipped tracker" in result.stderr
    assert json.loads(result.stdout)["dev"]["joint_goal_accuracy"] > 0.8
    assert set(Tracker.load(tmp_path / "run" / "model", warm=False).schema.slots) == {"vet-pet", "vet-day"}


def test_every_weight_is_taken_over_and_known_words_keep_their_vectors():
    saved, params, _ = load_model(SHIPPED_MODEL)
    dialogues = [Dialogue.from_json(record) for record in visits(20, SEEN, seed=0)]
    lesson = prepare(load_config("htsi"), dialogues, dialogues, saved=(saved, params))
    new, table = lesson.initial_params(), "encoder/embedding/embedding"
    assert all(np.array_equal(new[name], params[name]) for name in new.keys() - {table})
    rows, saved_rows = lesson.model.vocabulary.ids, saved.vocabulary.ids
    np.testing.assert_array_equal(new[table][rows["monday"]], params[table][saved_rows["monday"]])
    assert not np.allclose(new[table][rows["cough"]], new[table][rows["vet"]])


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--config.model.width=64", "It needs --config.model.width=128. To start from random weights, use"),
        ("--config.encoder.name=a/bert", "brings its own encoder"),
        (f"--config.start_from={RELEASED}/correctable", "it is a correctable model"),
        (f"--config.start_from={RELEASED}", "start_from: tests/released/1: not a saved model"),
    ],
)
def test_a_start_that_cannot_work_is_explained(tmp_path, capsys, monkeypatch, request, flag, message):
    monkeypatch.chdir(request.config.rootpath)
    data = write_lines(tmp_path / "mine.jsonl", visits(20, SEEN, seed=0))
    assert message in refusal(capsys, "--config=htsi", f"--data={data}", f"--workdir={tmp_path / 'run'}", flag)
    assert not (tmp_path / "run").exists()
