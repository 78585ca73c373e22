"""Checks and times training on one GPU or TPU, with no download: python -m benchmarks.accelerator mwz2.1.zip.

Each run has a process of its own, as a device serves one at a time.
"""

import argparse
import random

import jax
import numpy as np
import optax

from benchmarks.measure import isolated, machine_limit, spread, training_speeds
from benchmarks.operations import useful_gigaflops
from dst_jax import Tracker, corpora
from dst_jax.config import load_config
from dst_jax.models import architecture_module
from dst_jax.nn.fused_attention import fused_attention

# BART-base's sizes, with random weights. Its vocabulary is what the corpus yields.
_BART_BASE = {"vocabulary": 50265, "width": 768, "heads": 12, "feed_forward_width": 3072}
_BART_BASE |= {"encoder_layers": 6, "decoder_layers": 6}
_BART = {"backbone.name": None, "slot_encoder": None} | {f"scratch.{key}": size for key, size in _BART_BASE.items()}
RUNS = {"paper/htsi:multiwoz21_star": {"batch_size": 256}, "paper/correctable": _BART | {"batch_size": 64}}
# bfloat16 keeps about three digits.
_TOLERANCE = 0.05


def describe():
    return f"{jax.device_count()} × {jax.devices()[0].device_kind}, JAX {jax.__version__}"


def check_tracking(data):
    tracker, dialogues = Tracker.load(), corpora.read_split(data, "dev")[:100]
    differing = 0
    for dialogue, states in zip(dialogues, tracker.track(dialogues), strict=True):
        conversation = tracker.start()
        differing += states != [conversation.update(system=turn.system, user=turn.user) for turn in dialogue.turns]
    return differing, tracker.evaluate(dialogues)["joint_goal_accuracy"]


def gradient_errors(spec, data, overrides):
    """On a small batch, how far the gradient lies from float32's: in bfloat16, then with fused attention too."""
    config, train = load_config(spec, overrides | {"batch_size": 2}), corpora.read_split(data, "train")
    lesson = architecture_module(config.architecture, "lesson").prepare(config, train, train)
    params = lesson.initial_params()

    def gradient(precision, fused):
        with jax.default_matmul_precision(precision), fused_attention(fused):
            loss = jax.grad(lambda params, batch: lesson.dev_loss(params, batch, jax.random.key(0))[0])
            return jax.jit(loss)(params, lesson.batches[0])

    exact, norm = gradient("float32", False), optax.tree.norm
    errors = [float(norm(optax.tree.sub(gradient("bfloat16", fused), exact)) / norm(exact)) for fused in (False, True)]
    return errors, useful_gigaflops(lesson.model, random.Random(0).sample(train, min(len(train), 500)))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", help="MultiWOZ 2.1, as DST-STAR's tables")
    parser.add_argument(
        "--peak", type=float, default=989, help="the device's bfloat16 TFLOP/s (default: an H100 SXM's)"
    )
    flags = parser.parse_args()
    print(isolated(describe), flush=True)
    print(f"A large bfloat16 product: {isolated(machine_limit, 8192, 'bfloat16') / 1e3:.0f} TFLOP/s", flush=True)
    failures, accuracy = isolated(check_tracking, flags.data)
    print(f"On 100 dev dialogues: {accuracy:.1%}; live and batch tracking differ on {failures}", flush=True)
    for spec, overrides in RUNS.items():
        errors, gigaflops = isolated(gradient_errors, spec, flags.data, overrides)
        print(f"{spec}: the gradient is off by {errors[0]:.2%} in bfloat16, and {errors[1]:.2%} fused", flush=True)
        failures += not np.max(errors) < _TOLERANCE
        for fused in False, True:
            speeds = isolated(training_speeds, spec, flags.data, 50, **overrides, bfloat16=True, fused_attention=fused)
            share = np.median(speeds) * gigaflops / 1e3 / flags.peak
            print(f"{spec}, fused_attention={fused}: {spread(speeds)} turns/s, {share:.1%} of the peak", flush=True)
    if failures:
        raise SystemExit(f"live and batch tracking differ, or a gradient is off by more than {_TOLERANCE:.0%}")


if __name__ == "__main__":
    main()
