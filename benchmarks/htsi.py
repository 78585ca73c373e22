"""DST-HTSI against our plain PyTorch version of it, and against the machine's limit."""

import itertools
import random
import time
from functools import partial

import numpy as np

from benchmarks.measure import converse, isolated, side_by_side, spread, torch_training_speeds, training_speeds
from benchmarks.operations import useful_gigaflops
from benchmarks.torch_htsi import TorchHtsi
from dst_jax import Dialogue, Tracker, corpora
from dst_jax.config import load_config
from dst_jax.model_folder import load_model
from dst_jax.models.htsi.lesson import prepare
from dst_jax.tracker import SHIPPED_MODEL

SMALL, PAPER = "htsi_scratch:multiwoz21_star", "paper/htsi:multiwoz21_star"
# Decoding time follows the slots that a model fills, so it must have learned something.
SMALL_STEPS = 600
ROUNDS = 5


def torch_training(spec, data, steps):
    config, dialogues = load_config(spec), corpora.read_split(data, "train")
    ours = prepare(config, dialogues, dialogues).model
    baseline, rng = TorchHtsi(ours).train(), random.Random(0)
    chosen = [rng.sample(dialogues, config.batch_size) for _ in range(steps + 1)]
    batches = [(baseline.batch(each), sum(len(dialogue.turns) for dialogue in each)) for each in chosen]
    speeds = torch_training_speeds(baseline.parameters(), lambda batch: baseline.loss(*batch), batches)
    return speeds, useful_gigaflops(ours, rng.sample(dialogues, 1000))


def training(flags):
    for name, spec, steps, torch_steps in ("the paper's", PAPER, 10, 3), ("the small", SMALL, SMALL_STEPS, 15):
        theirs, gigaflops = isolated(torch_training, spec, flags.data, torch_steps)
        ours = isolated(training_speeds, spec, flags.data, steps, flags.scratch / "small" if spec == SMALL else None)
        speed = np.median(ours)
        print(
            f"Training, {name} size: {spread(ours)} turns/s; PyTorch {spread(theirs)};"
            f" {speed / np.median(theirs):.1f} ×; {gigaflops:.2f} useful GFLOP a turn,"
            f" {speed * gigaflops / flags.limit:.0%} of the limit"
        )


def feeding(flags):
    dialogues = corpora.read_split(flags.data, "train")
    for spec in PAPER, SMALL:
        batches, speeds = prepare(load_config(spec), dialogues, dialogues).batches, []
        for first in range(0, 50 * ROUNDS, 50):
            start = time.perf_counter()
            turns = sum(batches[step][0].in_turn[..., 0].sum() for step in range(first, first + 50))
            speeds.append(turns / (time.perf_counter() - start))
        print(f"Batches of {spec}, from one thread: {spread(speeds)} turns/s")


def small_model(flags):
    if not (flags.scratch / "small").exists():
        isolated(training_speeds, SMALL, flags.data, SMALL_STEPS, flags.scratch / "small")
    return flags.scratch / "small" / "model"


def torch_live(baseline, dialogues):
    for dialogue in dialogues:
        for count in range(1, len(dialogue.turns) + 1):
            baseline.track([Dialogue(dialogue.id, dialogue.turns[:count])], live=True)


def torch_batches(baseline, dialogues):
    ordered = sorted(dialogues, key=lambda dialogue: len(dialogue.turns))
    for start in range(0, len(ordered), 16):
        baseline.track(ordered[start : start + 16])


def tracking(flags):
    test = corpora.read_split(flags.data)
    # MultiWOZ has no dialogue of 30 turns, so these run several together.
    joined = [tuple(itertools.chain(*(d.turns for d in test[start : start + 10]))) for start in range(0, 300, 10)]
    long = [Dialogue("long", turns[:30]) for turns in joined if len(turns) >= 30]
    for name, folder in ("the small size", small_model(flags)), ("the shipped model", SHIPPED_MODEL):
        tracker, baseline = Tracker.load(folder), TorchHtsi(load_model(folder)[0]).eval()
        for work, size, contenders in (
            ("Live turn", 20, {"ours": partial(converse, tracker), "PyTorch": partial(torch_live, baseline)}),
            ("Tracker.track", 128, {"ours": tracker.track, "PyTorch": partial(torch_batches, baseline)}),
        ):
            rounds = [test[start * size :][:size] for start in range(ROUNDS)]
            turns = np.array([sum(len(dialogue.turns) for dialogue in each) for each in rounds])
            ours, theirs = (1e3 * spent / turns for spent in side_by_side(contenders, rounds).values())
            print(
                f"{work}, {name}: {spread(ours)} ms a turn, or {np.median(ours) * flags.limit / 1e3:.2f} GFLOP of time;"
                f" PyTorch {spread(theirs)}; {spread(theirs / ours)} ×"
            )
        by_turn = 1e3 * np.median(converse(tracker, long), axis=0)
        print(f"Live turn, {name}: turn 1 takes {by_turn[0]:.2f} ms, and turn 30 {by_turn[29]:.2f} ms")
