"""Whatever the mesh, the hosts and the accumulation, a step trains on the same things and gives the same loss."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import optax
import pytest
from flax import nnx
from training_runs import (
    BARE,
    hasty_compilation,  # noqa: F401
    resumed_step,
    run_here,
    saved_steps,
    started,
    tiny_corpus,
    wait_for,
    write_lines,
)

from dst_jax import Tracker
from dst_jax.config import load_config
from dst_jax.dialogue import Dialogue
from dst_jax.evaluation import Protocol
from dst_jax.models import architecture_module
from dst_jax.models.contract import Share
from dst_jax.nn.attention import TransformerLayer, attend
from dst_jax.nn.dropout import Dropout
from dst_jax.nn.parameters import Blueprint
from dst_jax.training.mesh import Layout
from dst_jax.training.state import abstract_state
from dst_jax.training.step import compile_step

SMALL = {
    "htsi_scratch": {"model.width": 32, "model.heads": 2, "model.feed_forward_width": 32, "model.encoder_layers": 1}
    | {"batch_size": 26, "optimizer.name": "adam"},
    "correctable_small": {f"scratch.{size}": 32 for size in ("width", "feed_forward_width")}
    | {"scratch.encoder_layers": 1, "scratch.decoder_layers": 1, "scratch.positions": 256, "optimizer.name": "adam"},
}
EVERYTHING = {"mesh.data": 2, "mesh.fsdp": 2, "mesh.tensor": 2, "accumulation": 2, "rematerialise": True}


def python(*arguments, devices):
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": str(devices)}
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, env=environment)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def compare_with_one_device(name, settings, meshes, tolerance=1e-4):
    arguments = map(json.dumps, (name, SMALL[name] | {"loss.dropout": 0.1} | settings, [{}, *meshes]))
    single, *others = python(Path(__file__).with_name("mesh_steps.py"), *arguments, devices=8)
    assert single["rows"] % 8 > 2, "some devices must get real rows, and some padding"
    for mesh, other in zip(meshes, others, strict=True):
        assert other["turns"] == single["turns"], mesh
        assert other["losses"] == pytest.approx(single["losses"], rel=tolerance), mesh
        # Biases and norms are not split, and at this size they are a few hundredths of the whole.
        shares, fsdp = np.divide(other["bytes"], single["bytes"]), mesh.get("mesh.fsdp", 1)
        assert all(shares < 1 / fsdp + 0.05), mesh
        assert all(shares < 0.95 / fsdp) if "mesh.tensor" in mesh else all(shares >= 1 / fsdp), mesh


@pytest.mark.parametrize("name", ["htsi_scratch", pytest.param("correctable_small", marks=pytest.mark.slow)])
def test_a_mesh_of_every_axis_gives_the_losses_of_one_device(name):
    quick = {"model.global_interaction": False, "model.temporal_interaction": False} if name == "htsi_scratch" else {}
    compare_with_one_device(name, quick, [EVERYTHING])


@pytest.mark.slow
@pytest.mark.parametrize("name", SMALL)
def test_each_kind_of_mesh_gives_the_losses_of_one_device(name):
    meshes = [{"mesh.data": 8}, {"mesh.fsdp": 8}, {"mesh.tensor": 8}, {"accumulation": 3}]
    compare_with_one_device(name, {"optimizer.name": "muon"}, meshes)


def test_rematerialising_more_than_halves_the_scratch_memory_of_a_step():
    blueprint = Blueprint(lambda rngs: nnx.List([TransformerLayer(32, 128, rngs) for _ in range(6)]))
    lesson = SimpleNamespace(model=SimpleNamespace(param_shapes=blueprint.shapes), frozen=())

    def loss(params, x, _keys):
        for layer in blueprint.fill(params):
            x = layer(x, partial(attend, heads=2), Dropout())
        return (x**3).sum(), len(x)

    def scratch_bytes(rematerialise):
        config, optimizer = load_config("htsi_scratch", {"rematerialise": rematerialise}), optax.identity()
        layout = Layout(config, jax.devices()[:1])
        like, batch = abstract_state(lesson, optimizer, layout), np.zeros((16, 128, 32), np.float32)
        step = compile_step(config, loss, optimizer, layout, like).lower(like, batch, np.uint32(0), 0, 0.0)
        return step.compile().memory_analysis().temp_size_in_bytes

    assert scratch_bytes(True) < scratch_bytes(False) / 2


@pytest.mark.slow
def test_bfloat16_on_a_mesh_gives_the_losses_of_one_device():
    compare_with_one_device("correctable_small", {"bfloat16": True}, [EVERYTHING], tolerance=1e-2)


@pytest.mark.parametrize(
    ("name", "settings"),
    [("htsi_scratch", {}), ("htsi_scratch", {"value_words_per_turn": None}), ("correctable_small", {})],
)
def test_the_hosts_shares_make_up_the_batch_of_a_single_host(name, settings):
    config = load_config(name, SMALL[name] | settings)
    dialogues = [Dialogue.from_json(record) for record in tiny_corpus()] * 4
    prepare = architecture_module(config.architecture, "lesson").prepare
    whole, *halves = (
        prepare(config, dialogues, [], share=s) for s in (Share(), Share(8, [0, 1, 2, 3]), Share(8, [4, 5, 6, 7]))
    )
    for step in range(whole.steps_per_epoch + 1):
        batches = (jax.tree.leaves(lesson.batches[step]) for lesson in (whole, *halves))
        for expected, first, second in zip(*batches, strict=True):
            assert first.shape == second.shape
            np.testing.assert_array_equal(np.concatenate([first, second])[: len(expected)], expected)


def test_work_on_several_devices_covers_each_item_once_and_a_misfit_is_explained():
    program = """
import json, jax, types
from dst_jax.config import load_config
from dst_jax.training import hosts, mesh

def work(params, items):
    return [(item, params["w"].device.id) for item in items]

found = [hosts.spread(work, {"w": 1.0}, range(count), jax.devices()[:3]) for count in (2, 7)]
model = types.SimpleNamespace(param_shapes={"a/query/kernel": jax.ShapeDtypeStruct((12, 12), "float32")})
layout = mesh.Layout(load_config("htsi_scratch", {"mesh.fsdp": 8}), jax.devices())
try:
    layout.check_fit(types.SimpleNamespace(model=model))
except ValueError as error:
    print(json.dumps([*found, str(error)]))
"""
    few, many, message = python("-c", program, devices=8)
    assert few == [[0, 0], [1, 1]]
    assert many == [[item, item % 3] for item in range(7)]
    assert "the 12 features of a/query/kernel. For this model and 8 devices it may be one of 1, 2, 4" in message


def two_hosts(stack, *arguments, second=()):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    cluster = f"--coordinator={address}", "--processes=2"
    environment = {"JAX_COORDINATOR_BIND_ADDRESS": address, "no_proxy": "127.0.0.1"}
    return [
        stack.enter_context(started(*arguments, *cluster, f"--process-id={host}", *own, **environment))
        for host, own in enumerate([(), second])
    ]


@pytest.fixture
def flags(tmp_path):
    for split in "train", "dev":
        write_lines(tmp_path / f"{split}.jsonl", list(tiny_corpus())[:11])
    data = [f"--data={tmp_path / split}.jsonl" for split in ("train", "dev")]
    return [*BARE, *data, "--config.batch_size=11", f"--workdir={tmp_path / 'run'}", "--json"]


@pytest.mark.slow
def test_two_hosts_stop_together_and_one_host_resumes_their_run(flags, tmp_path, capsys):
    flags += ["--config.max_steps=60", "--config.dev.checks=1"]
    with ExitStack() as stack:
        first, second = two_hosts(stack, *flags, "--config.mesh.fsdp=2", "--config.checkpoint_every=1")
        wait_for(lambda: saved_steps(tmp_path / "run"), first)
        second.send_signal(signal.SIGTERM)
        (_, log), (_, other_log) = first.communicate(timeout=120), second.communicate(timeout=120)
    assert (first.returncode, second.returncode) == (143, 143), log + other_log
    assert "2 devices (cpu, 2 hosts, fsdp 2)" in log
    assert "devices" not in other_log
    alone = run_here(capsys, *flags)
    assert f"saved at step {resumed_step(alone.err)}." in log
    assert json.loads(alone.out)["dev"]["slot_f1"] > 0.5


@pytest.mark.slow
def test_two_hosts_are_killed_resume_and_end_a_budget_of_time_together(flags, tmp_path):
    flags += ["--config.max_minutes=1", "--config.max_epochs=100000"]
    with ExitStack() as stack:  # Which kills both as it ends.
        processes = two_hosts(stack, *flags, "--config.mesh.fsdp=2", "--config.checkpoint_every=2")
        wait_for(lambda: saved_steps(tmp_path / "run"), processes[0])
    with ExitStack() as stack:
        processes = two_hosts(stack, *flags)
        (printed, log), (other_printed, other_log) = (process.communicate(timeout=300) for process in processes)
    assert [process.returncode for process in processes] == [0, 0], log + other_log
    assert resumed_step(log) >= 2
    assert other_printed == ""
    alone = Tracker.load(tmp_path / "run" / "model", warm=False).evaluate(
        list(tiny_corpus())[:11], Protocol("train+dev", "dev")
    )
    assert json.loads(printed)["dev"] == alone
    assert alone["turns"] == 33


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flag", "message"), [("--config.seed=1", "its seed is 1, not 0"), ("--data=missing.jsonl", "missing.jsonl")]
)
def test_a_mistake_on_one_host_ends_both(flags, flag, message):
    with ExitStack() as stack:
        for process in two_hosts(stack, *flags, second=[flag]):
            log = process.communicate(timeout=120)[1]
            assert process.returncode == 1
            assert message in log
            assert "Traceback" not in log
