"""A config in; a trained, scored and exported model out."""

import functools
import itertools
import json
import logging
import os
import random
from collections.abc import Mapping, Sequence
from pathlib import Path

import jax
from ml_collections import ConfigDict

from dst_jax import corpora
from dst_jax.config import check_config
from dst_jax.corpora import synthetic
from dst_jax.dialogue import Dialogue, Schema
from dst_jax.errors import InputError, located
from dst_jax.files import replace_file
from dst_jax.models import architecture_module
from dst_jax.models.contract import Lesson, Params
from dst_jax.tracker import Tracker
from dst_jax.training.loop import Judge, train
from dst_jax.workdir import claim_workdir

logger = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]
Splits = dict[str, list[Dialogue]]

_HELD_OUT_SHARE = 0.1
_MAX_HELD_OUT = 1000


def run_experiment(
    config: ConfigDict, workdir: PathLike, data: PathLike | Sequence[PathLike] = ()
) -> dict[str, dict[str, float | int]]:
    """Trains, or resumes, and returns the best model's scores on dev and, if the data has it, on test."""
    check_config(config)
    workdir = Path(workdir)
    splits = _load_splits(config.corpus, [data] if isinstance(data, str | os.PathLike) else data)
    logger.info("Dialogues: %s", ", ".join(f"{len(dialogues):,} {name}" for name, dialogues in splits.items()))
    # Checks may use only the start of dev, which must therefore be a fair sample.
    dev = random.Random(0).sample(splits["dev"], len(splits["dev"]))
    devices = jax.device_count()
    lesson = architecture_module(config.architecture, "lesson").prepare(config, splits["train"], dev, devices)
    claim_workdir(workdir, config, splits)

    size = sum(param.size for param in lesson.model.param_shapes.values())
    logger.info("Training %s parameters on %d device%s (%s)", f"{size:,}", devices, "s" * (devices > 1), jax.default_backend())
    progress = train(config, lesson, _judge(config, lesson, dev, workdir / "model"), workdir, unit="turns")
    speed = progress.examples / (progress.seconds - progress.check_seconds)
    logger.info("Trained for %d steps in %.0f s, at %.0f turns/s", progress.step, progress.seconds, speed)

    tracker = Tracker.load(workdir / "model", warm=False)
    metrics = {name: tracker.evaluate(splits[name][: config.eval_dialogues]) for name in ("dev", "test") if name in splits}
    replace_file(workdir / "metrics.json", json.dumps(metrics, indent=2).encode())
    logger.info("The model is in %s", workdir / "model")
    return metrics


def _load_splits(corpus: str | None, paths: Sequence[PathLike]) -> Splits:
    if not paths and corpus:
        return corpora.load_corpus(corpus)
    if not paths:
        logger.info("No data given: training on the small built-in corpus, which is synthetic")
        return synthetic.generate()
    splits: Splits = {}
    for path in paths:
        for name, dialogues in corpora.read_splits(Path(path)).items():
            with located(path):
                if name != "test" or any(turn.state is not None for d in dialogues for turn in d.turns):
                    corpora.require_labels(dialogues)
                    splits.setdefault("train" if name == corpora.UNSPLIT else name, []).extend(dialogues)
                else:
                    logger.info("%s: the test split has no labels, so it will not be scored", path)
    with located(", ".join(map(str, paths))):
        if "train" not in splits:
            raise InputError(f"no train split; found {', '.join(splits) or 'no labelled dialogues'}")
        if "dev" not in splits:
            splits |= _hold_out_dev(splits["train"])
        if not Schema.infer(splits["train"]).slots:
            raise InputError("no state in the training dialogues sets a slot, so there is nothing to learn")
    return splits


def _hold_out_dev(dialogues: Sequence[Dialogue]) -> Splits:
    if len(dialogues) < 2:
        raise InputError("training needs at least two dialogues, since one is held out as dev")
    count = min(max(1, round(_HELD_OUT_SHARE * len(dialogues))), _MAX_HELD_OUT)
    held = set(random.Random(0).sample(range(len(dialogues)), count))
    logger.info("The data has no dev split: holding out %d of %d dialogues", count, len(dialogues))
    return {
        "train": [dialogue for index, dialogue in enumerate(dialogues) if index not in held],
        "dev": [dialogues[index] for index in sorted(held)],
    }


def _judge(config: ConfigDict, lesson: Lesson, dev: Sequence[Dialogue], folder: Path) -> Judge:
    dev_loss, dev_batches = jax.jit(lesson.dev_loss), functools.cache(lesson.dev_batches)
    turns_so_far = list(itertools.accumulate(len(dialogue.turns) for dialogue in dev))

    def check(params: Params, max_turns: int | None) -> tuple[float, Mapping[str, float]]:
        count = max(1, sum(max_turns is None or turns <= max_turns for turns in turns_so_far))
        if config.dev.metric == "loss":
            results = [dev_loss(params, batch, jax.random.key(0)) for batch in dev_batches(count)]
            loss = sum(float(loss) for loss, _ in results) / sum(int(turns) for _, turns in results)
            return -loss, {"loss": loss}
        scores = Tracker(lesson.model, jax.device_put(jax.device_get(params))).evaluate(dev[:count])
        return scores["joint_goal_accuracy"], {name: scores[name] for name in ("joint_goal_accuracy", "slot_f1")}

    return Judge(check, lambda params: Tracker(lesson.model, params).save(folder, dtype=config.export_dtype))
