import math

import pytest

from dst_jax.corpora import MULTIWOZ_SLOTS, read_split
from dst_jax.dialogue import Dialogue, Turn
from dst_jax.errors import InputError
from dst_jax.evaluation import format_scores, score


def dialogue(*states):
    return Dialogue("d", tuple(Turn("", "", state) for state in states))


def test_a_worked_example():
    gold = [dialogue({}, {"a": "1"}, {"a": "1", "b": "2"}), dialogue({"a": "1"}, {"a": "3"})]
    predicted = [[{}, {"a": "9"}, {"a": "9", "b": "2"}], [{"a": "1", "c": "4"}, {"a": "3"}]]
    assert score(gold, predicted, "abcd") == pytest.approx(
        {
            "joint_goal_accuracy": 2 / 5,
            "final_joint_goal_accuracy": 1 / 2,
            "slot_accuracy": 17 / 20,
            "slot_f1": 2 * 3 / (5 + 6),
            "average_goal_accuracy": (0 + 1 / 2 + 1 + 1) / 4,
            "relative_slot_accuracy": (0 + 0 + 1 / 2 + 1 / 2 + 1) / 5,
            "flexible_goal_accuracy": (1 + 0 + 1 - math.exp(-0.5) + 0 + 1) / 5,
            "dialogues": 2,
            "turns": 5,
        }
    )


@pytest.mark.parametrize(
    ("gold", "predicted", "right"),
    [
        ({"a": ("6 pm", "18:00")}, {"a": "18:00"}, True),
        ({"a": "north"}, {"a": "North"}, False),
        ({"a": "north east"}, {"a": "north"}, False),
        ({"a": "east|west"}, {"a": "east"}, False),
        ({"a": "dontcare"}, {}, False),
        ({}, {"a": "dontcare"}, False),
        ({}, {}, True),
    ],
)
def test_matching_is_exact(gold, predicted, right):
    scores = score([dialogue(gold)], [[predicted]], [])
    assert scores["joint_goal_accuracy"] == scores["slot_accuracy"] == scores["slot_f1"] == right


def test_slot_accuracy_counts_slots_outside_the_schema():
    assert score([dialogue({"b": "1"})], [[{"c": "1"}]], ["a"])["slot_accuracy"] == pytest.approx(1 / 3)


def test_flexible_credit_grows_with_the_age_of_a_mistake():
    gold = dialogue({"a": "1"}, {"a": ("1", "one")}, {"a": "1"}, {"a": "1", "b": "2"})
    credit = 0 + (1 - math.exp(-0.5)) + (1 - math.exp(-1)) + 0
    assert score([gold], [[{}] * 4], [])["flexible_goal_accuracy"] == pytest.approx(credit / 4)


def test_forgetting_a_slot_after_an_exact_turn_is_a_new_mistake():
    assert score([dialogue({"a": "1"}, {"a": "1"})], [[{"a": "1"}, {}]], [])["flexible_goal_accuracy"] == 0.5


@pytest.mark.parametrize(
    ("gold", "predicted", "message"),
    [
        ([dialogue({})], [], "1 gold dialogues, but predictions for 0"),
        ([dialogue({}, {})], [[{}]], "dialogue 'd': 2 turns, but 1 predicted"),
        ([dialogue(None)], [[{}]], "dialogue 'd': turn 1: no gold"),
        ([], [], "no turns"),
    ],
)
def test_nothing_is_left_out_of_the_denominator(gold, predicted, message):
    with pytest.raises(InputError, match=message):
        score(gold, predicted, [])


def test_the_table_is_in_percent():
    assert format_scores({"slot_f1": 0.5, "turns": 7368}) == "Slot F1   50.00%\nTurns      7,368"


def test_published_scores_are_reproduced(real_data):
    gold = read_split(real_data / "predictions/t5_attraction_gold.jsonl", None)
    predicted = read_split(real_data / "predictions/t5_attraction_predicted.jsonl", None)
    scores = score(gold, [[turn.state for turn in each.turns] for each in predicted], MULTIWOZ_SLOTS)
    published = {
        "joint_goal": 33.47,
        "slot": 96.54,
        "average_goal": 24.57,
        "relative_slot": 18.26,
        "flexible_goal": 64.99,
    }
    assert {name: round(100 * scores[f"{name}_accuracy"], 2) for name in published} == published
