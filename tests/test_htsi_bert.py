"""DST-HTSI with a tiny random BERT, from its folder through training to a saved tracker."""

import json
import random
import shutil
import string
import subprocess
import sys

import jax
import numpy as np
import pytest
import safetensors.numpy
import torch
import transformers
from training_runs import hasty_compilation  # noqa: F401

from dst_jax import Dialogue, InputError, Tracker, Turn
from dst_jax.config import load_config
from dst_jax.experiment import run_experiment
from dst_jax.models.htsi.lesson import prepare

POSITIONS = 40
AREAS = {"north": "north", "south": "south", "east": "orient"}  # One is said in other words, which closes the slot.
WORDS = ["find", "in", "the", "please", "thanks", "where", "is", "it", "book", *AREAS]
TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *string.ascii_lowercase, *"[]?"]
TOKENS += [f"##{letter}" for letter in string.ascii_lowercase]
TINY = {"model.width": 32, "model.heads": 2, "model.feed_forward_width": 32, "bfloat16": False}
TINY |= {"model.global_interaction": False, "model.inner_turn_attention": False}  # Less to compile.
BERT = "encoder/pretrained/bert/"


def corpus(count, seed):
    rng = random.Random(seed)
    for number in range(count):
        name = "".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 4))).capitalize()
        area = rng.choice(list(AREAS))
        state = {"name": name, "area": area}
        turns = Turn("", f"find {name} please", {"name": name}), Turn("where is it?", f"in the {AREAS[area]}", state)
        yield Dialogue(f"{seed}-{number}", (*turns, Turn("book it?", "thanks", state))[: rng.randint(1, 3)])


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    sizes |= {"vocab_size": len(TOKENS), "max_position_embeddings": POSITIONS}
    config = transformers.BertConfig(**sizes, initializer_range=0.2)
    transformers.BertModel(config).save_pretrained(folder)
    transformers.BertTokenizer({token: place for place, token in enumerate(TOKENS)}).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def trained(bert, tmp_path_factory):
    """The model's folder and its dev scores. The BERT that it began from is gone."""
    root = tmp_path_factory.mktemp("run")
    (root / "data.jsonl").write_text("\n".join(json.dumps(dialogue.to_json()) for dialogue in corpus(200, seed=0)))
    overrides = TINY | {"encoder.name": str(shutil.copytree(bert, root / "bert")), "encoder.layers": 1}
    overrides |= {"optimizer.learning_rate": 8e-3, "optimizer.pretrained_rate": 3e-3, "optimizer.warmup_steps": 10}
    overrides |= {"optimizer.name": "adam", "augment.hide_word": 0.05, "loss.dropout": 0.0}
    config = load_config("htsi_bert", overrides | {"max_steps": 400, "dev.checks": 1})
    metrics = run_experiment(config, root / "run", root / "data.jsonl")
    shutil.rmtree(root / "bert")
    return root / "run" / "model", metrics["dev"]


@pytest.fixture(scope="module")
def tracker(trained):
    return Tracker.load(trained[0])


def lesson_for(bert, config_name="paper/htsi_bert", dialogues=None, **overrides):
    dialogues = dialogues or list(corpus(8, seed=0))
    return prepare(load_config(config_name, TINY | {"encoder.name": str(bert)} | overrides), dialogues, dialogues)


def word_reader(lesson):
    """From weights to the vectors of the first pack's words."""
    read = jax.jit(lambda params, text: lesson.model.network(params).read(text).words)
    return lambda params: read(params, jax.tree.map(lambda array: array[0], lesson.batches[0][0]))


def test_it_learns_with_frozen_embeddings_and_only_its_first_layer(bert, trained):
    folder, scores = trained
    assert scores["joint_goal_accuracy"] > 0.9
    before, after = (
        safetensors.numpy.load_file(path) for path in (bert / "model.safetensors", folder / "weights.safetensors")
    )
    np.testing.assert_array_equal(after[BERT + "tokens/embedding"], before["embeddings.word_embeddings.weight"])
    assert not np.allclose(after[BERT + "norm/scale"], before["embeddings.LayerNorm.weight"])
    assert not any(name.startswith(BERT + "layers/1") for name in after)


def test_a_word_is_the_mean_of_its_pieces_in_the_reference_bert(bert):
    turns = Turn("", "find Zoë", {"name": "Zoë"}), Turn("where is [SEP]?", "in the north", {"name": "Zoë"})
    lesson = lesson_for(bert, dialogues=[Dialogue("d", turns)], **{"model.width": 16})
    found = word_reader(lesson)(lesson.initial_params())

    reference, expected = transformers.BertModel.from_pretrained(bert).eval(), []
    for system, user in [
        ("[CLS] [SEP]", "find z,##o,##e [SEP]"),
        ("[CLS] where is [ s,##e,##p ] ? [SEP]", "in the north [SEP]"),
    ]:
        words = [[TOKENS.index(piece) for piece in word.split(",")] for word in f"{system} {user}".split()]
        segments = [int(place >= len(system.split())) for place, word in enumerate(words) for _ in word]
        with torch.no_grad():
            ids = torch.tensor([[token for word in words for token in word]])
            hidden = reference(ids, token_type_ids=torch.tensor([segments])).last_hidden_state[0]
        expected += [word.mean(0).numpy() for word in hidden.split(list(map(len, words)))]
    np.testing.assert_allclose(found[: len(expected)], expected, atol=1e-4)


@pytest.mark.parametrize("name", ["Zoë", "McFly", "Пушкинъ", "鮨"])
def test_values_come_back_as_written(tracker, name):
    assert tracker.start().update(user=f"find {name} please") == {"name": name}


def test_a_closed_slot_takes_only_known_values(tracker):
    for word in "Northish", "qxz", "北":
        assert tracker.start().update(system="where is it?", user=f"in the {word}").get("area") in (*AREAS, None)


def test_live_equals_batch_and_never_compiles_whatever_the_text(tracker):
    odd = [
        "find \u200b \x00 \ud800 please",  # Words with no pieces.
        "find " + "z" * 90 + " " + "z" * 5000,
        "please " * (POSITIONS + 10) + "find Bob",
        "abcdefgh " * 20,  # Few words, but many pieces.
        "abcdefgh " * 1021,
    ]
    dialogues = [*corpus(20, seed=1), Dialogue("long", tuple(turn for d in corpus(20, seed=2) for turn in d.turns))]
    dialogues += [Dialogue("odd", (Turn("", text), Turn("where is it?", "in the north"))) for text in odd]
    expected, compilations = tracker.track(dialogues), []

    def listener(event, *_, **__):
        compilations.append(event)

    jax.monitoring.register_event_duration_secs_listener(listener)
    try:
        for dialogue, states in zip(dialogues, expected, strict=True):
            conversation = tracker.start()
            assert [conversation.update(system=turn.system, user=turn.user) for turn in dialogue.turns] == states
            assert all(0 < probability <= 1 for probability in conversation.confidence.values())
    finally:
        jax.monitoring.unregister_event_duration_listener(listener)
    assert compilations == []
    assert all(states[-1]["area"] == "north" for states in expected[-len(odd) :])


def test_an_override_and_a_refused_turn_leave_the_rest_as_it_was(tracker):
    conversation = tracker.start(state={"area": "south"})
    assert conversation.update(user="find Ida please") == {"name": "Ida", "area": "south"}
    with pytest.raises(InputError, match="limit"):
        conversation.update(user="please " * 1100)
    assert conversation.update(system="where is it?", user="in the north") == {"name": "Ida", "area": "north"}


def test_a_saved_model_needs_neither_transformers_nor_the_hub(trained):
    script = (
        "import sys; from dst_jax import Tracker\n"
        "Tracker.load(sys.argv[1], warm=False)\n"
        "assert not {'transformers', 'torch', 'huggingface_hub'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, trained[0]], check=True)


def test_the_plain_config_reads_the_bert_under_its_own_layers(bert):
    lesson = lesson_for(bert, "htsi_scratch")
    assert BERT + "tokens/embedding" in lesson.pretrained - lesson.frozen
    rng = np.random.default_rng(0)
    weights = jax.tree.map(lambda like: rng.normal(0, 0.4, like.shape).astype(np.float32), lesson.model.param_shapes)
    read = word_reader(lesson)
    for name in BERT + "layers/1/feed_forward/norm/scale", "encoder/layers/1/feed_forward/norm/scale":
        assert not np.allclose(read(weights | {name: -weights[name]}), read(weights))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"encoder.layers": 3}, "it has 2 layers"),
        ({"encoder.name": None, "encoder.layers": 1}, "encoder.name gives none"),
        ({"encoder.name": None}, "encoder_layers must be at least 1"),
    ],
)
def test_mistaken_settings_are_named(bert, overrides, message):
    with pytest.raises(InputError, match=message):
        lesson_for(bert, **overrides)
