"""A Correctable-DST model that tracks. Each turn feeds on the model's own previous state."""

import dataclasses
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

from dst_jax.dialogue import Dialogue, Schema, State, Turn
from dst_jax.models.contract import Belief
from dst_jax.models.correctable.codec import Codec, Lexicon, Tokens
from dst_jax.models.correctable.inputs import Framer
from dst_jax.models.correctable.network import Network
from dst_jax.models.correctable.settings import Settings
from dst_jax.models.correctable.stepper import Outcome, Situation, Stepper
from dst_jax.nn.bart import BartShape
from dst_jax.nn.parameters import Blueprint, Params


@dataclasses.dataclass
class LiveSession:
    turns: Sequence[Tokens] = ()
    state: State = dataclasses.field(default_factory=dict)

    @property
    def nbytes(self) -> int:
        return sum(map(sys.getsizeof, self.turns))

    def copy(self) -> "LiveSession":
        return dataclasses.replace(self)


class Correctable:
    """Holds no weights, so one set of compiled functions serves every checkpoint of a run."""

    architecture = "correctable"

    def __init__(
        self, settings: Settings, shape: BartShape, lexicon: Lexicon, slot_vector_width: int | None, schema: Schema
    ) -> None:
        self.settings, self.shape, self.schema, self._slot_vector_width = settings, shape, schema, slot_vector_width
        self.codec = Codec(lexicon, schema, shape.vocabulary)
        self.framer = Framer(self.codec, settings, shape.positions)
        self.blueprint = Blueprint(partial(Network, settings, shape, self.codec, slot_vector_width))
        self.param_shapes = self.blueprint.shapes
        self.stepper = Stepper(self.blueprint.fill, self.codec, self.framer, settings.draft_tokens)

    def to_json(self) -> dict[str, Any]:
        return {
            "settings": dataclasses.asdict(self.settings),
            "backbone": dataclasses.asdict(self.shape),
            "slot_vector_width": self._slot_vector_width,
            "lexicon": vars(self.codec.lexicon),
        }

    def warm(self, params: Params) -> None:
        self.stepper.warm(params)

    def start(self) -> LiveSession:
        return LiveSession()

    def update(self, params: Params, sessions: Sequence[LiveSession], turns: Sequence[Turn]) -> list[Belief]:
        """One at a time, as only those shapes are warm."""
        tokens = [self.framer.turn(turn.system, turn.user) for turn in turns]
        return [self._advance(params, [each], [turn])[0].belief for each, turn in zip(sessions, tokens, strict=True)]

    def track(self, params: Params, dialogues: Sequence[Dialogue]) -> list[list[Belief]]:
        return [[outcome.belief for outcome in outcomes] for outcomes in self.outcomes(params, dialogues)]

    def outcomes(self, params: Params, dialogues: Sequence[Dialogue]) -> list[list[Outcome]]:
        """The dialogues advance together, one turn at a time."""
        turns = [self.framer.turns(dialogue) for dialogue in dialogues]
        sessions, found = [self.start() for _ in turns], [list[Outcome]() for _ in turns]
        going, number = list(range(len(turns))), 0
        while going := [index for index in going if len(turns[index]) > number]:
            outcomes = self._advance(params, [sessions[i] for i in going], [turns[i][number] for i in going])
            for index, outcome in zip(going, outcomes, strict=True):
                found[index].append(outcome)
            number += 1
        return found

    def _advance(self, params: Params, sessions: Sequence[LiveSession], turns: Sequence[Tokens]) -> list[Outcome]:
        situations = [
            Situation(self.framer.recent([*session.turns, turn], len(session.turns) + 1), session.state)
            for session, turn in zip(sessions, turns, strict=True)
        ]
        outcomes = self.stepper.step(params, situations)
        for session, situation, outcome in zip(sessions, situations, outcomes, strict=True):
            session.turns, session.state = situation.turns, outcome.belief.state
        return outcomes


def restore(record: dict[str, Any], schema: Schema) -> Correctable:
    """The inverse of `Correctable.to_json`."""
    settings, shape = Settings(**record["settings"]), BartShape(**record["backbone"])
    lexicon = Lexicon(**record["lexicon"])
    for part in settings, shape, lexicon:
        _check_types(part)
    return Correctable(settings, shape, lexicon, record["slot_vector_width"], schema)


def _check_types(part: Any) -> None:
    """A wrong type in a saved model would otherwise surface only as a turn compiles."""
    in_json: dict[Any, Any] = {float: int | float, dict[str, Any]: dict}
    for field in dataclasses.fields(part):
        if not isinstance(value := getattr(part, field.name), in_json.get(field.type, field.type)):
            raise TypeError(f"{field.name} is {value!r}")
