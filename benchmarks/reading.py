"""Times reading and preparing MultiWOZ, and ten times as much: python benchmarks/reading.py TABLES [OFFICIAL].

TABLES is DST-STAR's mwz2.1.zip. OFFICIAL is a zip with one file in the official structure, such as 2.1's test set,
whose dialogues are repeated to make a data.json of the real size.
"""

import io
import itertools
import json
import resource
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from dst_jax.config import load_config
from dst_jax.models.htsi.lesson import check_limits, prepare
from dst_jax.training_data import load_splits

OFFICIAL_DIALOGUES = 10_438


def repeat_tables(tables, times, folder):
    with zipfile.ZipFile(tables) as archive:
        for split in ("train", "dev", "test"):
            header, *rows = io.TextIOWrapper(archive.open(f"mwz2.1/{split}.tsv"), encoding="utf-8")
            with (folder / f"{split}.tsv").open("w", encoding="utf-8") as stream:
                stream.write(header)
                stream.writelines(f"{copy}-{row}" for copy in range(times) for row in rows)
    return folder


def full_size_official(sample, folder):
    with zipfile.ZipFile(sample) as archive:
        records = [json.dumps(record, indent=4) for record in json.loads(archive.read(archive.namelist()[0])).values()]
    names = [f"MUL{number}.json" for number in range(OFFICIAL_DIALOGUES)]
    with zipfile.ZipFile(folder / "official.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        members = (f'"{name}": {record}' for name, record in zip(names, itertools.cycle(records)))
        archive.writestr("data.json", "{" + ",\n".join(members) + "}")
        archive.writestr("valListFile.txt", "\n".join(names[:1000]))
        archive.writestr("testListFile.txt", "\n".join(names[1000:2000]))
    return folder / "official.zip"


def measure(title, path):
    """Preparing is all that comes between reading and the first step: the vocabulary, examples and first batch."""
    config = load_config("htsi_scratch:multiwoz21_star")
    start, start_cpu = time.perf_counter(), time.process_time()
    splits = load_splits(None, [path], check_limits)
    read = time.perf_counter()
    prepare(config, splits["train"], splits["dev"]).batches[0]
    end, cpu = time.perf_counter(), time.process_time() - start_cpu
    turns = sum(len(dialogue.turns) for split in splits.values() for dialogue in split)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        f"{title}: {turns:,} turns read in {read - start:.1f} s and prepared in {end - read:.1f} s"
        f" ({cpu:.1f} s of CPU in all; peak memory so far {peak:.1f} GiB)",
        flush=True,
    )


def main(tables, official=None):
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        measure("The tables", tables)
        if official:
            measure("The official structure", full_size_official(official, Path(first)))
        measure("The tables, ten times", repeat_tables(tables, 10, Path(second)))


if __name__ == "__main__":
    main(*sys.argv[1:])
