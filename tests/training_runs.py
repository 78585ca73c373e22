"""A tiny corpus, and ways to run the program on it."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager

import jax
import pytest

from dst_jax.main import main

TINY = [f"--config.model.{size}" for size in ("width=32", "heads=2", "feed_forward_width=32", "encoder_layers=1")]
# Quick to compile, for tests that start many processes.
BARE = [
    *("--config=htsi_scratch", *TINY, "--config.optimizer.name=adam", "--config.optimizer.warmup_steps=10"),
    *(
        f"--config.model.{part}=false"
        for part in ("global_interaction", "temporal_interaction", "inner_turn_attention")
    ),
    *("--config.model.follow_mentions=false", "--config.model.prefix_buckets=0", "--config.model.convolution_width=0"),
]
WEIGHTS = "model/weights.safetensors"
NAMES = "Blue Heron", "Ménage", "東京亭", "Ox-Bow", "Tarn", "Old Mill House"


@pytest.fixture(scope="module", autouse=True)
def hasty_compilation():
    """For a module that imports it, and takes so few steps that compiling them is most of its time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
        jax.config.update("jax_disable_most_optimizations", True)
        yield
        jax.config.update("jax_disable_most_optimizations", False)


def tiny_corpus():
    for number, name in enumerate(NAMES * 2):
        area, other = ("north", "south") if number < len(NAMES) else ("south", "north")
        turns = [
            ("", f"Somewhere in the {area}.", {"area": area}),
            (f"How about {name}?", "Good, at any price.", {"area": area, "name": name, "price": "dontcare"}),
            ("Anything else?", f"No, the {other} instead.", {"area": other}),
        ]
        yield {"id": f"d{number}", "turns": [dict(zip(("system", "user", "state"), t, strict=True)) for t in turns]}


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def command(*arguments):
    return [sys.executable, "-m", "dst_jax.main", *map(str, arguments)]


def run(*arguments, **environment):
    result = subprocess.run(command(*arguments), capture_output=True, encoding="utf-8", env=os.environ | environment)
    assert result.returncode == 0, result.stderr
    return result


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def run_here(capsys, *arguments):
    assert main(list(map(str, arguments))) == 0
    return capsys.readouterr()


def refusal(capsys, *arguments):
    assert main(list(map(str, arguments))) == 1
    output = capsys.readouterr()
    assert output.out == ""
    return output.err


@contextmanager
def started(*arguments, **environment):
    with subprocess.Popen(
        command(*arguments), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=os.environ | environment
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.002)


def saved_steps(workdir):
    return sorted(int(path.name) for path in workdir.glob("checkpoints/*") if path.name.isdigit())


def resumed_step(log):
    return int(log.split("Resuming from step ")[1].split()[0])
