"""A small synthetic (template-generated) corpus of restaurant, hotel and taxi dialogues, which needs no download.

It shows that training works. Its scores say little about how a tracker copes with real conversations.
"""

from random import Random

from dst_jax.corpora.synthetic.names import name_words
from dst_jax.corpora.synthetic.simulation import Simulation
from dst_jax.dialogue import Dialogue

SEED = 0
SPLIT_SIZES = {"train": 1500, "dev": 150, "test": 200}


def generate() -> dict[str, list[Dialogue]]:
    """The same train, dev and test dialogues on every call. No invented word is in two splits."""
    rng = Random(SEED)
    words = name_words(rng)
    return {
        split: [Dialogue(f"synthetic-{split}-{index:04}", Simulation(rng, words[split]).run()) for index in range(size)]
        for split, size in SPLIT_SIZES.items()
    }
