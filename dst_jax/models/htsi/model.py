"""A DST-HTSI model that tracks: many dialogues in packs, or one conversation turn by turn."""

import dataclasses
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import repeat
from typing import Any

import jax

from dst_jax.dialogue import Dialogue, Schema, Turn
from dst_jax.models.contract import Belief, full_precision
from dst_jax.models.htsi.examples import dialogue_words, with_history
from dst_jax.models.htsi.forms import no_lexicon
from dst_jax.models.htsi.layout import Text
from dst_jax.models.htsi.live import LiveSession, LiveSteps
from dst_jax.models.htsi.network import Decision, Network
from dst_jax.models.htsi.packing import Packer, Size, pack_dialogues, stack
from dst_jax.models.htsi.pieces import BertSpec, Splitter
from dst_jax.models.htsi.settings import Settings
from dst_jax.models.htsi.speller import Speller
from dst_jax.models.htsi.transcript import Transcript
from dst_jax.models.htsi.vocabulary import Vocabulary
from dst_jax.nn.parameters import Blueprint, Params

# A dialogue goes in the first shape that it fits, or else is tracked turn by turn.
_PACKS = Size(turns=16, words=544, longest_turn=64), Size(turns=32, words=1152, longest_turn=112)
# Eq. 8's memory grows as the square of a pack's turns times slots. Past this, turn by turn is as quick.
_MAX_CELLS = 2048
_LANES = 32


class Htsi:
    """Holds no weights, so one set of compiled functions serves every checkpoint of a run."""

    architecture = "htsi"

    def __init__(self, settings: Settings, vocabulary: Vocabulary, schema: Schema, bert: BertSpec | None) -> None:
        self.settings, self.vocabulary, self.schema, self.bert = settings, vocabulary, schema, bert
        splitter = Splitter(bert) if bert else None
        self.packer = Packer(vocabulary, splitter)
        self.speller = Speller(vocabulary, splitter.is_word if splitter else no_lexicon)
        self.blueprint = Blueprint(partial(Network, settings, vocabulary, schema, bert.shape if bert else None))
        self.param_shapes, self.network = self.blueprint.shapes, self.blueprint.fill
        self._live = LiveSteps(self.network, self.packer, settings, len(schema.slots))
        self._track_packs = jax.jit(self._trace_packs)

    def to_json(self) -> dict[str, Any]:
        record = {"settings": dataclasses.asdict(self.settings), "vocabulary": dataclasses.asdict(self.vocabulary)}
        return record | ({"bert": self.bert.to_json()} if self.bert else {})

    def warm(self, params: Params) -> None:
        self._live.warm(params)

    def start(self) -> LiveSession:
        return LiveSession(self._live, Transcript(self.speller, self.schema))

    def update(self, params: Params, sessions: Sequence[LiveSession], turns: Sequence[Turn]) -> list[Belief]:
        """Every turn goes to the device before any result is awaited."""
        words = list(map(LiveSession.words_of, sessions, turns))
        readings = self._live.read(params, words, [session.copy_only for session in sessions])
        decisions = list(map(LiveSession.advance, sessions, repeat(params), words, readings))
        return list(map(LiveSession.belief, sessions, turns, decisions))

    def track(self, params: Params, dialogues: Sequence[Dialogue]) -> list[list[Belief]]:
        words = [dialogue_words(dialogue) for dialogue in dialogues]
        if not self.settings.hierarchical:
            words = [with_history(turns) for turns in words]
        left, groups = dict(enumerate(map(self.packer.size, words))), []
        per_call = 1 if jax.default_backend() == "cpu" else 64
        for shape in (shape for shape in _PACKS if shape.turns * len(self.schema.slots) <= _MAX_CELLS):
            packs = pack_dialogues({index: left.pop(index) for index in list(left) if left[index].fits(shape)}, shape)
            groups += [(shape, packs[start : start + per_call]) for start in range(0, len(packs), per_call)]

        def track_group(shape: Size, group: list[list[int]]) -> dict[int, list[Belief]]:
            transcripts = {index: Transcript(self.speller, self.schema) for pack in group for index in pack}
            texts = [
                self.packer.encode([words[i] for i in pack], [transcripts[i].copy_only for i in pack], shape)
                for pack in group + [[]] * (per_call - len(group))
            ]
            decisions = jax.device_get(self._track_packs(params, stack(texts)))
            beliefs: dict[int, list[Belief]] = {}
            for pack, *decision in zip(group, *decisions, strict=False):
                rows = zip(*decision, strict=True)
                for index in pack:
                    turns = dialogues[index].turns
                    beliefs[index] = [transcripts[index].belief_after(turn, *next(rows)) for turn in turns]
            return beliefs

        # While one thread waits for the device, the others prepare and read back their packs.
        with ThreadPoolExecutor(3) as pool:
            done = pool.map(lambda job: track_group(*job), groups)
            tracked = {index: beliefs for group in done for index, beliefs in group.items()}
        for index in left:
            session = self.start()
            tracked[index] = [self.update(params, [session], [turn])[0] for turn in dialogues[index].turns]
        return [tracked[index] for index in range(len(dialogues))]

    @full_precision
    def _trace_packs(self, params: Params, texts: Text) -> Decision:
        track = partial(self.network(params).track, lanes=_LANES)
        if len(texts.words) > 1:
            return jax.vmap(track)(texts)
        # An axis of length 1 would cost a CPU its fastest products.
        return jax.tree.map(lambda x: x[None], track(jax.tree.map(lambda x: x[0], texts)))


def restore(record: dict[str, Any], schema: Schema) -> Htsi:
    """The inverse of `Htsi.to_json`."""
    bert = BertSpec.from_json(record["bert"]) if "bert" in record else None
    return Htsi(Settings(**record["settings"]), Vocabulary(**record["vocabulary"]), schema, bert)
