"""Two small corpora like a user's own, in domains unlike MultiWOZ's, generated from the phrase files beside this one.

In those files, `|` separates the entries of a list and `{}` stands for a value. A value is `label`, said verbatim, or
`label=wording=wording`. With `new_phrasings`, every fourth phrasing of the user's is kept from train.
"""

import random
import tomllib
from pathlib import Path
from typing import Any

from dst_jax.dialogue import DONTCARE, Dialogue, Turn

_SIZES = {"train": 450, "dev": 100, "test": 200}


def english(new_phrasings: bool) -> dict[str, list[Dialogue]]:
    """Theatre tickets. No show or venue occurs in two splits, and dates and times are labelled as said."""
    return _corpus("english", new_phrasings)


def other_language(new_phrasings: bool) -> dict[str, list[Dialogue]]:
    """Car rental in German, with labels in dictionary form, a long tail of cities and a few typos."""
    return _corpus("other_language", new_phrasings)


def _corpus(name: str, new_phrasings: bool) -> dict[str, list[Dialogue]]:
    phrases = tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))
    corpus = {}
    for split, size in _SIZES.items():
        writer = _Writer(phrases, split, random.Random(f"{name} {split} 0"), new_phrasings and split == "train")
        corpus[split] = [Dialogue(f"{name}-{split}-{number:03}", writer.turns()) for number in range(size)]
    return corpus


def _entries(text: str) -> list[str]:
    return [" ".join(entry.split()) for entry in text.split("|")]


class _Writer:
    def __init__(self, phrases: dict[str, Any], split: str, rng: random.Random, withholds: bool) -> None:
        self.moves, self.slots, self.typos = phrases["moves"], phrases["slots"], phrases["typos"]
        self.split, self.rng, self.withholds = split, rng, withholds

    def turns(self) -> tuple[Turn, ...]:
        state: dict[str, str] = {}
        opening = f"{self.user(self.moves['open'])} {self.inform(state, self.rng.randint(0, 2))}"
        turns = [Turn("", self.typed(opening), dict(state))]
        for left in reversed(range(self.rng.randint(2, 7))):
            if not left and self.rng.random() < 0.4:
                system, user = self.system(self.moves["anything_else"]), self.user(self.moves["close"])
            else:
                system, user = self.exchange(state)
            turns.append(Turn(system, self.typed(user), dict(state)))
        return tuple(turns)

    def exchange(self, state: dict[str, str]) -> tuple[str, str]:
        """What the system and the user say next. Updates `state`."""
        unset = [slot for slot in self.slots if slot not in state]
        draw = self.rng.random()
        if state and (draw < 0.14 or (not unset and draw < 0.7)):
            change = self.tell(state, self.rng.choice(list(state)))
            return self.system(self.moves["anything_else"]), self.user(self.moves["change"]).format(change)
        if draw < 0.2 or not unset:
            return self.system(self.moves["anything_else"]), self.user(self.moves["aside"])
        slot = self.rng.choice(unset)
        phrases = self.slots[slot]
        if "offer" in phrases and self.rng.random() < 0.4:
            system, user = self.offer(state, slot)
        else:
            system, user = self.system(phrases["ask"]), self.answer(state, slot)
        if self.rng.random() < 0.3 and (more := self.inform(state, 1, but=slot)):
            user += f"{self.rng.choice(('.', ','))} {more}"
        return system, user

    def offer(self, state: dict[str, str], slot: str) -> tuple[str, str]:
        label, wording = self.value(slot)
        system, draw = self.system(self.slots[slot]["offer"]).format(wording), self.rng.random()
        if draw < 0.55:
            state[slot] = label
            return system, self.user(self.moves["accept"])
        refusal = self.user(self.moves["refuse"])
        return system, refusal if draw < 0.8 else f"{refusal}, {self.tell(state, slot, but=label)}"

    def answer(self, state: dict[str, str], slot: str) -> str:
        phrases, draw = self.slots[slot], self.rng.random()
        if "dontcare" in phrases and draw < 0.22:
            state[slot] = DONTCARE
            return self.user(self.rng.choice((phrases["dontcare"], self.moves["dontcare"])))
        if draw < 0.5:
            state[slot], wording = self.value(slot)
            return self.user(phrases.get("short", self.moves["short"])).format(wording)
        return self.tell(state, slot)

    def inform(self, state: dict[str, str], count: int, but: str = "") -> str:
        """Up to `count` wishes that the system did not ask about."""
        unset = [slot for slot in self.slots if slot not in state and slot != but]
        clauses = []
        for slot in self.rng.sample(unset, min(count, len(unset))):
            if "dontcare" in self.slots[slot] and self.rng.random() < 0.1:
                state[slot] = DONTCARE
                clauses.append(self.user(self.slots[slot]["dontcare"]))
            else:
                clauses.append(self.tell(state, slot))
        return self.system(self.moves["join"]).replace("_", " ").join(clauses)

    def tell(self, state: dict[str, str], slot: str, but: str = "") -> str:
        state[slot], wording = self.value(slot, but or state.get(slot, ""))
        return self.user(self.slots[slot]["tell"]).format(wording)

    def value(self, slot: str, but: str = "") -> tuple[str, str]:
        """A label other than `but`, and a way to say it."""
        phrases = self.slots[slot]
        values = _entries(phrases.get(self.split) or phrases["values"])
        if self.split == "train":
            values = values[: len(values) - phrases.get("unseen", 0)]
        options = [entry.split("=") for entry in values if entry.split("=")[0] != but]
        weights = [rank ** -phrases.get("skew", 0) for rank in range(1, len(options) + 1)]
        label, *wordings = self.rng.choices(options, weights)[0]
        return label, self.phrasing(wordings or [label])

    def system(self, text: str) -> str:
        return self.rng.choice(_entries(text))

    def user(self, text: str) -> str:
        return self.phrasing(_entries(text))

    def phrasing(self, options: list[str]) -> str:
        return self.rng.choice([text for i, text in enumerate(options) if not self.withholds or i % 4 != 3])

    def typed(self, text: str) -> str:
        words = text.split()
        long = [i for i, word in enumerate(words) if len(word) > 5 and word.isalpha()]
        if long and self.rng.random() < self.typos:
            i = self.rng.choice(long)
            at = self.rng.randrange(1, len(words[i]) - 1)
            words[i] = words[i][:at] + words[i][at + 1 :]
        text = " ".join(words)
        return text.lower() if self.rng.random() < 0.3 else text
