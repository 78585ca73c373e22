"""Confidence, mapped to how often such a prediction was right."""

import numpy as np
import pytest

from dst_jax import Dialogue, Turn
from dst_jax.calibration import Calibration


def predictions(count, seed):
    """A model that is right only as often as the cube of its confidence, and is sure of a slot that is never set."""
    rng = np.random.default_rng(seed)
    confidence = rng.uniform(0.3, 1, count)
    right = rng.random(count) < confidence**3
    gold = [Dialogue("d", (Turn("", "", {"area": "north" if is_right else "south"}),)) for is_right in right]
    return gold, [[({"area": "north"}, {"area": each, "unset": 0.5})] for each in confidence]


def test_it_recovers_the_true_curve_from_set_slots_alone():
    calibration = Calibration.fit(*predictions(20_000, seed=0))
    raw = np.linspace(0, 1, 41)
    calibrated = np.array(list(calibration(dict(enumerate(raw))).values()))
    np.testing.assert_allclose(calibrated, raw**3, atol=0.04)
    assert (np.diff(calibrated) >= 0).all()


def test_a_few_predictions_change_nothing():
    assert Calibration.fit(*predictions(60, seed=0))({"area": 0.7}) == pytest.approx({"area": 0.7})
    assert Calibration.fit([], [])({"area": 0.7}) == pytest.approx({"area": 0.7})


def test_a_missed_slot_is_a_mistake_and_any_acceptable_value_is_right():
    def fitted(label, state):
        gold = [Dialogue("d", (Turn("", "", {"area": label}),))] * 200
        return Calibration.fit(gold, [[(state, {"area": 0.8})]] * 200)({"area": 0.8})["area"]

    assert fitted("north", {}) < 0.02
    assert 0.98 < fitted(("centre", "center"), {"area": "center"}) < 1
