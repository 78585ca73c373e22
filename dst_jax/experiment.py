"""A config in; a trained, scored and exported model out."""

import functools
import itertools
import json
import logging
import os
import random
from collections.abc import Mapping, Sequence
from typing import Any

import jax
from ml_collections import ConfigDict

from dst_jax import buckets, evaluation
from dst_jax.calibration import Calibration
from dst_jax.config import check_config
from dst_jax.dialogue import Dialogue
from dst_jax.errors import located
from dst_jax.evaluation import Protocol, Scores
from dst_jax.files import Location, replace_file
from dst_jax.model_folder import check_dtype, holds_model, load_model
from dst_jax.models import architecture_module
from dst_jax.models.contract import Belief, Lesson, Model
from dst_jax.nn.parameters import Params
from dst_jax.tracker import SHIPPED_MODEL, Tracker, open_model, raw_beliefs
from dst_jax.training import hosts
from dst_jax.training.loop import Judge, train
from dst_jax.training.mesh import Layout
from dst_jax.training.step import row_keys
from dst_jax.training_data import PathLike, Splits, load_splits
from dst_jax.workdir import Workdir, claim_workdir

logger = logging.getLogger(__name__)


def run_experiment(
    config: ConfigDict, workdir: PathLike, data: PathLike | Sequence[PathLike] = ()
) -> dict[str, Scores]:
    """Trains, or resumes, and returns the best model's scores on dev and, if the data has it, on test.

    Under `jax.distributed`, every process makes the same call.
    """
    paths = [data] if isinstance(data, str | os.PathLike) else data
    with hosts.together():
        check_config(config)
        with located("export_dtype"):
            check_dtype(config.export_dtype)
        location, layout = buckets.locate(workdir), Layout(config, jax.devices())
        architecture = architecture_module(config.architecture, "lesson")
        splits = load_splits(config.corpus, paths, architecture.check_limits)
        logger.info("Dialogues: %s", ", ".join(f"{len(dialogues):,} {name}" for name, dialogues in splits.items()))
        # Checks may use only the start of dev, which must therefore be a fair sample.
        dev = random.Random(0).sample(splits["dev"], len(splits["dev"]))
        lesson = architecture.prepare(config, splits["train"], dev, layout.share, **_saved_start(config))
        for dialogue in dev + splits.get("test", [])[: config.eval_dialogues]:
            lesson.check(dialogue)
        layout.check_fit(lesson)

    with buckets.reporting_failures(location), claim_workdir(location, config, splits) as claimed:
        size = sum(param.size for param in lesson.model.param_shapes.values())
        logger.info("Training %s parameters on %s", f"{size:,}", layout)
        progress = train(config, lesson, _judge(config, lesson, dev, claimed.model), layout, claimed, unit="turns")
        speed = progress.examples / (progress.seconds - progress.check_seconds)
        logger.info("Trained for %d steps in %.0f s, at %.0f turns/s", progress.step, progress.seconds, speed)
        corpus = "+".join(map(evaluation.corpus_name, paths)) or config.corpus or "synthetic"
        scored = {name: dialogues[: config.eval_dialogues] for name, dialogues in splits.items() if name != "train"}
        return _finish_export(claimed, config.export_dtype, corpus, scored)


def _judge(config: ConfigDict, lesson: Lesson, dev: Sequence[Dialogue], folder: Location) -> Judge:
    dev_loss, dev_batches = jax.jit(lesson.dev_loss), functools.cache(lesson.dev_batches)
    turns_so_far = list(itertools.accumulate(len(dialogue.turns) for dialogue in dev))

    def losses(params: Params, batches: Any) -> list[tuple[float, int]]:
        results = [dev_loss(params, batch, row_keys(jax.random.key(0), batch)) for batch in batches]
        return [(float(loss), int(turns)) for loss, turns in results]

    def check(params: Params, max_turns: int | None) -> tuple[float, Mapping[str, float]]:
        count = max(1, sum(max_turns is None or turns <= max_turns for turns in turns_so_far))
        if config.dev.metric == "loss":
            loss, turns = map(sum, zip(*hosts.spread(losses, params, dev_batches(count)), strict=True))
            return -loss / turns, {"loss": loss / turns}
        beliefs = _track(lesson.model, params, dev[:count])
        scores = _score(lesson.model, dev[:count], beliefs, evaluation.DEFAULT_PROTOCOL)
        return scores["joint_goal_accuracy"], {name: scores[name] for name in ("joint_goal_accuracy", "slot_f1")}

    def export(params: Params) -> None:
        Tracker(lesson.model, params).save(folder, dtype=config.export_dtype)

    return Judge(check, export, lambda: holds_model(folder))


def _saved_start(config: ConfigDict) -> dict[str, tuple[Model, Params]]:
    """The argument that `start_from` adds to `prepare`, in the architectures that have that key."""
    if not (name := config.get("start_from")):
        return {}
    logger.info("Starting from %s", "the shipped tracker" if name == "shipped" else name)
    with located("start_from"):
        return {"saved": open_model(SHIPPED_MODEL if name == "shipped" else name)[:2]}


def _finish_export(workdir: Workdir, dtype: str, corpus: str, splits: Splits) -> dict[str, Scores]:
    """Scores the model as it was saved, and calibrates it on dev."""
    with hosts.together(), buckets.local_copy(workdir.model) as folder:
        model, params, _ = load_model(folder)
    beliefs = {name: _track(model, params, dialogues) for name, dialogues in splits.items()}
    metrics = {name: _score(model, splits[name], beliefs[name], Protocol(corpus, name)) for name in splits}
    workdir.check_owner()
    with hosts.together():
        if hosts.is_first():
            Tracker(model, params, Calibration.fit(splits["dev"], beliefs["dev"])).save(workdir.model, dtype=dtype)
            replace_file(workdir.metrics, json.dumps(metrics, indent=2).encode())
    logger.info("The model is in %s", workdir.model)
    return metrics


def _track(model: Model, params: Params, dialogues: Sequence[Dialogue]) -> list[list[Belief]]:
    return hosts.spread(lambda placed, own: list(raw_beliefs(model, placed, own)), params, dialogues)


def _score(model: Model, gold: Sequence[Dialogue], beliefs: list[list[Belief]], protocol: Protocol) -> Scores:
    states = [[state for state, _ in turns] for turns in beliefs]
    return evaluation.score(gold, states, model.schema.slots, protocol)
