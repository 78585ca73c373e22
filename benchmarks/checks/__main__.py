"""Writes the generated checks as JSON Lines, for `dst-jax` to train and evaluate on."""

import argparse
from pathlib import Path

from benchmarks.checks.names import with_invented_names
from benchmarks.checks.own_data import english, other_language
from dst_jax.corpora import read_split, write_jsonl


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.checks", description=__doc__)
    parser.add_argument("out_dir", type=Path)
    parser.add_argument("multiwoz_tables_zip", type=Path)
    args = parser.parse_args()
    names = {
        split: with_invented_names(read_split(args.multiwoz_tables_zip, split), seed)
        for seed, split in enumerate(("dev", "test"))
    }
    checks = {"names": names}
    for corpus in english, other_language:
        checks |= {corpus.__name__: corpus(False), f"{corpus.__name__}_new_phrasings": corpus(True)}
    for check, splits in checks.items():
        (args.out_dir / check).mkdir(parents=True, exist_ok=True)
        for split, dialogues in splits.items():
            with (args.out_dir / check / f"{split}.jsonl").open("w", encoding="utf-8") as stream:
                write_jsonl(dialogues, stream)


if __name__ == "__main__":
    main()
