"""Whole processes, start-up and compilation included."""

import os
import subprocess
import sys
import time

import numpy as np

from benchmarks.htsi import SMALL, small_model
from benchmarks.measure import COMMAND, spread, whole_process, write_dialogues
from dst_jax import Dialogue, corpora

ROUNDS = 3


def seconds_to_first_step(data, workdir):
    start = time.perf_counter()
    command = *COMMAND, f"--config={SMALL}", f"--data={data}", f"--workdir={workdir}", "--config.max_steps=1"
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as child:
        reached = any(" step 1," in line for line in child.stderr)
        child.kill()
    if not reached:
        sys.exit("training ended before its first step")
    return time.perf_counter() - start


def start_up(flags):
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(flags.scratch / "empty")
    first, again = (seconds_to_first_step(flags.data, flags.scratch / name) for name in ("first", "again"))
    print(f"To the first training step: {first:.1f} s at first, then {again:.1f} s")

    test = corpora.read_split(flags.data)
    one, gold = write_dialogues(test[:1], flags.scratch / "one"), write_dialogues(test, flags.scratch / "gold")
    commands = {
        "import jax, flax.nnx": (sys.executable, "-c", "import jax, flax.nnx"),
        "--help": (*COMMAND, "--help"),
        "score": (*COMMAND, "score", f"--gold={flags.data}", f"--predictions={gold}"),
        "predict, one dialogue": (*COMMAND, "predict", f"--data={one}"),
        "Tracker.load()": (sys.executable, "-c", "import dst_jax; dst_jax.Tracker.load()"),
    }
    times = np.array([[whole_process(*command).seconds for command in commands.values()] for _ in range(ROUNDS + 1)])
    for name, (first, *later) in zip(commands, times.T, strict=True):
        ratio = np.median(later) / np.median(times[1:, 0])
        print(f"{name}: {first:.2f} s at first, then {spread(later)} s; {ratio:.2f} × the import")


def predict(flags, name, dialogues, model, runs=2):
    """Prints the last of `runs`, for which all is compiled."""
    data = write_dialogues(map(Dialogue.without_labels, dialogues), flags.scratch / "dialogues.jsonl")
    command = *COMMAND, "predict", f"--model={model}", f"--data={data}", f"--output={flags.scratch / 'states.jsonl'}"
    *_, last = (whole_process(*command) for _ in range(runs))
    turns = sum(len(dialogue.turns) for dialogue in dialogues)
    print(
        f"predict, {name}: {turns:,} turns in {last.seconds:.1f} s, {turns / last.seconds:,.0f} a second,"
        f" in {last.megabytes:,.0f} MB"
    )


def large_files(flags):
    splits, model = corpora.read_splits(flags.data), small_model(flags)
    predict(flags, "MultiWOZ test", splits["test"], model)
    predict(flags, "all of MultiWOZ", [dialogue for split in splits.values() for dialogue in split], model, runs=1)
