"""The records of a JSON file, decoded one at a time so that a large file never exists whole as objects."""

import json
import re
import reprlib
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from itertools import count
from typing import Any, NamedTuple

from dst_jax.errors import InputError, located

_SPACE = re.compile(r"[\s\ufeff]*")  # joined files keep their byte-order marks
_BETWEEN_RECORDS = re.compile(r"\}[ \t\r]*\n\s*(?=\{)")
_KINDS: dict[type, str] = {str: "text", list: "a list", dict: "an object"}


def json_records(blocks: Iterable[str], keyed: bool = False) -> Iterator[tuple[str, str, Any]]:
    """Yields each record, whether there is one a line or an array of them, after its place and its number.

    If `keyed`, the records are the values of one object, and their keys stand in for numbers.
    """
    line, numbers = 1, count(1)
    for text, is_last in _whole_values(blocks):
        passage, counted, position = _Passage(text, line - 1, is_last), 0, _skip_space(text, 0)
        while position < len(text):
            line += text.count("\n", counted, position)
            counted = position
            if text[position] == "[" or (keyed and text[position] == "{"):
                position = yield from _members(passage, position, numbers)
            else:
                with located(f"line {line}"):
                    record, position = passage.decode(position)
                yield f"line {line}", str(line), record
        line += text.count("\n", counted)


def field[T](record: Any, key: str, kind: type[T]) -> T:
    """`record[key]`, which must be there and be of that kind."""
    if not isinstance(record, dict):
        raise InputError(f"expected an object with the key {key!r}, not {reprlib.repr(record)}")
    if key not in record:
        raise InputError(f"the key {key!r} is missing")
    if not isinstance(value := record[key], kind):
        raise InputError(f'"{key}" must be {_KINDS[kind]}, not {reprlib.repr(value)}')
    return value


def _whole_values(blocks: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """Cuts the text only between two lines that meet as `}` and `{`, which JSON allows nowhere inside a value."""
    held: list[str] = []
    for block in blocks:
        if held and (gap := _BETWEEN_RECORDS.search(block)):
            whole, held, block = "".join([*held, block[: gap.end()]]), [], block[gap.end() :]
            yield whole, False
        held.append(block)
    whole, held = "".join(held), []
    yield whole, True


class _Passage(NamedTuple):
    text: str
    lines_above: int
    is_last: bool

    def step_over(self, mark: str, position: int) -> int:
        if not self.text.startswith(mark, position):
            raise self._not_json(json.JSONDecodeError(f"Expecting {mark!r}", self.text, position))
        return _skip_space(self.text, position + 1)

    def decode(self, start: int) -> tuple[Any, int]:
        """The value at `start`, and the position of whatever comes next."""
        try:
            value, end = _DECODER.raw_decode(self.text, start)
        except json.JSONDecodeError as error:
            raise self._not_json(error) from None
        except RecursionError:
            raise InputError("the JSON is nested too deeply") from None
        except ValueError as error:  # a repeated key, or an integer of thousands of digits
            raise InputError(str(error)) from None
        return value, _skip_space(self.text, end)

    def _not_json(self, error: json.JSONDecodeError) -> InputError:
        line = self.lines_above + error.lineno
        at_the_end = error.msg.startswith("Unterminated") or _skip_space(self.text, error.pos) == len(self.text)
        if at_the_end and self.is_last:
            return InputError(f"not valid JSON: the file is cut off at line {line}")
        return InputError(f"not valid JSON: {error.msg.removesuffix(' at')} at line {line}, column {error.colno}")


def _members(passage: _Passage, start: int, numbers: Iterator[int]) -> Generator[tuple[str, str, Any], None, int]:
    """Yields the records of the array or object at `start`, and returns the position after it."""
    text = passage.text
    closer = "]" if text[start] == "[" else "}"
    position, first = _skip_space(text, start + 1), True
    while not text.startswith(closer, position):
        name = str(next(numbers))
        place = f"dialogue {name}"
        with located(place):
            position = position if first else passage.step_over(",", position)
            if closer == "}":
                passage.step_over('"', position)
                name, position = passage.decode(position)
                position = passage.step_over(":", position)
                place += f" ({reprlib.repr(name)})"
        with located(place):
            record, position = passage.decode(position)
        yield place, name, record
        first = False
    return _skip_space(text, position + 1)


def _skip_space(text: str, position: int) -> int:
    return space.end() if (space := _SPACE.match(text, position)) else position


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Builds an object. Left to itself, `json` keeps a repeated key's last value and loses the rest."""
    record = dict(pairs)
    if len(record) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} occurs twice in one object")
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)
