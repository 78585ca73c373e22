"""The records of a JSON file, whether it has one a line or all of them in an array."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from dst_jax.errors import InputError, located

_NOT_SPACE = re.compile(r"[^\s\ufeff]")  # joined files keep their byte-order marks


def json_records(text: str) -> Iterator[tuple[str, int, Any]]:
    """Yields each record with its place: ("line", 3, record), or in an array ("dialogue", 3, record)."""
    line, start, end, items = 1, 0, 0, 0
    while found := _NOT_SPACE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        with located(f"line {line}"):
            value, end = _decode(text, start)
        if isinstance(value, list):
            yield from (("dialogue", number, record) for number, record in enumerate(value, items + 1))
            items += len(value)
        else:
            yield "line", line, value


def _decode(text: str, start: int) -> tuple[Any, int]:
    try:
        return _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        if error.msg.startswith("Unterminated") or not _NOT_SPACE.search(text, error.pos):
            raise InputError("not valid JSON: the file is cut off") from None
        cause = error.msg.removesuffix(" at")
        raise InputError(f"not valid JSON: {cause} at line {error.lineno}, column {error.colno}") from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply") from None
    except ValueError as error:  # a repeated key, or an integer of thousands of digits
        raise InputError(str(error)) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Builds an object. Left to itself, `json` keeps a repeated key's last value and loses the rest."""
    record = dict(pairs)
    if len(record) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} occurs twice in one object")
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)
