"""Rebuilds the model in the package: python scripts/train_shipped.py WORKDIR MULTIWOZ_TABLES MULTIWOZ_AS_TYPED."""

import shutil
import sys
from pathlib import Path

from dst_jax import corpora, process
from dst_jax.config import load_config
from dst_jax.corpora import synthetic

RECIPE = {
    "max_steps": 13_000,
    "model.width": 128,
    "model.heads": 4,
    "model.feed_forward_width": 256,
    "optimizer.muon_scale": 1.0,
    "vocabulary.follow_label_case": False,
    "export_dtype": "float16",
}


def main(workdir, *multiwoz):
    process.log_to_stderr()
    process.keep_freed_memory()

    from dst_jax.experiment import run_experiment
    from dst_jax.tracker import SHIPPED_MODEL

    # The built-in corpus adds what MultiWOZ has little of: terse answers and changes of mind.
    built_in = Path(workdir, "synthetic.jsonl")
    built_in.parent.mkdir(parents=True, exist_ok=True)
    with built_in.open("w", encoding="utf-8") as stream:
        corpora.write_jsonl(synthetic.generate()["train"], stream)
    print(run_experiment(load_config("htsi:multiwoz21_star", RECIPE), workdir, [*multiwoz, built_in]))
    shutil.copytree(Path(workdir, "model"), SHIPPED_MODEL, dirs_exist_ok=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
