"""Scores a MultiWOZ tracker on everything in the shipped model's card: python -m benchmarks.accuracy"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.checks.names import with_invented_names
from dst_jax import Tracker, corpora
from dst_jax.calibration import outcomes

# MultiWOZ 2.4's first test dialogues stand in for its dev set.
CHOOSING = 200
BINS = 10


def calibration_error(tracker, dialogues):
    """The mean gap between confidence and accuracy in bins of equal width, over slots set in either state."""

    def beliefs(dialogue):
        conversation = tracker.start()
        return [(conversation.update(system=t.system, user=t.user), conversation.confidence) for t in dialogue.turns]

    confidence, right = outcomes(dialogues, map(beliefs, dialogues))
    bins = np.minimum(confidence * BINS, BINS - 1).astype(int)
    return abs(np.bincount(bins, confidence - right)).sum() / len(bins)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, help="MultiWOZ 2.1, as DST-STAR's tables")
    parser.add_argument("corrected", type=Path, help="MultiWOZ 2.4")
    parser.add_argument("--model", help="by default, the shipped one")
    flags = parser.parse_args()
    tracker, tables = Tracker.load(flags.model), corpora.read_splits(flags.tables)
    corrected, checks = corpora.read_split(flags.corrected, "test"), Path(__file__).with_name("checks")
    for name, dialogues in {
        "2.1 dev": tables["dev"],
        "2.1 test": tables["test"],
        "2.1 test, with invented names": with_invented_names(tables["test"], seed=1),
        "2.4 test": corrected,
        f"2.4 test, the first {CHOOSING}": corrected[:CHOOSING],
        "2.4 test, the rest": corrected[CHOOSING:],
        "Typed, dev": corpora.read_split(checks / "typed_dev.jsonl"),
        "Typed, test": corpora.read_split(checks / "typed_test.jsonl"),
    }.items():
        scores = tracker.evaluate(dialogues)
        low, high = scores["joint_goal_accuracy_interval"]
        print(f"{name}: {scores['joint_goal_accuracy']:.1%} ({low:.1%} to {high:.1%})", flush=True)
    for name, dialogues in ("2.1 dev, which set the curve", tables["dev"]), ("2.1 test", tables["test"]):
        print(f"Calibration error, {name}: {calibration_error(tracker, dialogues):.3f}", flush=True)


if __name__ == "__main__":
    main()
