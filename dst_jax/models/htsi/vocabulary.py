"""The words and values that a model knows, and words as arrays."""

import functools
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Int

from dst_jax.dialogue import Dialogue, Schema, acceptable, domain_and_type
from dst_jax.models.htsi.examples import Example, Value, make_example, value_words
from dst_jax.models.htsi.forms import IsWord
from dst_jax.models.htsi.slot_kinds import SlotKinds, survey
from dst_jax.models.htsi.words import MARKERS, UNKNOWN_ID, plain, plain_words, remembered, shape

# The features of an encoded word. COLUMN is its place in the decoder's output distribution.
FEATURES = ID, SHAPE, PREFIX, COLUMN = range(4)
_PREFIX_LETTERS = 4


@dataclass(frozen=True)
class Vocabulary:
    words: Sequence[str]  # Plain forms: the markers, then those that the decoder can generate, then the rest.
    generable: int
    labels: Mapping[str, Sequence[str]]  # Each slot's, the commonest first, each in its commonest spelling.
    lower_case_values: bool
    # See `SlotKinds`.
    closed_slots: Sequence[str] = ()
    copied_slots: Sequence[str] = ()
    forms: Mapping[str, Sequence[str]] = field(default_factory=dict)
    pm_hours: Mapping[str, Sequence[int]] = field(default_factory=dict)
    slips: Sequence[str] = ()

    @functools.cached_property
    def ids(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.words)}

    @functools.cached_property
    def spellings(self) -> dict[Value, dict[str, str]]:
        """For each known value, its label in each slot that has had it."""
        spellings: dict[Value, dict[str, str]] = {}
        for slot, labels in self.labels.items():
            for label in labels:
                spellings.setdefault(plain_words(label), {})[slot] = label
        return spellings

    def encode(self, words: Iterable[str], copy_only: dict[str, int]) -> Int[np.ndarray, "N 4"]:
        """`copy_only` belongs to the dialogue. It gains a column for each word that the decoder cannot generate."""
        ids, generable = self.ids, self.generable
        features: list[int] = []
        for word in words:
            form, word_shape, prefix = _spelling(word)
            column = word_id = ids.get(form, UNKNOWN_ID)
            if not UNKNOWN_ID < word_id < generable:
                column = copy_only.setdefault(form, generable + len(copy_only))
            features += word_id, word_shape, prefix, column
        return np.array(features, np.int32).reshape(-1, len(FEATURES))

    def column(self, form: str, copy_only: dict[str, int]) -> int:
        """Where the decoder finds a plain word, or UNKNOWN_ID if it can neither generate nor copy it."""
        word_id = self.ids.get(form, UNKNOWN_ID)
        return word_id if UNKNOWN_ID < word_id < self.generable else copy_only.get(form, UNKNOWN_ID)


@remembered
def _spelling(word: str) -> tuple[str, int, int]:
    form = plain(word)
    return form, int(shape(word)), zlib.crc32(form[:_PREFIX_LETTERS].encode(errors="surrogatepass")) >> 1


def build_vocabulary(
    dialogues: Sequence[Dialogue],
    schema: Schema,
    is_word: IsWord,
    *,
    min_dialogues: int,
    generate_any_word: bool,
    follow_label_case: bool,
    infer_slot_kinds: bool,
) -> tuple[Vocabulary, list[Example]]:
    """Keeps the words found in `min_dialogues` or more, and any that a slot's name or an unsaid value needs.

    The dialogues come back as examples, with their values as the decoder should write them.
    """
    counts = Counter(item for dialogue in dialogues for turn in dialogue.turns for item in (turn.state or {}).items())
    commonest: defaultdict[str, dict[Value, str]] = defaultdict(dict)
    for (slot, label), _ in counts.most_common():
        if value := value_words(label):
            commonest[slot].setdefault(value, acceptable(label)[0])
    labels = {slot: list(commonest[slot].values()) for slot in schema.slots}
    kinds, examples = SlotKinds(set(), set(), {}, {}, []), [make_example(dialogue, schema) for dialogue in dialogues]
    if infer_slot_kinds:
        kinds, examples = survey(examples, list(labels.values()), is_word)

    in_text: Counter[str] = Counter()
    in_values: Counter[str] = Counter()
    unsaid: set[str] = set()
    values_have_capitals = False  # In the text, whatever the labels have.
    for example in examples:
        written = set().union(*example.turns)
        said = set(map(plain, written))
        labelled = {word for state in example.states for value in state.values() for word in value}
        in_text.update(said)
        in_values.update(labelled)
        unsaid |= labelled - said
        values_have_capitals = values_have_capitals or any(w != w.lower() and plain(w) in labelled for w in written)
    generable = unsaid | {word for word, count in in_values.items() if count >= min_dialogues}
    generable |= {word for place in kinds.closed for value in commonest[schema.slots[place]] for word in value}
    known = {word for word, count in in_text.items() if count >= min_dialogues}
    known |= {word for slot in schema.slots for part in domain_and_type(slot) for word in plain_words(part)}
    labels_are_lower = all(text == text.lower() for text in (acceptable(label)[0] for _, label in counts))
    words = [*MARKERS, *sorted(generable), *sorted(known - generable - set(MARKERS))]
    vocabulary = Vocabulary(
        words=words,
        generable=len(words) if generate_any_word else len(MARKERS) + len(generable),
        labels=labels,
        lower_case_values=follow_label_case and values_have_capitals and labels_are_lower,
        closed_slots=[schema.slots[place] for place in sorted(kinds.closed)],
        copied_slots=[schema.slots[place] for place in sorted(kinds.copied)],
        forms={schema.slots[place]: sorted(forms) for place, forms in sorted(kinds.forms.items())},
        pm_hours={schema.slots[place]: hours for place, hours in sorted(kinds.pm_hours.items())},
        slips=kinds.slips,
    )
    return vocabulary, examples
