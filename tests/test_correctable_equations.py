"""The paper's config against a plain reading of the paper: one turn at a time, on `transformers` and torch."""

import itertools
import json
import random
import string
import subprocess
import sys

import jax
import numpy as np
import pytest
import tokenizers
import torch
import transformers
from tiny_backbones import tiny_bart, tiny_bert
from torch.nn import functional
from training_runs import hasty_compilation  # noqa: F401

from dst_jax import Dialogue, Tracker
from dst_jax.config import load_config
from dst_jax.dialogue import Schema
from dst_jax.models.correctable.lesson import prepare
from dst_jax.models.correctable.simulator import Noise, Simulator

SLOTS = "hotel-area", "hotel-book day", "taxi-leaveat"
AREA, DAY, TIME = SLOTS
TURNS = [
    [("", "north", {AREA: "north"}), ("day?", "mon </s>", {AREA: "north", DAY: "mon"}), ("ok", "no", {DAY: "tue"})],
    [("", "hi", {}), ("when?", "at 9", {TIME: "9"})],
    [("", "any", {AREA: "dontcare"})],
]
DIALOGUES = [
    Dialogue.from_json({"turns": [dict(zip(("system", "user", "state"), turn, strict=True)) for turn in turns]})
    for turns in TURNS
]
EXAMPLES = [(d[: t + 1], d[t - 1][2] if t else {}, d[t][2]) for d in TURNS for t in range(len(d))]
# The order of the added embeddings.
ADDED = [*SLOTS, "[EOB]", "[EOT]", "system", "user", "[EOO]", "[EOL]", "[EOU]"]
HEADS, LAYERS = 2, 2


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    bart, bert = tmp_path_factory.mktemp("bart"), tmp_path_factory.mktemp("bert")
    tiny_bart(max_position_embeddings=128).save_pretrained(bart)
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())]
    (bart / "vocab.json").write_text(json.dumps({token: index for index, token in enumerate(tokens)}))
    (bart / "merges.txt").write_text("#version: 0.2\n")
    tiny_bert(transformers.BertModel).save_pretrained(bert)
    pieces = [prefix + letter for prefix in ("", "##") for letter in string.ascii_lowercase]
    (bert / "vocab.txt").write_text("\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "-", *pieces]))
    return bart, bert


def paper_lesson(folders, **overrides):
    sizes = {"width": 8, "heads": HEADS, "feed_forward_width": 12, "layers": LAYERS}
    settings = {f"model.detector_{name}": size for name, size in sizes.items()}
    settings |= {"backbone.name": str(folders[0]), "slot_encoder": str(folders[1])}
    return prepare(load_config("paper/correctable", settings | overrides), DIALOGUES, DIALOGUES)


@pytest.fixture(scope="module")
def params(folders):
    """The first weights, with a detector whose sets vary from slot to slot and from turn to turn."""
    params, rng = paper_lesson(folders).initial_params(), np.random.default_rng(0)
    params["detector/slot_word/query/kernel"] *= 10
    params["detector/heads/kernel"] = rng.normal(size=(8, 2)).astype(np.float32)
    plain = PlainReading(folders, params, ())
    odds = torch.cat([plain.loss(*example)[2] for example in EXAMPLES], 1)
    return params | {"detector/heads/bias": -odds.logit().mean(1).numpy()}


class PlainReading:
    @torch.no_grad()
    def __init__(self, folders, params, prompts):
        self.weights = {name: torch.tensor(np.array(array)) for name, array in params.items()}
        self.prompts = prompts
        self.bart = transformers.BartForConditionalGeneration.from_pretrained(folders[0]).eval()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folders[0], split_special_tokens=True)
        self.table = torch.cat([self.bart.model.shared.weight, self.weights["added/embedding"]])
        self.added = {name: self.bart.config.vocab_size + index for index, name in enumerate(ADDED)}
        bert = transformers.BertModel.from_pretrained(folders[1]).eval()
        names = transformers.AutoTokenizer.from_pretrained(folders[1])
        self.slots = torch.stack([bert(**names(slot, return_tensors="pt"))[0][0, 0] for slot in SLOTS])  # Eq. 1

    def text(self, text):
        return self.tokenizer(" " + text, add_special_tokens=False)["input_ids"]

    def turn(self, system, user):
        return [*([self.added["system"], *self.text(system)] if system else []), self.added["user"], *self.text(user)]

    def state(self, state):
        return [token for slot in SLOTS if slot in state for token in (self.added[slot], *self.text(state[slot]))]

    def linear(self, name, x):
        return x @ self.weights[f"detector/{name}/kernel"] + self.weights.get(f"detector/{name}/bias", 0)

    def norm(self, name, x):
        scale, bias = (self.weights[f"detector/{name}/norm/{part}"] for part in ("scale", "bias"))
        return functional.layer_norm(x, x.shape[-1:], scale, bias, eps=1e-6)

    def multi_head(self, name, x, source):
        parts = ("query", x), ("key", source), ("value", source)
        heads = zip(*(self.linear(f"{name}/{part}", y).chunk(HEADS, -1) for part, y in parts), strict=True)
        attended = [torch.softmax(q @ k.T / q.shape[-1] ** 0.5, -1) @ v for q, k, v in heads]
        return self.linear(f"{name}/output", torch.cat(attended, -1))

    def detect(self, context):
        x = self.multi_head("slot_word", self.linear("slots_in", self.slots), self.linear("context_in", context))
        for layer in range(LAYERS):
            attention, feed_forward = f"layers/{layer}/self_attention", f"layers/{layer}/feed_forward"
            x = self.norm(attention, x + self.multi_head(f"{attention}/attention", x, x))
            inner = self.linear(f"{feed_forward}/expand", x).relu()
            x = self.norm(feed_forward, x + self.linear(f"{feed_forward}/contract", inner))
        return self.linear("heads", x).sigmoid().T

    @torch.no_grad()
    def loss(self, turns, previous, state):
        *history, current = (self.turn(system, user) for system, user, _ in turns)
        tokens = [0, *itertools.chain(*history), self.added["[EOB]"], *self.state(previous), self.added["[EOT]"]]
        tokens += current
        active, update = self.detect(self.bart.model.encoder(inputs_embeds=self.table[[*tokens, 2]][None])[0][0])
        found_active, updating = (
            {s for s, p in zip(SLOTS, odds, strict=True) if p >= 0.5} for odds in (active, update)
        )
        sets = {"[EOO]": set(previous) - found_active, "[EOL]": found_active - set(previous), "[EOU]": updating}
        for marker in self.prompts:
            tokens += [self.added[name] for name in (marker, *sorted(sets[marker]))]

        target = [*self.state(state), 2]
        embedded = {"inputs_embeds": [*tokens, 2], "decoder_inputs_embeds": [2, *target[:-1]]}
        decoded = self.bart.model(**{name: self.table[ids][None] for name, ids in embedded.items()})[0][0]
        bias = functional.pad(self.bart.final_logits_bias, (0, len(SLOTS)))
        logits = decoded @ self.table[: bias.shape[1]].T + bias
        was_active = torch.tensor([float(slot in previous) for slot in SLOTS])
        changed = torch.tensor([float(previous.get(slot) != state.get(slot)) for slot in SLOTS])
        detector_loss = functional.binary_cross_entropy(active, was_active)
        detector_loss += functional.binary_cross_entropy(update, changed)
        return (
            float(detector_loss + functional.cross_entropy(logits, torch.tensor(target))),
            sets,
            torch.stack([active, update]),
        )


@pytest.mark.parametrize(
    ("off", "markers"),
    [((), ("[EOO]", "[EOL]", "[EOU]")), (("over", "update"), ("[EOL]",)), (("over", "lack", "update"), ())],
)
def test_the_loss_is_the_papers(folders, params, off, markers):
    lesson = paper_lesson(folders, **{f"model.prompt_{name}": False for name in off})
    (batch,) = lesson.dev_batches(len(DIALOGUES))
    loss, turns = jax.jit(lesson.dev_loss)(params, batch, jax.random.key(0))
    plain = PlainReading(folders, params, markers)
    expected = [plain.loss(*example)[:2] for example in EXAMPLES]
    np.testing.assert_allclose(plain.table[plain.added[DAY]], plain.table[plain.text("hotel book day")].mean(0), 1e-4)
    assert batch[0].owners.max() > 0, "some turns must share a row"
    assert all(any(sets[marker] for _, sets in expected) for marker in markers), "each prompt must be seen at work"
    assert turns == len(expected)
    assert loss == pytest.approx(sum(value for value, _ in expected), rel=1e-5)


def test_a_saved_model_needs_neither_its_backbones_nor_transformers(folders, params, tmp_path):
    lesson = paper_lesson(folders)
    assert lesson.frozen >= {"slot_vectors"}
    tracker = Tracker(lesson.model, params)
    tracker.save(tmp_path)
    assert str(folders[0]) not in (tmp_path / "tracker.json").read_text()
    program = (
        "import json, sys; sys.modules.update(transformers=None, torch=None, huggingface_hub=None); import dst_jax;"
        "print(json.dumps(dst_jax.Tracker.load(sys.argv[1], warm=False).track([{'turns': [{'user': 'north'}] * 2}])))"
    )
    printed = subprocess.run([sys.executable, "-c", program, tmp_path], capture_output=True, check=True).stdout
    assert json.loads(printed) == tracker.track([{"turns": [{"user": "north"}] * 2}])


def test_the_simulator_makes_each_error_at_its_rate():
    schema, true = Schema(tuple("abcd")), {"a": "1", "b": "2"}
    simulator = Simulator(Noise(delete=0.06, insert=0.12, replace=0.2), schema, [true, {"a": "3", "b": "4"}])
    rng = random.Random(0)
    states = [simulator.simulate(true, rng) for _ in range(10_000)]
    for slot, value, rate in ("a", None, 0.06), ("a", "3", 0.2), ("a", "1", 0.74), ("c", "1", 0.06), ("c", None, 0.88):
        assert np.mean([state.get(slot) == value for state in states]) == pytest.approx(rate, abs=0.012)
    assert all(simulator.simulate({}, rng) == {} for _ in range(100))


def test_noise_is_seeded_new_each_epoch_and_never_in_the_labels(folders):
    noise = {"simulator.delete": 0.5, "simulator.insert": 0.5}
    lesson, again = (paper_lesson(folders, **noise) for _ in range(2))
    assert lesson.steps_per_epoch == 1
    epochs = list(lesson.batches[:12])
    jax.tree.map(np.testing.assert_array_equal, epochs[7], again.batches[7])
    assert len({int(rows.filled.sum()) for rows, _ in epochs}) > 2
    assert {(gold.signals.active.sum(), gold.signals.update.sum()) for _, gold in epochs} == {(3, 6)}


def test_a_value_older_than_the_history_is_never_deleted(folders):
    for history, filled in (100, 0), (0, 3):
        lesson = paper_lesson(
            folders, **{"simulator.delete": 1, "simulator.insert": 0, "model.history_tokens": history}
        )
        assert sum(rows.filled.sum() for rows, _ in lesson.batches[: lesson.steps_per_epoch]) == filled
