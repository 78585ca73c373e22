"""Plays out one dialogue. A move sets a slot only as it words it, so that every label follows from the text."""

import re
from collections.abc import Callable
from random import Random

from dst_jax.corpora.synthetic import phrasing
from dst_jax.corpora.synthetic.names import invent_name
from dst_jax.corpora.synthetic.phrasing import SLOTS
from dst_jax.dialogue import DONTCARE, State, Turn, domain_and_type

VENUES = ("restaurant", "hotel")
MIN_TURNS, MAX_TURNS = 3, 9
CHOICE = re.compile(r"\[(.*?)\]")
ARTICLE_BEFORE_VOWEL = re.compile(r"\b([Aa]) (?=[aeiouAEIOU])")

Exchange = tuple[str, str]  # What the system says, and the user's reply.


def expand(rng: Random, template: str, **fields: str) -> str:
    """One of the texts that a template allows. See `phrasing`."""
    alternative = rng.choice(template.split("|"))
    return CHOICE.sub(lambda choice: rng.choice(choice[1].split("/")), alternative).format(**fields)


class Simulation:
    def __init__(self, rng: Random, name_words: list[str]) -> None:
        self.rng, self.name_words = rng, name_words
        self.lower_user = self.chance(0.25)
        self.lower_system = self.lower_user and self.chance(0.5)
        self.domain = ""
        self.state: State = {}
        self.turns: list[Turn] = []
        self.last_move: Callable[[], Exchange] | None = None

    def run(self) -> tuple[Turn, ...]:
        # The taxi comes last, so that it can refer to the venues.
        domains = sorted(self.rng.sample([*VENUES, "taxi"], self.rng.choice((1, 2, 2, 3))), key="taxi".__eq__)
        length = self.rng.randint(MIN_TURNS + 2 * (len(domains) - 1), min(MAX_TURNS, 4 + 2 * len(domains)))
        says_goodbye = self.chance(0.5)
        for number, self.domain in enumerate(domains, 1):
            self.play(self.open_topic)
            while len(self.turns) < (length - says_goodbye) * number // len(domains):
                nothing_left = not self.open_slots() and not self.open_slots(filled=True)
                if nothing_left and len(self.turns) + says_goodbye + len(domains) - number >= MIN_TURNS:
                    break
                self.play(self.next_move())
        if says_goodbye:
            self.play(lambda: (self.say(phrasing.ANYTHING_ELSE), self.say(phrasing.GOODBYE)))
        return tuple(self.turns)

    def play(self, move: Callable[[], Exchange]) -> None:
        system, user = move()
        if self.last_move == self.filler:
            system = self.say(phrasing.AFTER_FILLER) + system
        elif self.last_move == self.open_topic and move == self.ask:
            system = self.say(phrasing.ACKNOWLEDGE) + system
        system, user = system.lower() if self.lower_system else system, user.lower() if self.lower_user else user
        self.turns.append(Turn(system, user, dict(self.state)))
        self.last_move = move

    def next_move(self) -> Callable[[], Exchange]:
        searching = self.domain in VENUES and f"{self.domain}-name" not in self.state
        unfilled, filled = self.open_slots(), self.open_slots(filled=True)
        weights = {
            self.ask: 6 * bool(unfilled),
            self.suggest: 1.5 * bool(searching and unfilled),
            self.offer: 7 * bool(searching and filled),
            self.change_mind: 1.5 * bool(filled),
            self.filler: 0.01 if self.last_move == self.filler else 0.7,
        }
        return self.rng.choices(list(weights), list(weights.values()))[0]

    def open_slots(self, filled: bool = False) -> list[str]:
        """The domain's slots that are still up for discussion: choosing a venue ends the search for one."""
        prefix = f"{self.domain}-book" if f"{self.domain}-name" in self.state else self.domain
        return [slot for slot in SLOTS if slot.startswith(prefix) and (slot in self.state) == filled]

    def open_topic(self) -> Exchange:
        system = self.say(phrasing.ANYTHING_ELSE) if self.turns else ""
        lead = self.say(phrasing.NEXT_TOPIC if self.turns else phrasing.GREETING)
        if self.domain in VENUES and self.chance(0.2):
            name = self.state[f"{self.domain}-name"] = self.new_name(self.lower_user)
            return system, lead + self.say(phrasing.REQUEST_BY_NAME, domain=self.domain, value=name)
        before, after = [], []
        for slot in self.rng.sample(self.open_slots(), self.rng.choice((0, 1, 1, 2, 2, 2, 3, 3))):
            adjective = phrasing.ADJECTIVES.get(domain_and_type(slot)[1])
            if adjective and self.chance(0.5):
                before.append(self.say(adjective, value=self.fill(slot)))
            else:
                after.append(self.carry(slot, phrasing.SAME_PHRASE) or self.word(slot, SLOTS[slot].phrase))
        noun = self.say(phrasing.NOUNS[self.domain])
        phrases = (" and " if self.domain in VENUES and self.chance(0.5) else " ").join(after)
        request = self.say(phrasing.REQUEST, thing=" ".join([*before, noun, phrases]).strip())
        return system, lead + ARTICLE_BEFORE_VOWEL.sub(r"\1n ", request) + self.afterthought()

    def ask(self) -> Exchange:
        slots = self.open_slots()
        # Parking is the only yes/no slot, so it is asked about more often.
        slot = "hotel-parking" if "hotel-parking" in slots and self.chance(0.3) else self.rng.choice(slots)
        if self.can_be_any(slot) and self.chance(0.15):
            self.state[slot], answer = DONTCARE, self.say(phrasing.ANY)
        elif self.chance(0.2 if slot == "hotel-parking" else 0.45):
            answer = self.sentence(slot)
        elif slot == "hotel-parking":
            self.fill(slot)
            answer = self.say(phrasing.YES if self.state[slot] == "yes" else phrasing.NO)
        else:
            answer = self.word(slot, phrasing.TERSE)
            # A name keeps its own capitals, because its label is its spelling.
            answer = answer[0].upper() + answer[1:] if SLOTS[slot].values else answer
        return self.say(SLOTS[slot].question), answer + self.afterthought(answer)

    def suggest(self) -> Exchange:
        slot = self.rng.choice(self.open_slots())
        if slot == "hotel-parking":  # Declining "without parking" would be ambiguous.
            return self.ask()
        system = self.say(phrasing.SUGGEST, domain=self.domain, phrase=self.word(slot, SLOTS[slot].phrase))
        if self.chance(0.5):
            return system, self.say(phrasing.YES)
        if self.chance(0.6):
            return system, "No. " + self.sentence(slot)
        del self.state[slot]
        return system, self.say(phrasing.NO)

    def offer(self) -> Exchange:
        name = self.new_name(self.lower_system)
        system = self.say(phrasing.OFFER, value=name)
        if self.chance(0.3):
            return system, self.say(phrasing.REJECT)
        self.state[f"{self.domain}-name"] = name
        answer = self.say(phrasing.ACCEPT)
        return system, answer + self.afterthought(answer)

    def change_mind(self) -> Exchange:
        slot = self.rng.choice(self.open_slots(filled=True))
        system, old = self.say(phrasing.NOTED), self.state[slot]
        if SLOTS[slot].values and old not in (DONTCARE, "yes", "no") and self.chance(0.35):
            return system, self.say(phrasing.REPLACE, topic=self.say(SLOTS[slot].topic), old=old, value=self.fill(slot))
        sentence = self.sentence(slot)
        if not sentence.startswith(("I ", "I'")):
            sentence = sentence[0].lower() + sentence[1:]
        return system, self.say(phrasing.CHANGE, sentence=sentence)

    def filler(self) -> Exchange:
        return self.say(phrasing.NOTED), self.say(phrasing.FILLER)

    def afterthought(self, preceding: str = ".") -> str:
        """Sometimes, a further sentence on a slot that nobody asked about."""
        if not (self.chance(0.25) and (slots := self.open_slots())):
            return ""
        return (" " if preceding[-1] in ".!" else ". ") + self.sentence(self.rng.choice(slots))

    def sentence(self, slot: str) -> str:
        if self.can_be_any(slot) and self.state.get(slot) != DONTCARE and self.chance(0.2):
            self.state[slot] = DONTCARE
            return self.say(phrasing.ANY_TOPIC, topic=self.say(SLOTS[slot].topic))
        clause = self.carry(slot, phrasing.SAME_SENTENCE) or self.word(slot, SLOTS[slot].sentence)
        return clause + self.say(phrasing.ENDING)

    def carry(self, slot: str, template: str) -> str:
        """Sometimes gives a slot the other venue's value, and refers to it without saying it."""
        source, slot_type = "hotel" if self.domain == "restaurant" else "restaurant", domain_and_type(slot)[1]
        value = self.state.get(f"{source}-{slot_type}", DONTCARE)
        if value in (DONTCARE, self.state.get(slot)) or self.chance(0.4):
            return ""
        self.state[slot] = value
        return self.say(template, topic="price range" if slot_type == "pricerange" else slot_type, source=source)

    def word(self, slot: str, template: str) -> str:
        return self.say(template, value=self.fill(slot))

    def fill(self, slot: str) -> str:
        """Gives a slot a value that differs from its present one, and returns the words for it."""
        if not SLOTS[slot].values:
            return self.fill_place(slot)
        while (value := self.say(SLOTS[slot].values)) == self.state.get(slot):
            pass
        self.state[slot] = value
        if slot == "restaurant-food" and value not in phrasing.COMMON_NOUN_FOODS and self.chance(0.8):
            return value.capitalize()
        return self.say(phrasing.WORDINGS.get(value, value))

    def fill_place(self, slot: str) -> str:
        taken = (self.state.get("taxi-departure"), self.state.get("taxi-destination"))
        venues = [venue for venue in VENUES if self.state.get(f"{venue}-name") not in (None, *taken)]
        if venues and self.chance(0.8):
            venue = self.rng.choice(venues)
            self.state[slot] = self.state[f"{venue}-name"]
            return self.say(phrasing.CHOSEN_VENUE, domain=venue)
        self.state[slot] = self.new_name(self.lower_user)
        return self.state[slot]

    def new_name(self, lower: bool) -> str:
        while (name := invent_name(self.rng, self.name_words, self.domain)).lower() in map(
            str.lower, self.state.values()
        ):
            pass
        return name.lower() if lower else name

    def can_be_any(self, slot: str) -> bool:
        return self.domain in VENUES and "-book" not in slot

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def say(self, template: str, **fields: str) -> str:
        return expand(self.rng, template, **fields)
