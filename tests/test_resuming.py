"""Whatever ends a run, the same command finishes it with the same weights."""

import json
import os
import random
import select
import shutil
import signal
import subprocess
import time

import jax
import pytest
from bucket_server import BUCKET, serving_bucket
from training_runs import (
    BARE,
    WEIGHTS,
    command,
    contents,
    hasty_compilation,  # noqa: F401
    refusal,
    resumed_step,
    run,
    run_here,
    saved_steps,
    started,
    tiny_corpus,
    wait_for,
    write_lines,
)

from dst_jax.main import main

STEPS = 45


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_lines(tmp_path_factory.mktemp("data") / "tiny.jsonl", tiny_corpus())


@pytest.fixture(scope="module")
def settings():
    return [*BARE, f"--config.max_steps={STEPS}", "--config.dev.checks=3", "--config.dev.metric=loss"]


@pytest.fixture(scope="module")
def flags(settings, data):
    return [*settings, f"--data={data}"]


@pytest.fixture(scope="module")
def undisturbed(flags, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("run")
    assert main([*flags, f"--workdir={workdir}", "--config.checkpoint_every=40"]) == 0
    return workdir


@pytest.fixture
def copy(undisturbed, tmp_path):
    return shutil.copytree(undisturbed, tmp_path / "copy")


def stop(process, number):
    process.send_signal(number)
    log = process.communicate(timeout=120)[1]
    assert "Traceback" not in log
    assert process.returncode == (-number if number == signal.SIGKILL else 128 + number), log
    return log


def kill_during_export(workdir, *arguments):
    """A pipe in the place of the unfinished file holds the export still, halfway."""
    partial = workdir / "model" / ".weights.safetensors.partial"
    partial.parent.mkdir(exist_ok=True)
    partial.unlink(missing_ok=True)
    os.mkfifo(partial)
    pipe = os.open(partial, os.O_RDWR)
    with started(*arguments) as process:
        wait_for(lambda: select.select([pipe], [], [], 0)[0], process)
        stop(process, signal.SIGKILL)
    partial.unlink()
    partial.write_bytes(os.read(pipe, 1000))
    os.close(pipe)


def test_an_interrupted_and_then_killed_run_ends_with_the_same_weights(undisturbed, flags, tmp_path, capsys):
    arguments = *flags, f"--workdir={tmp_path}", "--config.checkpoint_every=1"
    with started(*arguments) as process:
        wait_for(lambda: saved_steps(tmp_path), process)
        process.send_signal(signal.SIGSTOP)
        assert "in use by another run" in refusal(capsys, *arguments)
        process.send_signal(signal.SIGCONT)
        log = stop(process, signal.SIGINT)
    assert f"saved at step {saved_steps(tmp_path)[-1]}." in log
    kill_during_export(tmp_path, *flags, f"--workdir={tmp_path}")
    assert resumed_step(run_here(capsys, *flags, f"--workdir={tmp_path}").err) == STEPS // 3
    assert (tmp_path / WEIGHTS).read_bytes() == (undisturbed / WEIGHTS).read_bytes()


@pytest.mark.slow
def test_twenty_random_kills_change_nothing(flags, tmp_path):
    flags = [*flags, "--config.max_steps=400", "--config.dev.checks=20"]
    run(*flags, f"--workdir={tmp_path / 'undisturbed'}")
    workdir, rng = tmp_path / "killed", random.Random(0)
    arguments = *flags, f"--workdir={workdir}", "--config.checkpoint_every=3"

    def read_owner():
        return [path.read_text() for path in workdir.glob("owner")]

    for kill in range(20):
        if kill % 5 == 4:
            kill_during_export(workdir, *arguments)
            continue
        before, owner = max(saved_steps(workdir), default=0), read_owner()
        with started(*arguments) as process:
            if kill % 5 == 3:  # As it restores or compiles.
                wait_for(lambda owner=owner: read_owner() != owner, process)
                time.sleep(rng.uniform(0, 1))
            else:
                wait_for(lambda before=before: max(saved_steps(workdir), default=0) > before, process)
                if kill % 5:  # During a save.
                    wait_for(lambda: any(workdir.glob("checkpoints/*tmp*")), process)
                time.sleep(rng.uniform(0, 0.03 if kill % 5 else 0.5))
            stop(process, signal.SIGTERM if kill % 2 else signal.SIGKILL)
    assert 0 < resumed_step(run(*arguments).stderr) < 400
    for name in WEIGHTS, "metrics.json":
        assert (workdir / name).read_bytes() == (tmp_path / "undisturbed" / name).read_bytes()


def largest_file(folder):
    return max((path for path in folder.rglob("*") if path.is_file()), key=lambda path: path.stat().st_size)


def test_a_damaged_checkpoint_is_passed_over_and_with_none_left_nothing_changes(undisturbed, copy, flags, capsys):
    file = largest_file(copy / "checkpoints" / str(STEPS))
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)
    log = run_here(capsys, *flags, f"--workdir={copy}").err
    assert f"checkpoints/{STEPS} is damaged" in log
    assert resumed_step(log) == 40
    assert (copy / WEIGHTS).read_bytes() == (undisturbed / WEIGHTS).read_bytes()

    for file in contents(copy / "checkpoints"):
        os.truncate(file, 10)
    before = contents(copy / "checkpoints") | contents(copy / "model")
    assert "no checkpoint can be read" in refusal(capsys, *flags, f"--workdir={copy}")
    assert contents(copy / "checkpoints") | contents(copy / "model") == before


def test_a_lost_model_comes_back_from_the_best_checkpoint(undisturbed, copy, flags, capsys):
    shutil.rmtree(copy / "model")
    run_here(capsys, *flags, f"--workdir={copy}")
    assert (copy / WEIGHTS).read_bytes() == (undisturbed / WEIGHTS).read_bytes()


def test_a_failed_write_leaves_the_checkpoints_and_the_model_whole(copy, flags):
    shutil.rmtree(copy / "checkpoints" / str(STEPS))
    before = contents(copy / "checkpoints") | contents(copy / "model")
    # A limit on the size of files fails a write halfway, as a full disk does.
    limited = "sh", "-c", 'ulimit -f 8 && exec "$@"', "sh", *command(*flags, f"--workdir={copy}")
    result = subprocess.run(limited, capture_output=True, text=True)
    assert result.returncode == 1
    assert "cannot write a checkpoint: File too large" in result.stderr
    assert "Traceback" not in result.stderr
    assert before.items() <= contents(copy).items()


def test_a_run_that_diverges_saves_nothing_of_it(flags, tmp_path, capsys):
    arguments = *flags, f"--workdir={tmp_path}", "--config.optimizer.learning_rate=4e9", "--config.checkpoint_every=1"
    error = refusal(capsys, *arguments)
    assert f"at step {saved_steps(tmp_path)[-1] + 1} is not finite" in error


def test_running_out_of_memory_names_the_settings_that_help(flags, tmp_path, capsys, monkeypatch):
    def allocate_a_petabyte(*_):
        return jax.numpy.zeros(2**48).block_until_ready()

    monkeypatch.setattr("dst_jax.training.loop.initial_state", allocate_a_petabyte)
    assert "out of memory" in (error := refusal(capsys, *flags, f"--workdir={tmp_path}"))
    assert "raise mesh.fsdp" in error


@pytest.mark.slow
def test_a_run_in_a_bucket_is_taken_over_and_ends_with_the_same_weights(undisturbed, settings, data):
    with serving_bucket() as bucket:
        bucket["data/tiny.jsonl"] = data.read_bytes()
        arguments = *settings, f"--data=gs://{BUCKET}/data/tiny.jsonl", f"--workdir=gs://{BUCKET}/run"
        with started(*arguments, **bucket.environment) as first:
            # To the bucket, a stopped run is as good as a killed one.
            bucket.on_write[f"run/{WEIGHTS}"] = lambda: first.send_signal(signal.SIGSTOP)
            wait_for(lambda: f"run/{WEIGHTS}" in bucket.objects, first)
            log = run(*arguments, **bucket.environment).stderr
            finished = dict(bucket.objects)
            first.send_signal(signal.SIGCONT)
            assert "another run has taken over" in first.communicate(timeout=120)[1]
        assert resumed_step(log) == STEPS // 3
        assert bucket[f"run/{WEIGHTS}"] == (undisturbed / WEIGHTS).read_bytes()
        assert all(bucket.objects[name] == finished[name] for name in finished if "/checkpoints/" in name)
        assert bucket["run/metrics.json"] == (undisturbed / "metrics.json").read_bytes()
        assert any(b"dev/loss" in bucket[name] for name in finished if name.startswith("run/tensorboard/events"))


def test_any_command_reads_from_a_bucket_and_its_errors_name_the_bucket(data):
    with serving_bucket() as bucket:
        bucket["data/test.jsonl"], bucket["bad.jsonl"] = data.read_bytes(), b'{"id": "d", "turns": [\n'
        printed = run("convert", f"--data=gs://{BUCKET}/data", **bucket.environment).stdout
        assert list(map(json.loads, printed.splitlines())) == list(tiny_corpus())
        with started("convert", f"--data=gs://{BUCKET}/bad.jsonl", **bucket.environment) as process:
            assert f"error: gs://{BUCKET}/bad.jsonl: line" in process.communicate()[1]


@pytest.mark.slow
@pytest.mark.parametrize("workdir", [f"gs://{BUCKET}/run", "gs://missing/run"])
def test_a_bucket_that_cannot_be_written_to_is_named(flags, workdir):
    with serving_bucket() as bucket, started(*flags, f"--workdir={workdir}", **bucket.environment) as process:
        bucket.read_only = True
        log = process.communicate(timeout=120)[1]
    assert f"error: {workdir}: Cloud Storage failed" in log
    assert "Traceback" not in log
