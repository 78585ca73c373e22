"""Times, numbers and whole turns, in the ways that people type them."""

import re
from random import Random

from dst_jax.corpora.synthetic.simulation import expand
from dst_jax.dialogue import Dialogue, Turn

NUMBERS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
TIME = re.compile(r"\b([01]?\d|2[0-3]):([0-5]\d)\b(?! ?[ap]\.?m)", re.IGNORECASE)
COUNT = re.compile(r"\b[1-9](?= (?:people|nights|stars?|tickets|of us|days)\b)")


def typed_time(rng: Random, hour: int, minute: int) -> str:
    short, afternoon = hour % 12 or 12, hour >= 12
    half = expand(rng, "[pm/pm/ pm/ pm/PM/ PM/ p.m.]" if afternoon else "[am/am/ am/ am/AM/ AM/ a.m.]")
    part = "in the morning" if hour < 12 else "in the afternoon" if hour < 18 else "in the evening"
    ways = [f"{hour:02}:{minute:02}", f"{short}:{minute:02}{half}", f"{short}[:/:/.]{minute:02}{half}"]
    if not minute:
        ways += [f"{short}{half}"] * 6 + [f"[{short}/{NUMBERS[short]}] [{half.strip()}/{part}/o'clock {part}]"]
        ways += ["[noon/midday]"] * 5 * (hour == 12)
    elif minute in (15, 30):
        ways.append(f"{'half' if minute == 30 else 'quarter'} past [{short}/{NUMBERS[short]}] {part}")
    return expand(rng, rng.choice(ways))


def typed_number(rng: Random, number: int) -> str:
    return NUMBERS[number] if number < len(NUMBERS) and rng.random() < 0.45 else str(number)


def casual(rng: Random, text: str) -> str:
    """With other capitals, or fewer marks."""
    if rng.random() < 0.3:
        text = re.sub(r"[,.!?](?!\w)|'", "", text)
    return rng.choices((text, text.lower(), text.upper()), (55, 42, 3))[0]


def retype(rng: Random, dialogue: Dialogue) -> Dialogue:
    """A real dialogue whose user types more loosely. Its labels still hold."""
    if rng.random() < 0.5:
        return dialogue
    turns = []
    for turn in dialogue.turns:
        user = TIME.sub(lambda time: typed_time(rng, int(time[1]), int(time[2])), turn.user)
        user = COUNT.sub(lambda count: typed_number(rng, int(count[0])), user)
        turns.append(Turn(turn.system, casual(rng, user), turn.state))
    return Dialogue(dialogue.id, tuple(turns))
