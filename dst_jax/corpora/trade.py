"""WOZ 2.0, and TRADE's `*_dials.json`, which puts MultiWOZ into the same structure."""

from typing import Any

from dst_jax.corpora.conventions import standard_id, standard_state
from dst_jax.dialogue import Dialogue
from dst_jax.errors import InputError, located


def is_dialogue(record: Any) -> bool:
    return isinstance(record, dict) and "dialogue_idx" in record and "dialogue" in record


def to_dialogue(record: dict[str, Any], default_id: str) -> Dialogue:
    if not isinstance(record["dialogue"], list):
        raise InputError('"dialogue" must be a list of turns')
    turns = []
    for number, turn in enumerate(record["dialogue"], 1):
        with located(f"turn {number}"):
            turns.append(_our_turn(turn))
    dialogue = Dialogue.from_json({"id": record["dialogue_idx"], "turns": turns}, default_id)
    return Dialogue(standard_id(dialogue.id), dialogue.turns)


def _our_turn(turn: Any) -> dict[str, Any]:
    try:
        informed = (belief["slots"] for belief in turn["belief_state"] if belief.get("act") != "request")
        state = standard_state((slot, label) for pairs in informed for slot, label in pairs)
        return {"system": turn["system_transcript"].strip(), "user": turn["transcript"].strip(), "state": state}
    except KeyError as error:
        raise InputError(f"the key {error} is missing") from None
    except (AttributeError, TypeError, ValueError):
        raise InputError(
            'expected text in "system_transcript" and "transcript", '
            'and in "belief_state" a list of {"slots": [["slot", "value"]]}'
        ) from None
