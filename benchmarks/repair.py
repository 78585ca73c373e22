"""How often Correctable-DST mends an error in its previous state: python benchmarks/repair.py MODEL DATA [TURNS].

It draws TURNS dev turns. Into each one's true previous state it plants one error, in a slot that the turn does not
change. The error is mended if the new state has that slot right. With no DATA (`-`), it uses the built-in corpus.
"""

import itertools
import random
import sys
from pathlib import Path

import numpy as np

from dst_jax import corpora
from dst_jax.corpora import synthetic
from dst_jax.model_folder import load_model
from dst_jax.models.correctable.batches import true_states
from dst_jax.models.correctable.simulator import Noise, Simulator
from dst_jax.models.correctable.stepper import Situation

# Each kind of error: whether its slot is truly filled, and the detector's set that should name it.
KINDS = {
    "none": (True, None),
    "extra, from another slot": (False, "over"),
    "extra, of the slot's own kind": (False, "over"),
    "missing": (True, "lack"),
    "wrong": (True, "wrong"),
}


def planted(kind, previous, slot, simulator, rng):
    if kind == "none":
        return previous
    if kind == "missing":
        return {other: value for other, value in previous.items() if other != slot}
    if kind == "extra, from another slot":
        return previous | {slot: rng.choice(list(previous.values()))}
    return previous | {slot: simulator.other_value(slot, previous.get(slot, ""), rng)}


def main(folder, data, count="300"):
    model, params, _ = load_model(Path(folder))
    dev = synthetic.generate()["dev"] if data == "-" else corpora.read_split(data, "dev")
    turns = []
    for dialogue in dev:
        said, pairs = model.framer.turns(dialogue), itertools.pairwise(true_states(dialogue, model.schema))
        turns += [(said[:number], *pair) for number, pair in enumerate(pairs, 2) if pair[0]]
    simulator = Simulator(Noise(), model.schema, (state for _, _, state in turns))

    for kind, (filled, detector_set) in KINDS.items():
        rng, cases = random.Random(0), []
        for said, previous, state in rng.sample(turns, len(turns)):
            slots = [s for s in model.schema.slots if (s in previous) == filled and previous.get(s) == state.get(s)]
            if slots and len(cases) < int(count):
                slot = rng.choice(slots)
                shown = planted(kind, previous, slot, simulator, rng)
                if kind == "none" or shown.get(slot, "") != previous.get(slot, ""):
                    cases.append((Situation(said, shown), slot, state.get(slot)))
        outcomes = model.stepper.step(params, [situation for situation, _, _ in cases])
        results = [
            (outcome.belief.state.get(slot) == true, slot in outcome.detected.get(detector_set, ()))
            for outcome, (_, slot, true) in zip(outcomes, cases, strict=True)
        ]
        right, detected = 100 * np.mean(results, axis=0)
        print(f"{kind}: {right:.1f}% right after the turn, {detected:.1f}% detected, of {len(cases)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
