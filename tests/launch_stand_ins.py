"""Stand-ins for the programs that the launch scripts call.

They keep their state in the folder $WORLD, and refuse any flag that was not checked against the real program. Remote
commands and batch scripts really run, through a shell. Imports are few, as each call starts a Python.
"""

# ruff: noqa: PTH102, PTH103, PTH105, PTH123, PTH211

import json
import os
import signal
import sys
import time

# From Google Cloud CLI 588's command tree. A tuple holds all the values that the flag takes.
_ZONAL = {"--zone": str, "--project": str, "--quiet": None}
_SSH = {"--command": str, "--ssh-flag": str}
_GCLOUD = {
    "storage buckets describe": {"--project": str, "--quiet": None},
    "compute tpus tpu-vm create": {
        **_ZONAL,
        **dict.fromkeys(("--accelerator-type", "--version", "--labels", "--network"), str),
        "--spot": None,
    },
    "compute tpus tpu-vm list": {**_ZONAL, "--format": ("json",)},
    "compute tpus tpu-vm scp": {**_ZONAL, "--worker": str},
    "compute tpus tpu-vm ssh": {**_ZONAL, **_SSH, "--worker": str},
    "compute tpus tpu-vm delete": _ZONAL,
    "compute instances create": {
        **_ZONAL,
        **dict.fromkeys(("--machine-type", "--image-project", "--image-family", "--boot-disk-size"), str),
        **dict.fromkeys(("--scopes", "--max-run-duration", "--labels", "--network"), str),
        "--maintenance-policy": ("MIGRATE", "TERMINATE"),
        "--provisioning-model": ("FLEX_START", "RESERVATION_BOUND", "SPOT", "STANDARD"),
        "--instance-termination-action": ("DELETE", "STOP"),
    },
    "compute instances list": {"--zones": str, "--project": str, "--quiet": None, "--format": ("json",)},
    "compute scp": _ZONAL,
    "compute ssh": {**_ZONAL, **_SSH},
    "compute instances delete": _ZONAL,
}
# From the manual pages of Slurm 22.05.
_SLURM = {
    "sbatch": {
        **dict.fromkeys(("--nodes", "--ntasks-per-node", "--gres", "--cpus-per-task", "--time", "--signal"), str),
        **dict.fromkeys(("--output", "--job-name", "--partition", "--mem"), str),
        "--open-mode": ("append", "truncate"),
        "--requeue": None,
    },
    "srun": {"--kill-on-bad-exit": ("0", "1"), "--cpus-per-task": str},
    "squeue": {"--me": None, "--name": str, "--noheader": None, "--format": ("%i",)},
    "scancel": {"--me": None, "--name": str},
}
PROGRAMS = ("gcloud", *_SLURM, "scontrol", "curl", "uv", "dst-jax", "python")


def calls(program: str) -> list[dict]:
    with open(_path("calls")) as file:
        return [call for call in map(json.loads, file) if call["program"] == program]


def load(name: str, default):
    try:
        with open(_path(name)) as file:
            return json.load(file)
    except FileNotFoundError:
        return default


def save(name: str, value) -> None:
    with open(partial := _path(f"{name}.{os.getpid()}"), "w") as file:
        json.dump(value, file)
    os.replace(partial, _path(name))


def _path(name: str) -> str:
    return f"{os.environ['WORLD']}/{name}"


def _record(program: str, arguments: list[str]) -> None:
    with open(_path("calls"), "a") as file:
        file.write(json.dumps({"program": program, "arguments": arguments, "host": os.environ.get("HOST")}) + "\n")


def _flags(arguments: list[str], known: dict) -> dict[str, str]:
    flags = {}
    for argument in arguments:
        name, equals, value = argument.partition("=")
        takes = known.get(name, ())
        if not (not equals if takes is None else value if takes is str else value in takes):
            _record("refused", [argument])
            sys.exit(f"unrecognized argument: {argument}")
        flags[name] = value
    return flags


def _next(event: str, default):
    """What the test has planned for this occurrence of `event`."""
    plan = load(f"plan-{event}", [])
    save(f"plan-{event}", plan[1:])
    return plan[0] if plan else default


def _gcloud(arguments: list[str]) -> int:
    import shutil
    import subprocess

    words = [argument for argument in arguments if not argument.startswith("--")]
    command = next(command for command in _GCLOUD if words[: len(command.split())] == command.split())
    flags = _flags([argument for argument in arguments if argument.startswith("--")], _GCLOUD[command])
    verb, operands, tpu = command.split()[-1], words[len(command.split()) :], "tpus" in command
    machines, fault = load("machines", {}), _next(verb, None)
    _record(verb, arguments)
    if fault == "fail":
        if verb == "list" and not tpu and os.environ.get("CLOUDSDK_COMPUTE_ALLOW_PARTIAL_ERROR") != "false":
            print("[]")
            return 0
        sys.exit(f"ERROR: {verb} failed")
    if verb == "describe":
        return 0
    if verb == "list":
        prefix, state = ("projects/p/locations/z/nodes/", "state") if tpu else ("", "status")
        records = [{"name": prefix + name, state: it["state"], **it["rest"]} for name, it in machines.items()]
        print(json.dumps(records))
        return 0

    name = operands[-1].removesuffix(":")
    if (name in machines) == (verb == "create"):
        sys.exit(f"ERROR: cannot {verb} {name}")
    if verb == "create":
        homes = [_path(f"hosts/{len(calls('create'))}/{i}") for i in range(load("host-count", 1))]
        for home in homes:
            os.makedirs(home)
        labels = dict([flags["--labels"].split("=")]) if fault != "race" else {"dst-jax-launch": "another"}
        machines[name] = {"state": "READY" if tpu else "RUNNING", "homes": homes, "rest": {"labels": labels}}
        save("machines", machines)
        return int(fault in ("race", "half"))
    if verb == "delete":
        save("machines", {other: machine for other, machine in machines.items() if other != name})
        return 0

    homes = machines[name]["homes"][: None if flags.get("--worker") == "all" else 1]
    if verb == "scp":
        for home in homes:
            shutil.copy(operands[0], home)
        return 0
    shells = [
        subprocess.Popen(["sh", "-c", flags["--command"]], cwd=home, env=os.environ | {"HOST": str(i)})
        for i, home in enumerate(homes)
    ]
    if fault == "drop":
        while not calls("dst-jax"):
            time.sleep(0.01)
        signal.signal(signal.SIGHUP, signal.SIG_DFL)  # Under nohup it is ignored.
        os.killpg(0, signal.SIGHUP)
    save("connections", load("connections", 0) + 1)
    return next(filter(None, [shell.wait() for shell in shells]), 0)


def _slurm(program: str, arguments: list[str]) -> int:
    import subprocess

    end = next((i for i, argument in enumerate(arguments) if not argument.startswith("--")), len(arguments))
    flags, command, jobs = _flags(arguments[:end], _SLURM[program]), arguments[end:], load("jobs", [])
    if program == "squeue":
        print(*["7"] * jobs.count(flags["--name"]))
    elif program == "scancel":
        save("jobs", [job for job in jobs if job != flags["--name"]])
    elif program == "srun":
        tasks = range(int(os.environ["SLURM_NTASKS"]))
        return max(subprocess.call(command, env=os.environ | {"HOST": str(task)}) for task in tasks)
    elif load("cluster-is-busy", False):
        save("jobs", [*jobs, flags["--job-name"]])
    else:
        print("Submitted batch job 7")
        while True:
            restarts = len(calls("scontrol"))
            variables = {
                "SLURM_JOB_ID": "7",
                "SLURM_NTASKS": str(int(flags["--nodes"]) * int(flags["--ntasks-per-node"])),
                "SLURM_CPUS_PER_TASK": flags["--cpus-per-task"],
                **({"SLURM_RESTART_COUNT": str(restarts)} if restarts else {}),
            }
            save("job-status", subprocess.call(command, env=os.environ | variables))
            if len(calls("scontrol")) == restarts:
                break
    return 0


def _train(arguments: list[str]) -> int:
    def save_and_exit(*_: object) -> None:
        time.sleep(0.1)
        _record("saved", list(load("machines", {})))
        sys.exit(143)

    signal.signal(signal.SIGTERM, save_and_exit)
    _record("dst-jax", arguments)
    outcome = _next(f"train-{os.environ.get('HOST', 0)}", 0)
    if outcome in ("until-reconnected", "until-stopped"):
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline and not (outcome == "until-reconnected" and load("connections", 0)):
            time.sleep(0.01)
        return 0
    if outcome in ("preempted", "vanished"):
        machines = {name: it | {"state": "PREEMPTED"} for name, it in load("machines", {}).items()}
        save("machines", machines if outcome == "preempted" else {})
        return 1  # As a host does whose neighbours have gone.
    flags = dict(argument.partition("=")[::2] for argument in arguments)
    print(f"the trainer exits with {outcome}")
    if flags["--workdir"].startswith(_path("")):
        workdir, seed = flags["--workdir"].removeprefix(_path("")), int(flags["--config.seed"])
        os.makedirs(_path(workdir), exist_ok=True)
        save(f"{workdir}/run.json", {"config": {"seed": seed, "max_steps": None}})
        scores = {"joint_goal_accuracy": 0.5 + seed / 50, "final_joint_goal_accuracy": 0.4}
        if outcome == 0:
            save(f"{workdir}/metrics.json", {"dev": dict.fromkeys(scores, 0.9), "test": scores})
    return outcome


def main(program: str, arguments: list[str]) -> int:
    if program == "python" and arguments[:2] == ["-m", "dst_jax.main"]:
        return _train(arguments[2:])
    if program == "dst-jax":
        return _train(arguments)
    _record(program, arguments)
    if program == "gcloud":
        return _gcloud(arguments)
    if program in _SLURM:
        return _slurm(program, arguments)
    if program == "curl":  # Gives uv's installer.
        print('mkdir "$UV_UNMANAGED_INSTALL" && cp "$WORLD/bin/uv" "$UV_UNMANAGED_INSTALL"')
    elif program == "uv" and arguments[0] == "venv":
        os.mkdir(arguments[-1])
    elif program == "uv":
        os.symlink(_path("bin"), ".venv/bin")
        return _next("install", 0)
    return int(program == "python" or (program == "scontrol" and arguments != ["requeue", "7"]))
