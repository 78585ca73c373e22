"""`Tracker`: the interface to a trained model of any architecture."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from dst_jax import buckets, compilations, evaluation, hub
from dst_jax.calibration import UNCALIBRATED, Calibration
from dst_jax.conversation import Conversation, replay
from dst_jax.corpora import require_labels
from dst_jax.dialogue import Dialogue, Schema, State
from dst_jax.errors import InputError, located
from dst_jax.evaluation.insides import Insides
from dst_jax.model_card import write_card
from dst_jax.model_folder import FILES, SavedModel, load_model, save_model
from dst_jax.models import architecture_module
from dst_jax.models.contract import Belief, Model
from dst_jax.nn.parameters import Params

SHIPPED_MODEL = Path(__file__).parent / "pretrained" / "multiwoz"
# Enough dialogues to fill a model's batches evenly.
CHUNK = 512

Dialogues = Iterable[Dialogue | Mapping[str, Any]]


class Tracker:
    """A trained model. It holds no conversation, so one serves any number of them, in any number of threads."""

    def __init__(self, model: Model, params: Params, calibration: Calibration = UNCALIBRATED) -> None:
        self._model, self._params, self._calibration = model, params, calibration

    @classmethod
    def load(cls, folder: str | os.PathLike[str] | None = None, *, warm: bool = True) -> "Tracker":
        """Opens a saved model: a folder, a `gs://` path, a Hugging Face Hub name, or by default the shipped one.

        With `warm=False` it returns sooner, and a live turn compiles what it needs when it first needs it.
        """
        saved = open_model(SHIPPED_MODEL if folder is None else folder)
        if warm:
            with compilations.cached():
                saved.model.warm(saved.params)
        return cls(*saved)

    def save(self, folder: str | os.PathLike[str], *, dtype: str = "float32") -> None:
        """`dtype="float16"` halves the file, and `"int8"` quarters it. Tracking computes in float32 regardless."""
        with buckets.local_output(buckets.locate(folder)) as local:
            save_model(local, SavedModel(self._model, self._params, self._calibration), dtype)
            write_card(local, self._model)

    @property
    def schema(self) -> Schema:
        return self._model.schema

    def start(self, state: Mapping[str, str | None] | None = None) -> Conversation:
        """A new conversation. Each value of `state` is as if given to `Conversation.set`."""
        conversation = Conversation(self._model, self._params, self._calibration)
        for slot, value in (state or {}).items():
            conversation.set(slot, value)
        return conversation

    def restore(self, saved: Mapping[str, Any] | str | bytes) -> Conversation:
        """The conversation that `Conversation.to_json` gave, as a dict or as JSON text. Its turns are read again."""
        conversation = self.start()
        with located("the saved conversation"):
            replay(saved, conversation)
        return conversation

    def track(self, dialogues: Dialogues) -> list[list[State]]:
        """For each dialogue, the state after each turn. A dialogue may be a dict in the JSON Lines format."""
        return list(self.stream(dialogues))

    def stream(self, dialogues: Dialogues) -> Iterator[list[State]]:
        """What `track` lists, from any iterable and in memory that does not grow with it."""
        for beliefs in raw_beliefs(self._model, self._params, _parsed(dialogues)):
            yield [belief.state for belief in beliefs]

    def evaluate(
        self, dialogues: Dialogues, protocol: evaluation.Protocol = evaluation.DEFAULT_PROTOCOL
    ) -> evaluation.Scores:
        """Tracks labelled dialogues, without their labels, and scores the result."""
        gold = list(_parsed(dialogues))
        require_labels(gold)
        return evaluation.score(gold, self.track(gold), self.schema.slots, protocol)

    def check(self, dialogues: Dialogues) -> None:
        """Raises at once for a dialogue past the architecture's limits on words, characters or turns."""
        lesson = architecture_module(self._model.architecture, "lesson")
        lesson.check_limits(map(Dialogue.without_labels, _parsed(dialogues)))

    def inspect(self, dialogue: Dialogue | Mapping[str, Any]) -> Insides:
        """DST-HTSI's attention at the dialogue's last turn, or the sets of Correctable-DST's detector at each turn."""
        (parsed,) = _parsed([dialogue])
        inspection = architecture_module(self._model.architecture, "inspection")
        return inspection.inspect(self._model, self._params, parsed.without_labels())


def open_model(folder: str | os.PathLike[str]) -> SavedModel:
    if hub.is_name(name := os.fspath(folder)):
        with located(name):
            folder = hub.download(name, FILES)
    with buckets.local_copy(buckets.locate(folder)) as local:
        return load_model(local)


def raw_beliefs(model: Model, params: Params, dialogues: Iterable[Dialogue]) -> Iterator[list[Belief]]:
    """Each dialogue's states, with confidence that is not yet calibrated. The model never sees the labels."""
    unlabelled = map(Dialogue.without_labels, dialogues)
    while chunk := list(itertools.islice(unlabelled, CHUNK)):
        yield from model.track(params, chunk)


def _parsed(dialogues: Dialogues) -> Iterator[Dialogue]:
    if isinstance(dialogues, Dialogue | Mapping | str):
        raise InputError(f"expected a list of dialogues, not one {type(dialogues).__name__}")
    for number, dialogue in enumerate(dialogues, 1):
        with located(f"dialogue {number}"):
            parsed = dialogue if isinstance(dialogue, Dialogue) else Dialogue.from_json(dialogue, str(number))
        yield parsed
