"""What the shipped tracker learns from."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from random import Random

from dst_jax.dialogue import DONTCARE, Dialogue
from scripts.shipped.relabel import COMMON, relabel
from scripts.shipped.retype import retype
from scripts.shipped.simulate import Simulation

SIMULATED = 5500


def training_dialogues(tables: Sequence[Dialogue], as_typed: Sequence[Dialogue]) -> list[Dialogue]:
    """MultiWOZ 2.1's labels on both of its texts, and simulated dialogues."""
    rng, typed_by_id = Random(0), {dialogue.id: dialogue for dialogue in as_typed}
    # These are over half of WOZ 2.0, its test split included, and WOZ is scored from this tracker.
    real = relabel([dialogue for dialogue in tables if not dialogue.id.startswith("WOZ")])
    typed = [
        retype(rng, Dialogue(f"typed-{twin.id}", twin.turns).with_states(turn.state for turn in dialogue.turns))
        for dialogue in real
        if (twin := typed_by_id.get(dialogue.id)) and len(twin.turns) == len(dialogue.turns)
    ]
    values = common_values(real)
    return real + typed + [Dialogue(f"simulated-{n}", Simulation(rng, values).run()) for n in range(SIMULATED)]


def common_values(dialogues: Sequence[Dialogue]) -> dict[str, list[str]]:
    """Each value appears as often as the root of its count."""
    counts = Counter(pair for dialogue in dialogues for pair in dialogue.turns[-1].state.items())
    values = defaultdict(list)
    for (slot, value), count in sorted(counts.items()):
        if count >= COMMON and value != DONTCARE:
            values[slot] += [value] * round(count**0.5)
    return values
