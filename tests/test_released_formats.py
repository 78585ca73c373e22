"""What a release saved must open in every later one. `record_format.py` writes the folders; never change one."""

import json
from pathlib import Path

import pytest
from training_runs import hasty_compilation  # noqa: F401

from dst_jax import Tracker, conversation, model_folder

RELEASED = Path(__file__).with_name("released")
RECORDS = sorted(RELEASED.glob("*/*/recorded.json"))


def test_todays_formats_are_recorded():
    paths = list(RELEASED.glob(f"{model_folder.FORMAT_VERSION}/*/tracker.json"))
    assert {json.loads(path.read_bytes())["architecture"] for path in paths} == {"htsi", "correctable"}
    versions = {json.loads(path.read_bytes())["conversation"]["format_version"] for path in RECORDS}
    assert conversation.FORMAT_VERSION in versions


@pytest.mark.parametrize("path", RECORDS, ids=lambda path: "/".join(path.parts[-3:-1]))
def test_a_released_model_gives_its_recorded_states(path):
    recorded, tracker = json.loads(path.read_bytes()), Tracker.load(path.parent, warm=False)
    assert tracker.track(recorded["dialogues"]) == recorded["states"]
    restored = tracker.restore(recorded["conversation"])
    assert restored.state == recorded["state"]
    assert restored.confidence == pytest.approx(recorded["confidence"], abs=2e-3)
