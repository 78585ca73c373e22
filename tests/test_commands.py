"""`train`, `evaluate` and `predict`, as a user runs them."""

import json
import shutil
from pathlib import Path

import pytest
from training_runs import (
    TINY,
    contents,
    hasty_compilation,  # noqa: F401
    refusal,
    run,
    tiny_corpus,
    write_lines,
)

from dst_jax import Tracker
from dst_jax.evaluation import Protocol

STEPS = 400


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for split in "train", "dev", "test":
        write_lines(folder / f"{split}.jsonl", tiny_corpus())
    return folder


@pytest.fixture(scope="module")
def flags(data):
    return ["--config=htsi_scratch", f"--data={data}", *TINY, f"--config.max_steps={STEPS}"]


@pytest.fixture(scope="module")
def trained(flags, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("run")
    return workdir, run(*flags, f"--workdir={workdir}", "--json")


def test_a_tiny_model_memorises_a_tiny_corpus(trained):
    workdir, result = trained
    metrics = json.loads((workdir / "metrics.json").read_text())
    assert json.loads(result.stdout) == metrics
    assert metrics["dev"]["joint_goal_accuracy"] == metrics["test"]["joint_goal_accuracy"] == 1
    assert (workdir / "checkpoints" / str(STEPS)).is_dir()
    assert b"train/loss" in next(workdir.rglob("events.out.tfevents.*")).read_bytes()
    assert "1 device" in result.stderr
    assert "turns/s" in result.stderr


@pytest.mark.slow
def test_the_papers_recipe_trains_on_several_devices_with_a_held_out_dev(data, tmp_path):
    arguments = "--config=configs/paper/htsi.py", f"--data={data / 'train.jsonl'}", *TINY, "--config.max_epochs=8"
    log = run("train", *arguments, f"--workdir={tmp_path}", JAX_NUM_CPU_DEVICES="2").stderr
    assert "2 devices" in log
    assert "holding out 1 of 12" in log
    losses = [float(line.split()[-1]) for line in log.splitlines() if "dev: loss" in line]
    assert len(losses) == 8
    assert losses[-1] < losses[0]
    assert set(json.loads((tmp_path / "metrics.json").read_text())) == {"dev"}


def test_evaluate_and_predict_agree_with_the_library(trained, data, tmp_path):
    model = trained[0] / "model"
    scores = json.loads(run("evaluate", f"--model={model}", f"--data={data}", "--json").stdout)
    assert scores == Tracker.load(model, warm=False).evaluate(tiny_corpus(), Protocol(data.name, "test"))

    unlabelled = [d | {"turns": [turn | {"state": None} for turn in d["turns"]]} for d in tiny_corpus()]
    arguments = "predict", f"--model={model}", f"--data={write_lines(tmp_path / 'in.jsonl', unlabelled)}"
    printed = run(*arguments, PYTHONIOENCODING="ascii").stdout
    assert list(map(json.loads, printed.splitlines())) == list(tiny_corpus())
    assert run(*arguments, f"--output={tmp_path / 'out.jsonl'}").stdout == ""
    assert (tmp_path / "out.jsonl").read_text(encoding="utf-8") == printed


def test_a_different_run_is_never_overwritten(trained, flags, tmp_path, capsys):
    workdir = trained[0]
    before = contents(workdir)
    assert "its seed is 0, not 1" in refusal(capsys, *flags, f"--workdir={workdir}", "--config.seed=1")
    more = write_lines(tmp_path / "more.jsonl", tiny_corpus())
    assert "other dialogues" in refusal(capsys, *flags, f"--workdir={workdir}", f"--data={more}")
    assert contents(workdir) == before
    tidied = shutil.copytree(workdir, tmp_path / "tidied", ignore=shutil.ignore_patterns("checkpoints"))
    assert "finished" in refusal(capsys, *flags, f"--workdir={tidied}")
    (tmp_path / "model").mkdir()
    assert "holds a different run" in refusal(capsys, *flags, f"--workdir={tmp_path}")


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--config.max_minuts=1", "unknown config key 'max_minuts'. Did you mean 'max_minutes'?"),
        ("--config.max_steps=many", "--config.max_steps: expected a whole number, not 'many'"),
        ("--config.batch_size=none", "expected a whole number"),
        ("--config.max_minutes=0", "max_minutes is 0.0; it must be above 0"),
        ("--config.loss.dropout=1", "must be below 1"),
        ("--config.model.heads=5", "multiple of model.heads"),
        ("--config.optimizer.name=sgd", "unknown optimizer.name 'sgd'"),
        ("--config=htsi:woz", "Did you mean 'woz2'?"),
        ("--config=missing.py", "The shipped configs are: correctable, correctable_small, htsi"),
        ("--config.export_dtype=int4", "export_dtype: unknown dtype 'int4'"),
        ("--config.accumulation=0", "accumulation is 0; it must be above 0"),
        ("--config.mesh.fsdp=2", "needs 2 devices, and this run has 1. mesh.fsdp × mesh.tensor must be one of 1"),
        ("--config.mesh.data=4", "Set mesh.data to 1 or none"),
        ("--processes=2", "--coordinator, --processes and --process-id go together"),
        ("--epochs=3", "unknown argument '--epochs=3'"),
    ],
)
def test_bad_settings_are_named(flags, tmp_path, capsys, flag, message):
    assert message in refusal(capsys, *flags, f"--workdir={tmp_path / 'run'}", flag)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("turns", "message"),
    [
        ('[{"user": "Hi", "state": {"a": "b"}', "line 2"),
        ('[{"user": "Hi"}]', "turn 1"),
        (json.dumps([{"user": "word " * 2000, "state": {}}]), "dialogue bad, turn 1: 2,003 words"),
    ],
)
def test_bad_training_data_is_located(tmp_path, capsys, turns, message):
    path = write_lines(tmp_path / "mine.jsonl", [next(tiny_corpus())])
    path.write_text(path.read_text() + f'{{"id": "bad", "turns": {turns}}}\n')
    error = refusal(capsys, "--config=htsi", f"--data={path}", f"--workdir={tmp_path / 'run'}")
    assert f"{path}: " in error
    assert message in error
    assert not (tmp_path / "run").exists()


def test_a_misspelt_key_in_a_config_file_is_named(tmp_path, capsys):
    path = tmp_path / "mine.py"
    path.write_text(
        (Path(__file__).parents[1] / "configs/htsi_scratch.py").read_text().replace("config.seed", "config.sead")
    )
    assert f"{path}: unknown config key 'sead'. Did you mean 'seed'?" in refusal(capsys, f"--config={path}")


def test_predict_spares_its_input_and_a_wrong_folder_gets_a_hint(trained, data, capsys):
    path = data / "test.jsonl"
    for source in path, data:
        assert "would overwrite" in refusal(capsys, "predict", f"--data={source}", f"--output={path}")
    assert f"Did you mean {trained[0] / 'model'}" in refusal(
        capsys, "evaluate", f"--data={data}", f"--model={trained[0]}"
    )
