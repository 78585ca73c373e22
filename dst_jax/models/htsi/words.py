"""Text to words, in any script, and what the model sees of a word's spelling."""

import unicodedata
from collections.abc import Callable
from enum import IntEnum

import regex

# Scripts in which spaces do not mark where a value ends: each character is a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTERS = rf"[\w--[{_UNSPACED}]]+"
WORD = regex.compile(rf"\d+(?:[:.]\d+)*|{_LETTERS}(?:['’]{_LETTERS})*|\S\p{{M}}*", regex.VERSION1)
_SHORT_TIME = regex.compile(r"\d:\d\d")
_REMEMBERED_WORDS, _REMEMBERED_LETTERS = 1 << 16, 32

# No word starts with a space, so nobody can type a marker.
MARKERS = UNKNOWN, START, SEPARATOR, END = " unk", " sos", " sep", " eos"
UNKNOWN_ID, START_ID, SEPARATOR_ID, END_ID = range(len(MARKERS))


class Shape(IntEnum):
    LOWER = 0
    CAPITALISED = 1
    NUMBER = 2
    TIME = 3
    SYMBOL = 4


def remembered[Result](function: Callable[[str], Result]) -> Callable[[str], Result]:
    """A cache of short words alone, so that no text can fill a server's memory."""

    class Results(dict[str, Result]):
        def __missing__(self, word: str) -> Result:
            result = function(word)
            if len(self) >= _REMEMBERED_WORDS:
                self.clear()
            if len(word) <= _REMEMBERED_LETTERS:
                self[word] = result
            return result

    return Results().__getitem__


@remembered
def plain(word: str) -> str:
    """The form under which spellings count as one word: `John's` is `johns`, and `9:15` is `09:15`."""
    folded = unicodedata.normalize("NFKC", word).casefold()
    if _SHORT_TIME.fullmatch(folded):
        return "0" + folded
    return folded.replace("'", "").replace("’", "") or "'"


def plain_words(text: str) -> tuple[str, ...]:
    return tuple(map(plain, WORD.findall(text)))


def shape(word: str) -> Shape:
    if word[0].isdigit():
        return Shape.TIME if ":" in word else Shape.NUMBER
    if not word[0].isalpha():
        return Shape.SYMBOL
    return Shape.CAPITALISED if word[0].isupper() else Shape.LOWER
