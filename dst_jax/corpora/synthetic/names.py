"""Invented names. Each split has its own words, so a tracker must copy a name from the text and cannot recall it."""

from itertools import product
from random import Random

# For each script, the choices for a word's first, middle and last part.
SYLLABLES = (
    (
        "Bral Cor Dun Esk Fen Gal Hask Ilv Jor Kest Lum Mord Nev Osk Pell Quil Rav Sorr Tam Ulm Vesp Wyn Yarr Zel",
        "a e i o u ar en ol",
        "by dale ford mere wick ton ssa nzo dra th ka x lli mont",
    ),
    ("Bél Mør Züb Çel Jañ Łod", "a é ö i", "ne ría vik çu"),
    ("Зар Вел Мир Дол", "у е я", "вка нта мор"),
    ("Καλ Θερ Ζεφ", "ι ο", "δρα νθη μπο"),
    ("ミ カ ソ", "ラ ヌ", "ベル トネ ポン"),
)
SHAPES = (
    "{first}",
    "{first} {kind}",
    "{first} {kind}",
    "The {first} {kind}",
    "{first} {last}",
    "{first} {last} {kind}",
)
KINDS = {
    "restaurant": ("Kitchen", "Bistro", "Grill", "Table", "Diner", "Brasserie"),
    "hotel": ("Hotel", "Inn", "Lodge", "House", "Suites", "Manor"),
    "taxi": ("Station", "Museum", "Park", "Theatre", "College", "Square"),
}


def name_words(rng: Random) -> dict[str, list[str]]:
    """Deals the words out script by script, so that every split has some of each."""
    pools: dict[str, list[str]] = {"train": [], "dev": [], "test": []}
    for script in SYLLABLES:
        words = ["".join(parts) for parts in product(*map(str.split, script))]
        rng.shuffle(words)
        share = len(words) // 6
        pools["dev"] += words[:share]
        pools["test"] += words[share : 2 * share]
        pools["train"] += words[2 * share :]
    return pools


def invent_name(rng: Random, words: list[str], domain: str) -> str:
    return rng.choice(SHAPES).format(first=rng.choice(words), last=rng.choice(words), kind=rng.choice(KINDS[domain]))
