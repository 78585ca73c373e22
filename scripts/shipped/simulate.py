"""Short dialogues over MultiWOZ's slots, with what its crowd workers seldom did: terse answers, changes of mind, and
no system at all. A move sets a slot only as it words it, so every label follows from the text.
"""

import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from random import Random

from dst_jax.corpora.synthetic.simulation import ARTICLE_BEFORE_VOWEL, Exchange, expand
from dst_jax.dialogue import DONTCARE, Turn, domain_and_type
from scripts.shipped.retype import casual, typed_number, typed_time

PHRASES = tomllib.loads(Path(__file__).with_name("phrases.toml").read_text(encoding="utf-8"))
DOMAINS, USER, SYSTEM = PHRASES["domains"], PHRASES["user"], PHRASES["system"]
VENUES = "hotel", "restaurant", "attraction"
TIMES, ENDS = ("book time", "leaveat", "arriveby"), ("departure", "destination")
# Slots whose value can be taken from another domain's: "the same day".
SHARED = {"area": "area", "pricerange": "price range", "book day": "day", "day": "day", "book people": "group"}


def kind(slot: str) -> str:
    return domain_and_type(slot)[1]


def phrases(slot: str) -> dict:
    return PHRASES["slots"].get(slot) or PHRASES["slots"][kind(slot)]


class Simulation:
    def __init__(self, rng: Random, values: Mapping[str, Sequence[str]]) -> None:
        """`values` has each slot's labels, as often as they should be drawn."""
        self.rng, self.values = rng, values
        self.silent = self.chance(0.4)  # The system says nothing.
        self.domain, self.earlier = "", list[str]()
        self.state: dict[str, str] = {}
        self.turns: list[Turn] = []

    def run(self) -> tuple[Turn, ...]:
        if self.chance(0.08):
            self.play(("", self.say(USER["small_talk"])))
        domains = self.rng.sample(list(DOMAINS), self.rng.choice((1, 1, 2, 2, 3)), counts=(3, 3, 1, 2, 1))
        for self.domain in sorted(dict.fromkeys(domains), key="taxi".__eq__):
            self.play(self.open_topic())
            for _ in range(self.rng.choice((0, 1, 1, 2, 2, 3, 4))):
                self.play(self.next_move())
            self.earlier.append(self.domain)
        if self.chance(0.15):
            self.play((self.say(SYSTEM["noted"]), self.say(USER["goodbye"])))
        return tuple(self.turns)

    def play(self, exchange: Exchange) -> None:
        system, user = (ARTICLE_BEFORE_VOWEL.sub(r"\1n ", " ".join(text.split())) for text in exchange)
        user = user[0].upper() + user[1:] if self.chance(0.6) else user
        self.turns.append(Turn("" if self.silent else system, casual(self.rng, user), dict(self.state)))

    def next_move(self) -> Exchange:
        unfilled, filled, speaks = self.slots(), self.slots(filled=True), not self.silent
        searching = self.domain in VENUES and f"{self.domain}-name" not in self.state
        weights = {
            self.ask: 7 * bool(speaks and unfilled),
            self.suggest: 0.5 * bool(speaks and [slot for slot in unfilled if "phrase" in phrases(slot)]),
            self.offer: 2.5 * bool(speaks and searching and filled),
            self.add: (2 if speaks else 5) * bool(unfilled),
            self.change_mind: 2.5 * bool(filled),
            self.go_back: 0.7 * bool(self.earlier),
            self.aside: 0.7,
        }
        return self.rng.choices(list(weights), list(weights.values()))[0]()

    def slots(self, filled: bool = False, part: Sequence[str] = ("search", "booking")) -> list[str]:
        """The domain's slots that are up for discussion: choosing a venue ends the search for one."""
        parts = [name for name in part if name == "booking" or f"{self.domain}-name" not in self.state]
        slots = [f"{self.domain}-{name}" for each in parts for name in DOMAINS[self.domain][each]]
        return [slot for slot in slots if (slot in self.state) == filled]

    def some(self, slots: Sequence[str], *counts: int) -> list[str]:
        return self.rng.sample(slots, min(len(slots), self.rng.choice(counts)))

    def open_topic(self) -> Exchange:
        system = self.say(SYSTEM["noted"] if self.earlier else SYSTEM["greeting"]) if self.turns else ""
        system = system or self.say(SYSTEM["greeting"]) * self.chance(0.15)
        lead = self.say(USER["next_topic" if self.earlier else "greeting"])
        if self.domain in VENUES and self.chance(0.17):
            template = USER[self.rng.choice(("by_name", f"by_name_{self.domain}"))]
            request = self.say(template, domain=self.domain, value=self.fill(f"{self.domain}-name"))
            return system, lead + self.joined([request, *map(self.phrase, self.some(self.slots(), 0, 0, 1, 2, 3))])
        slots = self.some(self.slots(part=["search"]), 0, 1, 1, 2, 2, 2, 3, 3, 4)
        slots = sorted(slots, key=lambda slot: kind(slot) not in ENDS)
        slots += self.some(self.slots(part=["booking"]), 0, 0, 0, 0, 1, 2, 3)
        if self.domain == "attraction" and self.chance(0.6):
            slots = list(dict.fromkeys([*slots, "attraction-type"]))
        return system, lead + self.request(slots) + self.afterthought()

    def request(self, slots: Sequence[str]) -> str:
        in_keywords, noun = self.chance(0.2), None
        before, after = [], []
        if {"departure", "destination"} <= set(map(kind, slots)) and self.chance(0.25):  # "Ely to Norwich"
            after.append(f"{self.fill(f'{self.domain}-departure')} to {self.fill(f'{self.domain}-destination')}")
        for slot in slots:
            if slot in self.state:
                continue
            if kind(slot) == "type":
                noun = self.fill(slot)
            elif "adjective" in phrases(slot) and self.chance(0.7):
                before.append(self.say(phrases(slot)["adjective"], value=self.fill(slot)))
            else:
                after.append(self.phrase(slot))
        if "restaurant-food" in slots and before and self.chance(0.35):
            noun = self.say("[food/place/spot]")
        noun = noun or self.say(DOMAINS[self.domain]["keyword" if in_keywords else "noun"])
        if noun == "place":  # It does not show the domain.
            noun += " to stay" * (self.domain == "hotel")
        thing = self.joined([" ".join([*before, noun]), *after])
        return thing if in_keywords else self.ended(self.say(USER["request"], thing=thing))

    def ask(self) -> Exchange:
        slots = self.some(self.slots(), 1, 1, 1, 1, 1, 2)
        if len(slots) == 2:
            questions = " ".join(self.say(phrases(slot)["question"]) for slot in slots)
            return questions, self.joined(list(map(self.phrase, slots)))
        (slot,) = slots
        question = self.say(SYSTEM["acknowledge"]) + self.say(phrases(slot)["question"])
        if self.can_be_any(slot) and self.chance(0.22):
            self.state[slot] = DONTCARE
            answer = self.say(USER["any_area" if kind(slot) == "area" and self.chance(0.3) else "any"])
        elif self.chance(0.05):
            return question, self.add()[1]
        elif self.chance(0.3):
            answer = self.wish(slot)
        elif "yes" in phrases(slot):
            self.fill(slot)
            answer = self.say(USER[self.state[slot]])
        else:
            value = self.fill(slot, asked=True)
            answer = self.whole(slot) or self.say(USER["terse"], value=value)
        return question, answer + self.afterthought()

    def suggest(self) -> Exchange:
        slot = self.rng.choice([slot for slot in self.slots() if "phrase" in phrases(slot)])
        system = self.say(SYSTEM["suggest"], phrase=self.say(phrases(slot)["phrase"], value=self.fill(slot)))
        if self.chance(0.55):
            return system, self.say(USER["yes"])
        if self.chance(0.7):
            return system, "no, " + self.wish(slot)
        del self.state[slot]
        return system, self.say("no|no thanks|nope")

    def offer(self) -> Exchange:
        slot = f"{self.domain}-name"
        other, name = self.fill(slot), self.fill(slot)
        if self.chance(0.2):
            first = self.chance(0.5)
            system = self.say(SYSTEM["offer_two"], one=name if first else other, other=other if first else name)
            by_place = f"the {'first' if first else 'second'}[/ one]"
            return system, self.say(USER["terse"], value=self.say(by_place) if self.chance(0.4) else name)
        system = self.say(SYSTEM["offer"], value=name)
        if self.chance(0.25):
            del self.state[slot]
            return system, self.say(USER["reject"])
        booking = map(self.phrase, self.some(self.slots(), 0, 0, 1, 2, 3))
        return system, self.joined([self.say(USER["accept"]), *booking])

    def add(self) -> Exchange:
        booking = self.slots(part=["booking"])
        if booking and self.chance(0.35):
            words = self.joined([self.say(USER["book"]), *map(self.phrase, self.some(booking, 1, 2, 3, 3))])
        else:
            words = self.say(USER["more"]) + self.joined(list(map(self.wish, self.some(self.slots(), 1, 1, 1, 2, 3))))
        return self.say(SYSTEM["noted"]), self.ended(words)

    def change_mind(self) -> Exchange:
        slots = self.some(self.slots(filled=True), 1, 1, 1, 1, 2)
        slot, system = slots[0], self.say(SYSTEM["failed" if self.chance(0.25) else "noted"])
        old, topic = self.state[slot], self.say(phrases(slot)["topic"])
        if self.chance(0.05):
            del self.state[slot]
            return system, self.say(USER["withdraw"], topic=topic)
        # Only the old value tells "make it 3, not 2" which slot it means.
        if old not in (DONTCARE, "yes", "no") and list(self.state.values()).count(old) == 1 and self.chance(0.3):
            old = self.wording(slot, old, asked=True)
            return system, self.say(USER["replace"], topic=topic, old=old, value=self.fill(slot, asked=True))
        rivals = [other for other in self.slots(filled=True) if self.looks(other) == self.looks(slot)]
        if rivals == [slot] and "yes" not in phrases(slot) and old != DONTCARE and self.chance(0.3):
            wish = self.say("[/make it /make that /let's do ]{value}", value=self.fill(slot, asked=True))
        else:
            wish = self.joined(list(map(self.wish, slots)))
        return system, self.ended(self.say(USER["change"], wish=wish))

    def go_back(self) -> Exchange:
        current, self.domain = self.domain, self.rng.choice(self.earlier)
        slots = self.some(self.slots() + self.slots(filled=True), 1)
        words = self.say(USER["about"], domain=self.domain) + self.wish(slots[0]) if slots else self.aside()[1]
        if slots:
            self.earlier = [domain for domain in [*self.earlier, current] if domain != self.domain]
        else:
            self.domain = current
        return self.say(SYSTEM["noted"]), words

    def aside(self) -> Exchange:
        return self.say(SYSTEM["noted"]), self.say(USER["aside" if self.chance(0.8) else "small_talk"])

    def afterthought(self) -> str:
        """Sometimes, a further wish that nobody asked about."""
        slots = self.some(self.slots(), 0, 0, 0, 0, 1)
        return "".join(self.say(USER["sentence_joint"]) + self.wish(slot) for slot in slots)

    def wish(self, slot: str) -> str:
        if "phrase" in phrases(slot) and self.chance(0.45):
            return self.phrase(slot)
        return self.without_value(slot) or self.worded(slot, "sentence")

    def phrase(self, slot: str) -> str:
        has_phrase = {"phrase", "yes"} & phrases(slot).keys()
        return self.without_value(slot) or self.worded(slot, "phrase" if has_phrase else "sentence")

    def worded(self, slot: str, form: str) -> str:
        value, table = self.fill(slot), phrases(slot)
        if "yes" in table:
            return self.say(table[self.state[slot] + "_sentence" * (form == "sentence")])
        return self.whole(slot) or self.say(table[form], value=value)

    def whole(self, slot: str) -> str:
        """Sometimes, a way to give the slot's value that has no number in it: "just me"."""
        template = phrases(slot).get("whole", {}).get(self.state[slot])
        return self.say(template) if template and self.chance(0.5) else ""

    def without_value(self, slot: str) -> str:
        """Sometimes sets a slot to dontcare, or to another domain's value, and returns the words for that."""
        if self.can_be_any(slot) and self.state.get(slot) != DONTCARE and self.chance(0.1):
            self.state[slot] = DONTCARE
            return self.say(USER["any_topic"], topic=self.say(phrases(slot)["topic"]))
        topic = SHARED.get(kind(slot))
        sources = [s for s in self.state if topic and SHARED.get(kind(s)) == topic and not s.startswith(self.domain)]
        if len(sources) != 1 or self.state[sources[0]] in (DONTCARE, self.state.get(slot)) or self.chance(0.55):
            return ""
        self.state[slot] = self.state[sources[0]]
        topic = self.say("group|people|number of people") if topic == "group" else topic
        return self.say(USER["same"], topic=topic, source=domain_and_type(sources[0])[0])

    def fill(self, slot: str, asked: bool = False) -> str:
        """Gives a slot a value that differs from its present one, and returns the words for it."""
        taken = [self.state.get(slot), *(self.state.get(f"{self.domain}-{end}") for end in ENDS)]
        if slot in ("taxi-departure", "taxi-destination"):
            venues = [venue for venue in VENUES if self.state.get(f"{venue}-name") not in (None, *taken)]
            if venues and self.chance(0.8):
                venue = self.rng.choice(venues)
                self.state[slot] = self.state[f"{venue}-name"]
                return self.say(USER["venue"], domain=venue)
        while (value := self.draw(slot)) in taken:
            pass
        self.state[slot] = value
        return self.wording(slot, value, asked)

    def draw(self, slot: str) -> str:
        if kind(slot) in TIMES:
            hour = self.rng.randint(11, 21) if kind(slot) == "book time" else self.rng.randint(5, 23)
            return f"{hour:02}:{self.say('00|00|00|00|30|30|15|45')}"
        if "yes" in phrases(slot):
            return self.say("yes|yes|yes|no")
        if kind(slot) in ("book people", "book stay"):
            return self.say("1|2|2|3|4|5|6|7|8|[9/10/12]" if kind(slot) == "book people" else "1|2|3|4|5|[6/7/8/10]")
        return self.rng.choice(self.values[slot])

    def wording(self, slot: str, value: str, asked: bool) -> str:
        if kind(slot) in TIMES:
            hour, minute = map(int, value.split(":"))
            if kind(slot) == "book time" and hour > 12 and self.chance(0.15):
                return f"{hour - 12}:{minute:02}" if minute else self.say(f"{hour - 12}[/ o'clock]")
            return typed_time(self.rng, hour, minute)
        if value.isdigit():
            return typed_number(self.rng, int(value))
        words = value if value == "hotel" and asked else self.say(PHRASES["wordings"].get(value, value))
        is_proper = kind(slot) in ("name", "food", "day", "book day", *ENDS)
        if kind(slot) == "name" or slot.startswith("taxi"):
            words = "the " * (not words.startswith("the ") and self.chance(0.35)) + words
        return re.sub(r"(?<!\S)(?!the |and |of )\w", lambda letter: letter[0].upper(), words) if is_proper else words

    def looks(self, slot: str) -> str:
        """Slots whose values look alike, so that a bare value could be meant for any of them."""
        name = kind(slot)
        return (
            "time" if name in TIMES else "place" if name in ENDS else "number" if self.state[slot].isdigit() else name
        )

    def can_be_any(self, slot: str) -> bool:
        return kind(slot) not in (*ENDS, "day") and "-book" not in slot and self.domain != "taxi"

    def joined(self, parts: Sequence[str]) -> str:
        return parts[0] + "".join(self.say(USER["joint"]) + part for part in parts[1:])

    def ended(self, words: str) -> str:
        return words if words.endswith("?") else words + self.say(USER["ending"])

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def say(self, template: str, **fields: str) -> str:
        return expand(self.rng, template, **fields)
