"""Numbers and times of day, from English words or from digits to one written form."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

_CLOCK_LABEL = re.compile(r"(?P<hour>[01]?\d|2[0-4]):[0-5]\d")

_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_NUMBERS = {word: value for value, word in enumerate(f"{_UNITS} seventeen eighteen nineteen".split())}
_TENS = dict(zip(("twenty", "thirty", "forty", "fifty"), range(20, 60, 10), strict=True))
_NUMBERS |= _TENS | {f"{ten} {unit}": _TENS[ten] + _NUMBERS[unit] for ten in _TENS for unit in list(_NUMBERS)[1:10]}
_NUMBER_WORDS = re.compile(rf"\b({'|'.join(sorted(_NUMBERS, key=len, reverse=True))})\b")
_HALF_OF_DAY = (
    r"(?:(?P<am>a ?\.? ?m|in the morning)|(?P<pm>p ?\.? ?m|in the (?:afternoon|evening))|(?P<night>at night|tonight))"
)
# What may follow a time's digits and settle its meaning.
TIME_SUFFIX = re.compile(rf"(?: ?o.?clock)? ?{_HALF_OF_DAY}\b", re.IGNORECASE)
_SAID_TIME = re.compile(
    r"(?:(?P<offset>half|quarter|\d\d?) (?P<direction>past|to) )?"
    r"(?P<hour>\d\d?)(?:[:.;h ]?(?P<minute>[0-5]\d))?h?(?: ?o.?clock)?"
    rf"(?: ?{_HALF_OF_DAY}\.?)?"
)
_NAMED_TIMES = {"noon": "12 pm", "midday": "12 pm", "12 noon": "12 pm", "midnight": "12 am"}
_FIRST_HOUR_OF_NIGHT = 6
# A bare hour is after noon if the labels have that hour so many times as often as the morning's.
_PM_ODDS = 5


def number(said: str) -> str | None:
    text = _in_digits(said)
    return text if text.isdecimal() and not any(map(str.isdecimal, said)) else None


def time_of_day(said: str, pm_hours: Collection[int]) -> str | None:
    text = _in_digits(said)
    if not (time := _SAID_TIME.fullmatch(_NAMED_TIMES.get(text, text))) or (hour := int(time["hour"])) > 24:
        return None
    if hour <= 12 and (time["am"] or time["pm"] or time["night"]):
        hour = hour % 12 + 12 * bool(time["pm"] or (time["night"] and _FIRST_HOUR_OF_NIGHT <= hour < 12))
    elif hour in pm_hours and not time["hour"].startswith("0"):
        hour += 12
    minutes = 60 * hour + int(time["minute"] or 0)
    if offset := time["offset"]:
        minutes += int({"half": 30, "quarter": 15}.get(offset, offset)) * (1 if time["direction"] == "past" else -1)
    return f"{minutes // 60 % 24:02}:{minutes % 60:02}"


def is_settled(said: str) -> bool:
    """Whether the time itself tells morning from afternoon."""
    return time_of_day(said, ()) == time_of_day(said, range(1, 12))


def hours_on_the_clock(label_counts: Mapping[str, int]) -> Counter[int]:
    """How many labels have each hour. None do if they may be on the 12-hour clock, as `7:30` alone may."""
    hours = Counter[int]()
    for label, count in label_counts.items():
        if time := _CLOCK_LABEL.fullmatch(label):
            hours[int(time["hour"])] += count
    return Counter() if is_unpadded(label_counts) and max(hours) <= 12 else hours


def is_unpadded(labels: Iterable[str]) -> bool:
    """Whether they write `9:30` more than `09:30`."""
    hours = [time["hour"] for label in labels if (time := _CLOCK_LABEL.fullmatch(label))]
    return sum(len(hour) == 1 for hour in hours) > sum(hour[0] == "0" for hour in hours)


def usual_pm_hours(label_counts: Mapping[str, int]) -> list[int]:
    """A table at 7 is not for breakfast, if the slot's labels hardly ever are."""
    hours = hours_on_the_clock(label_counts)
    return [hour for hour in range(1, 12) if hours[hour + 12] > _PM_ODDS * hours[hour]]


def _in_digits(said: str) -> str:
    return _NUMBER_WORDS.sub(lambda word: str(_NUMBERS[word[0]]), " ".join(said.lower().replace("-", " ").split()))
