"""Correctable-DST against `transformers` and CTranslate2."""

import dataclasses
import itertools
import random
from functools import partial

import jax
import numpy as np

from benchmarks import bart_baselines
from benchmarks.bart_baselines import CTranslate2, Transformers, Work
from benchmarks.measure import converse, isolated, side_by_side, spread, training_speeds
from dst_jax import Tracker, corpora
from dst_jax.config import load_config
from dst_jax.model_folder import load_model
from dst_jax.models.correctable.batches import true_states
from dst_jax.models.correctable.model import Correctable
from dst_jax.models.correctable.settings import Settings

ROUNDS, DIALOGUES_A_ROUND = 3, 3
TRAINING_STEPS = 3
# The paper's three markers, and a usual number of slots after them.
_PROMPT_TOKENS = 6


def with_settings(model, settings, slot_vector_width=None):
    return Correctable(settings, model.shape, model.codec.lexicon, slot_vector_width, model.schema)


def as_in_the_paper(model, params):
    """The paper's config round the trained BART. Its detector is untrained, so the draft is the previous state."""
    paper = with_settings(model, Settings(**load_config("paper/correctable").model), model.shape.width)
    paper.stepper._guesser.state = lambda _turns, previous, _sets: paper.codec.state(previous)
    given = {name: array for name, array in params.items() if name.startswith(("bart/", "added/"))}
    given["detector/heads/bias"] = jax.numpy.full(2, -1.0)  # The prompt then lists the filled slots: a usual length.
    blank = {name: jax.numpy.zeros(like.shape) for name, like in paper.param_shapes.items() if name not in given}
    return paper, given | blank


def work_of(model, dialogue, states):
    turns, codec = model.framer.turns(dialogue), model.codec
    for count, (previous, state) in enumerate(itertools.pairwise([{}, *states]), 1):
        framed = model.framer.frame(model.framer.recent(turns, count), codec.state(previous))
        tokens = [token % model.shape.vocabulary + 4 * (token >= codec.first_slot) for token in framed]
        second = [tokens + tokens[:_PROMPT_TOKENS]] if model.settings.prompt_to == "encoder" else []
        yield Work([tokens, *second], len(codec.state(state)) + 1)


def turns(flags):
    ours, params, _ = load_model(flags.correctable)
    dialogues = corpora.read_split(flags.data, "dev")[: ROUNDS * DIALOGUES_A_ROUND]
    rounds = [dialogues[start::ROUNDS] for start in range(ROUNDS)]
    models = {
        "the paper's config": as_in_the_paper(ours, params),
        "our config": (ours, params),
        "our config, no drafts": (with_settings(ours, dataclasses.replace(ours.settings, draft_tokens=0)), params),
    }
    contenders, states = {}, {}
    for name, (model, weights) in models.items():
        outcomes = [model.outcomes(weights, [dialogue])[0] for dialogue in dialogues]  # Also compiles.
        states[name] = {d.id: [o.belief.state for o in found] for d, found in zip(dialogues, outcomes, strict=True)}
        tokens, passes = np.mean([(o.tokens, o.passes) for found in outcomes for o in found], axis=0)
        print(f"{name}: {tokens:.1f} tokens a turn in {passes:.2f} passes; {1 - passes / tokens:.0%} came from drafts")
        contenders[name] = partial(converse, Tracker(model, weights))
    if states["our config"] != states["our config, no drafts"]:
        raise SystemExit("a draft changed a state")

    def run(baseline, works, dialogues):
        for dialogue in dialogues:
            for work in works[dialogue.id]:
                baseline(work)

    baselines = {f"CTranslate2 {kind}": CTranslate2(flags.scratch, kind) for kind in ("float32", "int8")}
    baselines["transformers"] = Transformers()
    for name in list(models)[:2]:
        works = {d.id: list(work_of(models[name][0], d, states[name][d.id])) for d in dialogues}
        print(f"{name}: {np.mean([len(w.passes[0]) for each in works.values() for w in each]):.0f} tokens encoded")
        contenders |= {f"{by}, the work of {name}": partial(run, each, works) for by, each in baselines.items()}
    counts = np.array([sum(len(dialogue.turns) for dialogue in each) for each in rounds])
    times = side_by_side(contenders, rounds)
    for name, spent in times.items():
        ratios = "; ".join(f"{spread(spent / times[ours])} × {ours}" for ours in list(models)[:2])
        print(f"Turn, {name}: {1e3 * spent.sum() / counts.sum():.0f} ms over {counts.sum()} turns; {ratios}")


def training(flags):
    trained = load_model(flags.correctable).model
    dialogues = random.Random(0).sample(corpora.read_split(flags.data, "train"), 200)
    for name in "correctable", "paper/correctable":
        config = load_config(name)
        model = with_settings(trained, Settings(**config.model))
        works = [work for d in dialogues for work in work_of(model, d, true_states(d, model.schema))]
        batches = [random.Random(step).sample(works, config.batch_size) for step in range(TRAINING_STEPS + 1)]
        theirs = isolated(bart_baselines.training_speeds, batches, config.bfloat16, config.backbone.freeze_embeddings)
        ours = isolated(training_speeds, name, flags.data, TRAINING_STEPS)
        ratio = np.median(ours) / np.median(theirs)
        print(f"Training {name}: {spread(ours)} turns/s; transformers {spread(theirs)}; {ratio:.1f} ×")
