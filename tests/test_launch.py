"""The launch scripts, against stand-ins for gcloud, Slurm and the trainer."""

import importlib
import io
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import launch_stand_ins as stand_ins
import pytest
from launch_stand_ins import load, save

from dst_jax.config import check_config, flatten, load_config

LAUNCH = Path(__file__).parents[1] / "launch"
PYTHON = sys.executable
STAND_IN = (
    f"import sys; sys.path.append({str(Path(__file__).parent)!r}); from {stand_ins.__name__} import main;"
    " sys.exit(main(sys.argv[1], sys.argv[2:]))"
)
HOSTILE = 'a b  \'c\' "d" $(touch "$WORLD/hacked") `touch $WORLD/hacked`; * \\ %s é\n--yes'
FLAGS = ["--config=paper/htsi:woz2", f"--workdir=gs://bucket/{HOSTILE}", "--data", f"gs://bucket/{HOSTILE}"]
OPTIONS = {
    "tpu": ["--type=v5litepod-16", "--zone=us-west4-a", "--pause=0"],
    "gpu": ["--type=a3-highgpu-8g", "--zone=us-west4-a", "--pause=0"],
}


@pytest.fixture(autouse=True)
def world(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "calls").touch()
    for program in stand_ins.PROGRAMS:
        script = tmp_path / "bin" / program
        script.write_text(f'#!/bin/sh\nexec {shlex.join([PYTHON, "-ISc", STAND_IN, program])} "$@"\n')
        script.chmod(0o755)
    monkeypatch.setenv("WORLD", str(tmp_path))
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("CLOUDSDK_COMPUTE_ALLOW_PARTIAL_ERROR", "true")
    monkeypatch.delenv("HOST", raising=False)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "bin" / "python"))
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    monkeypatch.syspath_prepend(LAUNCH)
    monkeypatch.chdir(tmp_path)
    handlers = {number: signal.getsignal(number) for number in importlib.import_module("shell")._SIGNALS}
    yield tmp_path
    signal.setitimer(signal.ITIMER_REAL, 0)
    for number, handler in handlers.items():
        signal.signal(number, handler)
    assert not calls("refused")
    assert not (tmp_path / "hacked").exists()


def launch(script, *options, flags=FLAGS):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", [script, *OPTIONS.get(script, []), *options, "--", *flags])
        return importlib.import_module("shell").exit_status(importlib.import_module(script).main)


def calls(program):
    return [call["arguments"] for call in stand_ins.calls(program)]


def machine_name():
    return importlib.import_module("command_line").Training(FLAGS).name


def test_a_slice_trains_on_every_host_and_is_deleted(world):
    save("host-count", 2)
    assert launch("tpu", "--yes", "--project=mine", "--create-flag=--network=lab") == 0
    assert calls("dst-jax") == [["train", "--distributed", *FLAGS]] * 2
    assert {"--version=v2-alpha-tpuv5-lite", "--network=lab"} <= set(calls("create")[0])
    assert "--spot" not in calls("create")[0]
    assert all("--project=mine" in call for call in calls("gcloud"))
    assert calls("uv")[-1][-1] == ".[tpu,gcs]"
    assert load("machines", None) == {}
    checkout = world / "hosts/1/1/dst-jax"
    assert all((checkout / name).exists() for name in ("configs/paper/htsi.py", "pyproject.toml", ".python-version"))
    assert not (checkout / ".git").exists() and not list(checkout.rglob("__pycache__"))


def test_a_gpu_vm_asks_first_and_has_a_time_limit_of_its_own(capfd):
    sys.stdin = io.StringIO("y\n")
    assert launch("gpu", "--max-hours=2") == 0
    assert calls("dst-jax") == [["train", *FLAGS]]
    assert {"--max-run-duration=135m", "--instance-termination-action=DELETE"} <= set(calls("create")[0])
    assert calls("uv")[-1][-1] == ".[cuda,gcs]"
    assert load("machines", None) == {}
    assert f"creates the GPU VM {machine_name()} (a3-highgpu-8g) in us-west4-a" in capfd.readouterr().err


@pytest.mark.parametrize(
    "script, loss, flag", [("tpu", "preempted", "--spot"), ("gpu", "vanished", "--provisioning-model=SPOT")]
)
def test_a_preempted_machine_is_replaced_once_there_is_capacity(script, loss, flag):
    save("plan-train-0", [loss, 0])
    save("plan-create", [None, "fail"])
    assert launch(script, "--yes", "--spot") == 0
    first, second = calls("dst-jax")
    assert first == second
    assert [flag in call for call in calls("create")] == [True] * 3
    assert load("machines", None) == {}


def test_restarts_are_limited(capfd):
    save("plan-train-0", [143] * 3)
    assert launch("tpu", "--yes", "--restarts=1") == 1
    assert len(calls("dst-jax")) == 2
    assert load("machines", None) == {}
    assert "--restarts is used up" in capfd.readouterr().err


@pytest.mark.parametrize("event, status, starts", [("train-0", 1, 1), ("train-0", 255, 1), ("install", 2, 0)])
def test_a_failure_is_not_tried_again(event, status, starts, capfd):
    save(f"plan-{event}", [status])
    assert launch("tpu", "--yes", "--spot") == 1
    assert (len(calls("create")), len(calls("dst-jax"))) == (1, starts)
    assert load("machines", None) == {}
    printed = capfd.readouterr().err
    assert "not tried again" in printed
    assert printed.count(f"the trainer exits with {status}") == starts


def test_going_offline_neither_ends_the_run_nor_starts_another():
    save("plan-train-0", ["until-reconnected"])
    save("plan-ssh", ["drop"])
    save("plan-list", [None, "fail"])
    assert launch("gpu", "--yes") == 0
    assert (len(calls("ssh")), len(calls("create")), len(calls("dst-jax"))) == (2, 1, 1)


def test_an_unreachable_machine_is_given_up(capfd):
    save("plan-scp", ["fail"] * 10)
    assert launch("gpu", "--yes") == 1
    assert "could not be reached in 5 tries" in capfd.readouterr().err
    assert load("machines", None) == {}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_an_interrupted_script_saves_and_then_deletes(number):
    save("plan-train-0", ["until-stopped"])
    command = [PYTHON, LAUNCH / "tpu.py", *OPTIONS["tpu"], "--yes", "--", *FLAGS]
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as script:
        while script.poll() is None and not calls("dst-jax"):
            time.sleep(0.02)
        while script.poll() is None and not calls("delete"):  # As an impatient user does.
            script.send_signal(number)
            time.sleep(0.02)
    assert script.returncode == 128 + number
    assert calls("saved") == [[machine_name()]]
    assert load("machines", None) == {}


def test_the_time_limit_deletes_the_machine(capfd):
    save("plan-train-0", ["until-stopped"])
    assert launch("tpu", "--yes", "--max-hours=0.0001") == 128 + signal.SIGALRM
    assert load("machines", None) == {}
    assert "time limit has passed" in capfd.readouterr().err


@pytest.mark.parametrize("fault, left", [("fail", 0), ("half", 0), ("race", 1)])
def test_a_failed_creation_removes_only_what_it_made(fault, left):
    save("plan-create", [fault])
    assert launch("gpu", "--yes") == 1
    assert len(calls("create")) == 1
    assert len(load("machines", {})) == left


def test_a_machine_that_cannot_be_deleted_is_reported_and_can_be_deleted_later(capfd):
    save("plan-delete", ["fail"] * 5)
    assert launch("tpu", "--yes") == 1
    assert (
        f"MAY STILL BE BILLED. Delete it with: {shlex.join(['gcloud', *calls('delete')[0]])}" in capfd.readouterr().err
    )
    assert launch("tpu", "--yes", "--delete", flags=[*FLAGS, "--config.since_removed=1"]) == 0
    assert load("machines", None) == {}
    assert launch("tpu", "--yes", "--delete") == 0


@pytest.mark.parametrize("option, message", [("--spot", "exists"), ("--delete", "left alone")])
def test_someone_elses_machine_is_left_alone(option, message, capfd):
    save("machines", {machine_name(): {"state": "READY", "rest": {}}})
    assert launch("tpu", "--yes", option) == 1
    assert not calls("create") + calls("ssh") + calls("delete")
    assert message in capfd.readouterr().err


def test_a_missing_bucket_shows_before_anything_is_created():
    save("plan-describe", ["fail"])
    assert launch("gpu", "--yes") == 1
    assert calls("gcloud") == [["storage", "buckets", "describe", "gs://bucket", "--quiet"]]


@pytest.mark.parametrize(
    "script, options, flags, message",
    [
        ("tpu", [], FLAGS, "nothing was done"),
        ("slurm", [], FLAGS, "nothing was done"),
        ("tables", ["--root=r", "--tables", "htsi-3"], [], "nothing was done"),
        ("tpu", ["--yes", "--type=v5e-16"], FLAGS, "v5litepod-N"),
        ("gpu", ["--yes"], [*FLAGS, "--workdir=runs/a"], "must be gs://"),
        ("gpu", ["--yes"], [*FLAGS, "--data=mine.jsonl"], "must be gs://"),
        ("gpu", ["--yes"], [*FLAGS, "--config=mine.py:woz2"], "checkout's configs/"),
        ("gpu", ["--yes"], [*FLAGS, "--config.sed=1"], "Did you mean 'seed'"),
        ("slurm", ["--yes"], [*FLAGS, "--config.batch_size=0"], "above 0"),
        ("tables", ["--yes", "--root=r"], ["--config.seed=1"], "set for each run"),
        ("tables", ["--yes", "--root=r", "--seeds=1"], ["--data=one.zip"], "{corpus}"),
    ],
)
def test_a_mistake_or_no_consent_runs_nothing(script, options, flags, message, world, capfd):
    assert launch(script, *options, flags=flags) == 1
    assert message in capfd.readouterr().err
    assert not (world / "calls").read_text()


@pytest.mark.parametrize("key", ["start_from", "encoder.name"])
def test_a_local_model_is_refused_before_a_machine_is_paid_for(key, world, capfd):
    (world / "mine").mkdir()
    assert launch("gpu", "--yes", flags=[*FLAGS, f"--config.{key}=mine"]) == 1
    assert f"{key}: mine is a folder on this computer" in capfd.readouterr().err
    assert not (world / "calls").read_text()


@pytest.mark.parametrize("script", ["tpu", "gpu", "slurm"])
@pytest.mark.parametrize("options", [[], ["--delete"]])
def test_a_dry_run_runs_nothing(script, options, world, capfd):
    assert launch(script, "--dry-run", "--yes", *options) == 0
    assert machine_name() in capfd.readouterr().out
    assert not (world / "calls").read_text()


def test_a_dry_run_prints_what_a_shell_can_run(capfd):
    launch("slurm", "--dry-run")
    subprocess.run(["sh", "-ec", capfd.readouterr().out], check=True)
    assert calls("dst-jax") == [["train", *FLAGS]]


def test_slurm_starts_a_process_for_each_gpu():
    assert launch("slurm", "--yes", "--nodes=2", "--gpus=2", "--hours=1.5", "--sbatch-flag=--partition=big") == 0
    assert calls("dst-jax") == [["train", "--distributed", *FLAGS]] * 4
    assert {"--gres=gpu:2", "--time=90", "--signal=TERM@300", "--partition=big"} <= set(calls("sbatch")[0])


@pytest.mark.parametrize("outcomes", [[143, 0], [1], [143, 143]])
def test_a_job_queues_again_only_after_sigterm_and_not_for_ever(outcomes):
    save("plan-train-0", outcomes)
    launch("slurm", "--yes", "--restarts=1")
    assert calls("dst-jax") == [["train", *FLAGS]] * len(outcomes)
    assert load("job-status", None) == outcomes[-1]


def test_a_workdir_gets_one_job_and_deletion_cancels_only_that(world):
    save("cluster-is-busy", True)
    for workdir in "a/run", "b/run", f"{world}/a/run/":
        assert launch("slurm", "--yes", flags=["--config=htsi", f"--workdir={workdir}"]) == 0
    _, other = load("jobs", [])
    assert launch("slurm", "--yes", "--delete", flags=["--config=htsi", "--workdir=a/run"]) == 0
    assert load("jobs", []) == [other]


def test_every_run_of_the_tables_loads_and_differs_from_the_others(world, capfd):
    assert launch("tables", "--dry-run", "--root=runs", "--seeds=1", "--launcher=train", flags=[]) == 0
    runs = [dict(flag.split("=") for flag in shlex.split(line)[1:]) for line in capfd.readouterr().out.splitlines()]
    settings = set()
    for flags in runs:
        overrides = {key.removeprefix("--config."): value for key, value in flags.items() if "." in key}
        config = load_config(flags["--config"], overrides)
        check_config(config)
        settings.add(json.dumps(flatten(config)))
    assert len(runs) == len(settings) == len({flags["--workdir"] for flags in runs}) == 32
    assert not (world / "calls").read_text() and not (world / "runs").exists()


def test_the_tables_resume_gather_and_delete(world, capfd):
    root = world / HOSTILE
    options = ["--yes", f"--root={root}", "--tables", "correctable-1", "correctable-2", "--corpora", "woz2"]
    flags = ["--data=data/{corpus}"]
    save("plan-train-0", [0, 1])
    assert launch("tables", *options, flags=flags) == 1
    assert "| Correctable-DST | 50.00 (1/3) |" in capfd.readouterr().out

    assert launch("tables", *options, flags=flags) == 0
    assert [call[-1] for call in calls("dst-jax")] == [f"--config.seed={seed}" for seed in (0, 1, 1, 2)]
    assert "--data=data/woz2" in calls("dst-jax")[0]
    tables = capfd.readouterr().out
    assert "| 52.00 ± 2.00 (3/3) |" in tables and "| 40.00 ± 0.00 (3/3) |" in tables and "trainer" not in tables

    assert launch("tables", *options, "--gather", "--seeds=4", flags=flags) == 0
    assert "| 52.00 ± 2.00 (3/4) |" in capfd.readouterr().out
    assert launch("tables", *options, flags=["--config.max_steps=5"]) == 1
    assert "whose max_steps is None, not 5" in capfd.readouterr().err
    assert len(calls("dst-jax")) == 4

    (root / "correctable/woz2/seed-2/run.json").unlink()
    assert launch("tables", *options, "--delete", "--dry-run", flags=flags) == 0
    assert len(list((root / "correctable/woz2").iterdir())) == 3
    assert launch("tables", *options, "--delete", flags=flags) == 0
    assert [path.name for path in (root / "correctable/woz2").iterdir()] == ["seed-2"]


def test_the_tables_hand_runs_to_a_launcher_and_may_keep_going(world):
    save("plan-train-0", [1])
    options = [f"--root={world}/runs", "--tables", "correctable-3", "--seeds=1", "--launcher=dst-jax train --json"]
    assert launch("tables", "--yes", "--keep-going", *options, flags=[]) == 1
    assert [call[:2] for call in calls("dst-jax")] == [["train", "--json"]] * 3


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="shellcheck is not installed")
def test_shellcheck():
    result = subprocess.run(["shellcheck", *LAUNCH.glob("*.sh")], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
