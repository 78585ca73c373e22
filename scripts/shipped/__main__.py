"""Rebuilds the tracker in the package: python -m scripts.shipped WORKDIR"""

import argparse
import shutil
from pathlib import Path

from dst_jax import corpora, evaluation, process
from dst_jax.config import load_config
from dst_jax.experiment import run_experiment
from dst_jax.model_folder import FILES
from dst_jax.tracker import SHIPPED_MODEL
from scripts.shipped.data import training_dialogues

RECIPE = {
    "max_steps": 10_000,
    "batch_size": 12,
    "bfloat16": True,
    "export_dtype": "int8",
    "dev.checks": 1,
    "encoder.name": "sentence-transformers/all-MiniLM-L6-v2",
    "encoder.layers": 1,
    "encoder.freeze_embeddings": True,
    # The network that the default config expects to start from.
    **{f"model.{key}": value for key, value in load_config("htsi").model.items()},
    "vocabulary.follow_label_case": False,
    "augment.swap_value": 0.45,
    "augment.invent_value": 0.65,
    "augment.stray_words": 0.08,
    "augment.misspell_word": 0.015,
    "augment.hide_word": 0.12,
    "optimizer.learning_rate": 3e-3,
    "optimizer.muon_scale": 1.0,
    "optimizer.pretrained_rate": 1.5e-4,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workdir", type=Path)
    parser.add_argument("--tables", type=Path, help="a copy of multiwoz21_star, in place of the download")
    parser.add_argument("--as-typed", type=Path, help="MultiWOZ with its text as typed, in place of multiwoz22")
    flags = parser.parse_args()
    process.log_to_stderr()
    process.keep_freed_memory()

    tables = corpora.read_splits(flags.tables) if flags.tables else corpora.load_corpus("multiwoz21_star")
    as_typed = corpora.read_splits(flags.as_typed) if flags.as_typed else corpora.load_corpus("multiwoz22")
    data = flags.workdir / "data"
    data.mkdir(parents=True, exist_ok=True)
    for name, dialogues in ("train", training_dialogues(tables["train"], as_typed["train"])), ("dev", tables["dev"]):
        with (data / f"{name}.jsonl").open("w", encoding="utf-8") as stream:
            corpora.write_jsonl(dialogues, stream)
    metrics = run_experiment(load_config("htsi_scratch:multiwoz21_star", RECIPE), flags.workdir, data)
    print(evaluation.format_scores(metrics["dev"]))
    for name in FILES:
        shutil.copy(flags.workdir / "model" / name, SHIPPED_MODEL)


if __name__ == "__main__":
    main()
