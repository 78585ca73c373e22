"""The one error that reports a user's mistake, and the end of a run that was asked to stop."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad data, settings or arguments. The message names the place and the cause."""


class Stopped(SystemExit):
    """A signal ended a run, which was saved first. Left uncaught, it exits as a shell expects of that signal."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(128 + signal_number)


@contextmanager
def located(place: object) -> Iterator[None]:
    """Puts `place` in front of the message of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest known one or else all of them."""
    choices = sorted(known)
    nearest = difflib.get_close_matches(name, choices, n=1)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(choices)}."
    return InputError(f"unknown {kind} {name!r}. {hint}")


def first_line(error: Exception) -> str:
    """Of another library's message, whose other lines advise that library's users."""
    return str(error).strip().partition("\n")[0]
