"""DST-HTSI in slow, plain NumPy: one dialogue, one turn, one slot and one word at a time.

It follows the paper and docs/htsi.md, and shares no code with the model. Text is words between spaces.
"""

import numpy as np

MARKERS = UNKNOWN, START, SEPARATOR, END = " unk", " sos", " sep", " eos"
GATES = "none", "dontcare", "ptr"


def softmax(x):
    exp = np.exp(x - x.max())
    return exp / exp.sum()


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gelu(x):
    return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


class PaperReading:
    def __init__(self, weights, vocabulary, slots, switches):
        self.weights = {name: np.asarray(array, np.float64) for name, array in weights.items()}
        self.vocabulary, self.slots, self.switches = list(vocabulary), slots, switches
        self.table = self.weights["encoder/embedding/embedding"]
        self.width = self.table.shape[1]
        self.phi = not any(value for name, value in switches.items() if name.endswith(("_attention", "_interaction")))

    def linear(self, name, x):
        return x @ self.weights[f"{name}/kernel"] + self.weights.get(f"{name}/bias", 0)

    def norm(self, name, x):
        return (x - x.mean()) / np.sqrt(x.var() + 1e-6) * self.weights[f"{name}/scale"] + self.weights[f"{name}/bias"]

    def mha(self, name, query, memory, distance_table=None, distances=None):  # Eq. 1
        q = self.linear(f"{name}/query", query)
        k, v = self.linear(f"{name}/key", np.array(memory)), self.linear(f"{name}/value", np.array(memory))
        heads = []
        for head, part in enumerate(np.split(np.arange(self.width), self.switches["heads"])):
            scores = k[:, part] @ q[part] / np.sqrt(len(part))
            if distance_table:
                by_distance = self.weights[f"{distance_table}/table"][head]
                scores += [by_distance[min(distance, len(by_distance) - 1)] for distance in distances]
            heads.append(softmax(scores) @ v[:, part])
        return self.linear(f"{name}/output", np.concatenate(heads))

    def attention_block(self, name, query, *memory):
        return self.norm(f"{name}/norm", query + self.mha(f"{name}/attention", query, *memory))

    def feed_forward(self, name, x):
        return self.norm(f"{name}/norm", x + self.linear(f"{name}/contract", gelu(self.linear(f"{name}/expand", x))))

    def layer(self, name, query, *memory):
        return self.feed_forward(f"{name}/feed_forward", self.attention_block(f"{name}/self_attention", query, *memory))

    def embed(self, word):
        return self.table[self.vocabulary.index(word if word in self.vocabulary else UNKNOWN)] * np.sqrt(self.width)

    def encode(self, words):  # Eq. 3
        rates = 10_000 ** -(np.arange(self.width // 2) * 2 / self.width)
        x = [self.embed(word) + np.r_[np.sin(i * rates), np.cos(i * rates)] for i, word in enumerate(words)]
        return [self.layer("encoder/layers/0", vector, x) for vector in x]

    def slot_vector(self, slot):  # Eq. 4
        return sum(np.mean([self.embed(word) for word in part.split()], axis=0) for part in slot.split("-"))

    def local(self, slot_vectors, encoded):
        if self.switches["slot_word_attention"]:
            x = [self.attention_block("local_interaction/slot_word", slot, encoded) for slot in slot_vectors]  # Eq. 5
        else:
            x = [slot + np.mean(encoded, axis=0) for slot in slot_vectors]
        if self.switches["inner_turn_attention"]:
            x = [self.attention_block("local_interaction/inner_turn", vector, x) for vector in x]  # Eq. 6
        return [self.feed_forward("local_interaction/feed_forward", vector) for vector in x]  # Eq. 7

    def contexts(self, turns):
        """For each turn: c_j for each slot, the words so far and their vectors."""
        slot_vectors = [self.slot_vector(slot) for slot in self.slots]
        history, vectors, local, crossed, temporal = [], [], [], [], []
        for t, turn in enumerate(turns):
            words = [START, *turn["system"].split(), SEPARATOR, *turn["user"].split(), END]
            history = history + words
            if self.phi:
                vectors = self.encode(history)
                yield (
                    [self.mha("local_interaction/history_attention", s, vectors) for s in slot_vectors],
                    history,
                    vectors,
                )
                continue
            encoded = self.encode(words)
            vectors = vectors + encoded
            local.append(self.local(slot_vectors, encoded))
            ago = list(range(t, -1, -1))
            crossed.append(local[t])
            if self.switches["global_interaction"]:  # Eq. 8
                grid = [vector for row in local for vector in row]
                past = grid, "global_interaction/biases/0", np.repeat(ago, len(self.slots))
                crossed[t] = [self.layer("global_interaction/layers/0", vector, *past) for vector in local[t]]
            if not self.switches["temporal_interaction"]:
                yield list(np.mean(crossed, axis=0)), history, vectors
                continue
            name = "temporal_interaction"
            columns = zip(*crossed, strict=True)
            temporal.append(
                [self.layer(f"{name}/layers/0", c[t], c, f"{name}/biases/0", ago) for c in columns]
            )  # Eq. 9
            pairs = zip(slot_vectors, zip(*temporal, strict=True), strict=True)
            yield [self.mha(f"{name}/summary", *pair, f"{name}/summary_bias", ago) for pair in pairs], history, vectors

    def next_word(self, hidden, previous, history, vectors):
        """The GRU's new state, Eq. 13's distribution by word, and Eq. 11's."""
        from_input = np.split(self.linear("generator/gru/dense_i", self.embed(previous)), 3)
        from_hidden = np.split(self.linear("generator/gru/dense_h", hidden), 3)
        reset, update = (sigmoid(from_input[i] + from_hidden[i]) for i in (0, 1))
        hidden = (1 - update) * np.tanh(from_input[2] + reset * from_hidden[2]) + update * hidden
        generated = softmax(self.table @ hidden)
        beta = sigmoid(self.linear("generator/switch", hidden)[0])
        final = dict(zip(self.vocabulary, beta * generated, strict=True))
        for word, copied in zip(history, softmax(np.array(vectors) @ hidden), strict=True):  # Eq. 12
            final[word] = final.get(word, 0) + (1 - beta) * copied
        return hidden, final, generated

    @staticmethod
    def likeliest(final, first):
        return max((word for word in final if word not in MARKERS or (word == END and not first)), key=final.get)

    def loss(self, turns, smoothing, gate_weight, teacher_forced):  # Eq. 13 and 14
        total = 0
        for turn, (contexts, history, vectors) in zip(turns, self.contexts(turns), strict=True):
            for slot, context in zip(self.slots, contexts, strict=True):
                value = turn["state"].get(slot, "none")
                gate = value if value in GATES else "ptr"
                target = (np.array(GATES) == gate) * (1 - smoothing) + smoothing / 3
                total -= gate_weight * target @ np.log(softmax(self.linear("gate", context)))
                hidden, previous = context, START
                for i, word in enumerate([*value.split(), END] if gate == "ptr" else []):
                    hidden, final, generated = self.next_word(hidden, previous, history, vectors)
                    total -= (1 - smoothing) * np.log(final[word]) + smoothing * np.log(generated).mean()
                    previous = word if teacher_forced else self.likeliest(final, i == 0)
        return total

    def track(self, turns, max_words):
        """For each turn, the state and each slot's probability."""
        for contexts, history, vectors in self.contexts(turns):
            state, confidence = {}, {}
            for slot, context in zip(self.slots, contexts, strict=True):
                gates = softmax(self.linear("gate", context))
                gate, confidence[slot] = GATES[gates.argmax()], gates.max()
                hidden, words = context, [START]
                while gate == "ptr" and words[-1] != END and len(words) <= max_words:
                    hidden, final, _ = self.next_word(hidden, words[-1], history, vectors)
                    words.append(self.likeliest(final, len(words) == 1))
                    confidence[slot] *= final[words[-1]]
                if gate != "none":
                    state[slot] = " ".join(word for word in words[1:] if word != END) or gate
            yield state, confidence
