"""Times tracking through Python and the command line: python benchmarks/tracking.py DATA [MODEL]."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from dst_jax import Dialogue, Tracker, corpora


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def live_turn_seconds(tracker, dialogues):
    times = []
    for dialogue in dialogues:
        conversation = tracker.start()
        for turn in dialogue.turns:
            start = time.perf_counter()
            conversation.update(system=turn.system, user=turn.user)
            times.append(time.perf_counter() - start)
    return np.array(times)


def predict_seconds(dialogues, model):
    """With an empty compilation cache, then again."""
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "dialogues.jsonl")
        with data.open("w", encoding="utf-8") as stream:
            corpora.write_jsonl(dialogues, stream)
        command = [sys.executable, "-m", "dst_jax.main", "predict", f"--data={data}", f"--output={folder}/out.jsonl"]
        command += [f"--model={model}"] if model else []
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": f"{folder}/compiled"}
        return [seconds(lambda: subprocess.run(command, env=environment, check=True)) for _ in range(2)]


def main(data, model=None):
    dialogues = corpora.read_split(data)
    turns = sum(len(dialogue.turns) for dialogue in dialogues)
    start = time.perf_counter()
    tracker = Tracker.load(model)
    print(f"Tracker.load: {time.perf_counter() - start:.1f} s")

    median, slow = np.percentile(live_turn_seconds(tracker, dialogues[:200]), [50, 99]) * 1e3
    print(f"Live turn: median {median:.2f} ms, 99th percentile {slow:.2f} ms")
    long = Dialogue("long", tuple(turn for dialogue in dialogues for turn in dialogue.turns)[:500])
    print(f"Live turn past the 400th: median {np.median(live_turn_seconds(tracker, [long])[400:]) * 1e3:.2f} ms")

    first, again = (seconds(lambda: tracker.track(dialogues)) for _ in range(2))
    print(f"Tracker.track, {turns:,} turns: {turns / first:,.0f} turns/s at first, then {turns / again:,.0f}")
    for name, chosen in ("one dialogue", dialogues[:1]), (f"{turns:,} turns", dialogues):
        first, again = predict_seconds(chosen, model)
        print(f"dst-jax predict, {name}: {first:.1f} s at first, then {again:.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
