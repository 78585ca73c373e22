"""A run's life on a Google Cloud machine: create it, train, replace it when it is taken away, and delete it."""

import argparse
import os
import shlex
import signal
import tarfile
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from command_line import Training, approved, in_bucket, new_parser, parse, within
from dst_jax.config import flatten
from dst_jax.errors import InputError
from machine import ARCHIVE, Machine
from shell import LaunchError, ignore_signals, output, run, say

_CHECKOUT = Path(__file__).resolve().parents[1]
_SHIPPED = ("pyproject.toml", ".python-version", "README.md", "LICENSE", "dst_jax", "configs", "launch/host.sh")
_MODEL_SETTINGS = "start_from", "encoder.name", "backbone.name", "slot_encoder"
_FAILED, _STOPPED = 70, 75  # From host.sh. Any other failure is gcloud's or ssh's.
_TRIES = 5
_GOOD_CONNECTION_SECONDS = 900


def cloud_parser(description: str | None, type_help: str) -> argparse.ArgumentParser:
    parser = new_parser(description, deletes="the machine that this command created; the workdir stays")
    parser.add_argument("--type", required=True, help=type_help)
    parser.add_argument("--zone", required=True)
    parser.add_argument("--project", help="default: gcloud's")
    parser.add_argument("--spot", action="store_true", help="a cheaper machine, which Google may take away")
    parser.add_argument(
        "--max-hours", type=within(0.0001, 2400, float), default=24, help="then save and delete (default: 24)"
    )
    parser.add_argument("--restarts", type=within(0, 1000), default=10, help="lost machines to replace (default: 10)")
    parser.add_argument("--pause", type=within(0, 3600, float), default=60, help="seconds between tries (default: 60)")
    parser.add_argument("--create-flag", action="append", default=[], help="one more flag for gcloud's `create`")
    return parser


def launch(parser: argparse.ArgumentParser, machine_class: type[Machine]) -> None:
    options, flags = parse(parser)
    training = Training(flags)
    machine = machine_class(training.name, options)
    # By default a listing that fails comes back empty, and the machine would seem to be gone.
    os.environ["CLOUDSDK_COMPUTE_ALLOW_PARTIAL_ERROR"] = "false"
    if options.delete:
        _delete(machine)
    else:
        _check(training)
        _launch(machine, training)


def _check(training: Training) -> None:
    """Raises on what would fail only once the machine is paid for."""
    for path in training.workdir, *training.data:
        if not in_bucket(path):
            raise InputError(f"{path}: --workdir and --data must be gs:// paths, as the machine's disk is temporary")
    file = training.spec.rpartition(".py")[0]
    if file and not (file.startswith("configs/") and (_CHECKOUT / f"{file}.py").is_file() and ".." not in file):
        raise InputError(f"{training.spec}: the machine gets only the config files in the checkout's configs/")
    settings = flatten(training.checked_config())
    for key in _MODEL_SETTINGS:
        if (name := settings.get(key)) and Path(name).expanduser().is_dir():
            raise InputError(f"{key}: {name} is a folder on this computer, which the machine does not get")


def _delete(machine: Machine) -> None:
    plan = f"This deletes the {machine.kind} {machine.name} at once. The workdir keeps its last checkpoint."
    if not approved(machine.options, plan, [machine.listing(), machine.delete()]):
        return
    found = machine.find()
    if not found:
        say(f"There is no {machine.name} in {machine.options.zone}.")
    elif not found.owner:
        raise LaunchError(f"{machine.name} was not created by this script, so it is left alone")
    else:
        machine.owner = found.owner
        machine.remove()


def _launch(machine: Machine, training: Training) -> None:
    options = machine.options
    plan = (
        f"This creates the {'spot ' * options.spot}{machine.kind} {machine.name} ({options.type}) in {options.zone},"
        " which is billed until it is deleted.\n"
        f"It is deleted when the run ends or fails, on Ctrl-C, or after {options.max_hours:g} hours."
        f" If Google takes it away, it is replaced up to {options.restarts} times.\n"
        f"If this script is killed or goes offline, {machine.backstop}. The same command with --delete removes it.\n"
        f"Results go to {training.workdir}, and stay."
    )
    bucket = "/".join(training.workdir.split("/")[:3])
    check_bucket = machine.gcloud("storage", "buckets", "describe", bucket)
    with tempfile.TemporaryDirectory() as folder:
        upload, train = machine.upload(Path(folder)), machine.train(training.flags)
        commands = [check_bucket, machine.listing(), machine.create(), upload, train, machine.delete()]
        if not approved(options, plan, commands):
            return
        output(check_bucket)
        if machine.find():
            raise LaunchError(
                f"{machine.name} exists, and may be training. If it is left over, remove it with --delete"
            )
        _pack(Path(folder) / ARCHIVE)
        signal.setitimer(signal.ITIMER_REAL, options.max_hours * 3600)
        finished = False
        try:
            _train(machine, upload, train)
            finished = True
        finally:
            ignore_signals()
            _clean_up(machine, save=not finished)
    say(f"Finished. The results are in {training.workdir}.")


def _pack(path: Path) -> None:
    with tarfile.open(path, "w", dereference=True) as archive:
        for name in _SHIPPED:
            archive.add(_CHECKOUT / name, f"dst-jax/{name}", filter=lambda f: None if "__pycache__" in f.name else f)


def _train(machine: Machine, upload: list[str], train: list[str]) -> None:
    # A machine that is half created cannot be deleted, so creation is never interrupted.
    if run(machine.create(), interruptible=False):
        raise LaunchError(f"could not create {machine.name}; gcloud's reason is above")
    restarts = 0
    while not _follow(machine, upload, train):
        if (restarts := restarts + 1) > machine.options.restarts:
            raise LaunchError("the machine was lost, and --restarts is used up. The same command resumes the run")
        say(f"The machine was lost. Restart {restarts} of {machine.options.restarts}.")
        # The request worked before, so a failure now is a lack of capacity. --max-hours ends the wait.
        while not _replace(machine):
            time.sleep(machine.options.pause)


def _replace(machine: Machine) -> bool:
    try:
        machine.remove()
    except LaunchError as error:
        say(str(error))
        return False
    return run(machine.create(), interruptible=False) == 0


def _follow(machine: Machine, upload: list[str], train: list[str]) -> bool:
    """Trains on this machine. True when the run has finished, and False if it needs another."""
    uploaded, failures = False, 0
    while failures < _TRIES:
        started = time.monotonic()
        uploaded = uploaded or run(upload) == 0
        status = run(train) if uploaded else None
        if status in (0, _STOPPED):
            return status == 0
        failures = 0 if time.monotonic() - started > _GOOD_CONNECTION_SECONDS else failures + 1
        # When one host of a slice is taken away the others crash, so a failure counts only if the machine is well.
        if _is_lost(machine):
            return False
        if status == _FAILED:
            raise LaunchError("the run failed, and is not tried again; its message is above")
    raise LaunchError(f"{machine.name} is running, but could not be reached in {_TRIES} tries")


def _is_lost(machine: Machine) -> bool:
    while True:
        time.sleep(machine.options.pause)  # Google takes a while to report a loss.
        try:
            found = machine.find()
        except LaunchError as error:  # We are offline, and the run goes on without us.
            say(str(error))
            continue
        if found and found.owner != machine.owner:
            raise LaunchError(f"another launch has taken the name {machine.name}")
        return not (found and found.running)


def _clean_up(machine: Machine, save: bool) -> None:
    with suppress(LaunchError):
        if save and (found := machine.find()) and found.running and found.owner == machine.owner:
            say("Letting the run save, if it is still going.")
            output(machine.stop())
    for _ in range(_TRIES):
        try:
            return machine.remove()
        except LaunchError as error:
            say(str(error))
            time.sleep(machine.options.pause)
    raise LaunchError(f"{machine.name} MAY STILL BE BILLED. Delete it with: {shlex.join(machine.delete())}")
