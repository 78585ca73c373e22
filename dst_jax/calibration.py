"""From a model's own probabilities to the share of such predictions that were right on dev."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from dst_jax.dialogue import Dialogue, acceptable
from dst_jax.models.contract import Belief

# Each point of the curve rests on at least this many predictions.
_BIN_SIZE = 50
_MAX_BINS = 20


@dataclass(frozen=True)
class Calibration:
    """A rising curve through these points, from (0, 0) to (1, 1). With no points it changes nothing."""

    raw: Sequence[float] = ()
    right: Sequence[float] = ()

    def __post_init__(self) -> None:
        points = np.array([[0, *self.raw, 1], [0, *self.right, 1]], float)
        if not (np.diff(points) >= 0).all():
            raise ValueError("the calibration is not a rising curve")

    def __call__(self, confidence: Mapping[str, float]) -> dict[str, float]:
        calibrated = np.interp(list(confidence.values()), [0, *self.raw, 1], [0, *self.right, 1])
        return dict(zip(confidence, calibrated.tolist(), strict=True))

    @classmethod
    def fit(cls, gold: Iterable[Dialogue], beliefs: Iterable[Iterable[Belief]]) -> "Calibration":
        from scipy.optimize import isotonic_regression  # Slow to import, and tracking never comes here.

        raw, right = outcomes(gold, beliefs)
        if (count := min(_MAX_BINS, len(raw) // _BIN_SIZE)) < 2:
            return cls()
        bins = np.array_split(np.argsort(raw, kind="stable"), count)
        # Half a mistake in each bin, since a few predictions cannot show certainty.
        shares = [(right[members].sum() + 0.5) / (len(members) + 1) for members in bins]
        return cls(sorted(float(raw[members].mean()) for members in bins), isotonic_regression(shares).x.tolist())


UNCALIBRATED = Calibration()


def outcomes(
    gold: Iterable[Dialogue], beliefs: Iterable[Iterable[Belief]]
) -> tuple[Float[np.ndarray, " N"], Bool[np.ndarray, " N"]]:
    """The confidence in each slot that is set in the prediction or the gold, and whether it is right."""

    def pairs() -> Iterator[tuple[float, bool]]:
        for dialogue, believed in zip(gold, beliefs, strict=True):
            for turn, (state, confidence) in zip(dialogue.turns, believed, strict=True):
                labels = turn.state or {}
                for slot, probability in confidence.items():
                    if slot in state or slot in labels:
                        yield probability, state.get(slot) in acceptable(labels.get(slot, ()))

    table = np.array(list(pairs())).reshape(-1, 2)
    return table[:, 0], table[:, 1].astype(bool)
