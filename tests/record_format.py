"""Trains tiny models and keeps them, with what they predict, under released/VERSION: python tests/record_format.py"""

import json
import random
import string
import tempfile
from pathlib import Path

import transformers
from tiny_backbones import tiny_bert
from training_runs import NAMES, write_lines

from dst_jax import Tracker
from dst_jax.config import load_config
from dst_jax.experiment import run_experiment
from dst_jax.model_folder import FILES, FORMAT_VERSION

HTSI = {"model.width": 24, "model.heads": 2, "model.feed_forward_width": 24, "model.encoder_layers": 1}
HTSI |= {"model.prefix_buckets": 16, "max_steps": 300, "optimizer.warmup_steps": 10, "bfloat16": False}
BART = {"scratch.width": 32, "scratch.heads": 2, "scratch.feed_forward_width": 32, "scratch.positions": 128}
BART |= {"scratch.encoder_layers": 1, "scratch.decoder_layers": 1, "max_steps": 700, "export_dtype": "float16"}
BART |= {"model.detector_width": 16, "model.detector_feed_forward_width": 16}


def corpus(count, seed):
    rng = random.Random(seed)
    for number in range(count):
        area, name, hour = rng.choice(("north", "south")), rng.choice(NAMES), rng.randint(6, 8)
        chosen = {"area": area, "name": name, "price": "dontcare"}
        turns = [
            {"system": "", "user": f"In the {area}.", "state": {"area": area}},
            {"system": f"Try {name}", "user": "At any price.", "state": chosen},
            {"system": "When?", "user": f"At {hour}pm.", "state": chosen | {"time": f"{hour + 12}:00"}},
        ]
        yield {"id": f"{seed}-{number}", "turns": turns}


def record(config, scratch, folder):
    run_experiment(config, scratch / folder.name, scratch / "data")
    folder.mkdir(parents=True)
    for name in FILES:
        (folder / name).write_bytes((scratch / folder.name / "model" / name).read_bytes())
    tracker, dialogues = Tracker.load(folder, warm=False), list(corpus(4, seed=2))
    conversation = tracker.start(state={"price": "low"})
    for turn in dialogues[0]["turns"]:
        conversation.update(system=turn["system"], user=turn["user"])
    conversation.set("area", None)
    recorded = {"dialogues": dialogues, "states": tracker.track(dialogues), "conversation": conversation.to_json()}
    recorded |= {"state": conversation.state, "confidence": conversation.confidence}
    (folder / "recorded.json").write_text(json.dumps(recorded) + "\n")


def main(scratch):
    (scratch / "data").mkdir()
    for seed, split in enumerate(("train", "dev")):
        write_lines(scratch / "data" / f"{split}.jsonl", corpus(40, seed))
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.printable[:36]]
    tokens += [f"##{letter}" for letter in string.ascii_lowercase]
    tiny_bert(transformers.BertModel, max_position_embeddings=64).save_pretrained(scratch / "bert")
    transformers.BertTokenizer({token: place for place, token in enumerate(tokens)}).save_pretrained(scratch / "bert")
    with_bert = {"encoder.name": str(scratch / "bert"), "encoder.layers": 1, "export_dtype": "int8"}
    for name, settings in ("htsi_scratch", HTSI), ("htsi_bert", HTSI | with_bert), ("correctable_small", BART):
        config = load_config(name, settings | {"dev.checks": 1, "optimizer.name": "adam"})
        folder = name.removesuffix("_scratch").removesuffix("_small")
        record(config, scratch, Path(__file__).with_name("released") / str(FORMAT_VERSION) / folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
