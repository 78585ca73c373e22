"""Scores as text for people."""

from collections.abc import Mapping


def format_scores(scores: Mapping[str, float | int]) -> str:
    """A line for each score, with fractions in percent."""
    cells = {
        name.replace("_", " ").capitalize().replace("f1", "F1"): (
            f"{value:,}" if isinstance(value, int) else f"{value:.2%}"
        )
        for name, value in scores.items()
    }
    width = max(map(len, cells), default=0)
    return "\n".join(f"{name:<{width}}  {value:>7}" for name, value in cells.items())
