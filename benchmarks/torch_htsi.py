"""The baseline for DST-HTSI: our own plain PyTorch version, as we found no code for the paper.

It has the same layers and sizes, and uses PyTorch's fused attention and Adam. It pads each batch, decodes every slot,
and reads the whole history again for a live turn. It is only ever timed, so it leaves out our cheap extras.
"""

import numpy as np
import torch
import transformers
from torch import nn
from torch.nn import functional

from dst_jax.models.htsi.examples import make_example
from dst_jax.models.htsi.vocabulary import COLUMN, ID
from dst_jax.models.htsi.words import END, END_ID, START_ID, UNKNOWN_ID

DROPOUT = 0.1


class Attention(nn.Module):
    def __init__(self, settings):
        super().__init__()
        self.heads = settings.heads
        self.query, self.output = (nn.Linear(settings.width, settings.width) for _ in range(2))
        self.key_value = nn.Linear(settings.width, 2 * settings.width)

    def forward(self, x, source, allowed=None):
        projected = self.query(x), *self.key_value(source).chunk(2, -1)
        by_head = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in projected)
        return self.output(functional.scaled_dot_product_attention(*by_head, allowed).transpose(1, 2).flatten(2))


class Block(nn.Module):
    def __init__(self, inner, width):
        super().__init__()
        self.inner, self.dropout, self.norm = inner, nn.Dropout(DROPOUT), nn.LayerNorm(width)

    def forward(self, x, *others):
        return self.norm(x + self.dropout(self.inner(x, *others)))


class Layer(nn.Module):
    def __init__(self, settings):
        super().__init__()
        width, inner = settings.width, settings.feed_forward_width
        self.attention = Block(Attention(settings), width)
        self.feed_forward = Block(nn.Sequential(nn.Linear(width, inner), nn.GELU(), nn.Linear(inner, width)), width)

    def forward(self, x, allowed=None):
        return self.feed_forward(self.attention(x, x, allowed))


class TorchHtsi(nn.Module):
    def __init__(self, ours):
        """`ours` gives the sizes, the vocabulary and the slots."""
        super().__init__()
        self.ours, settings, width = ours, ours.settings, ours.settings.width
        span = settings.convolution_width

        def layers(count):
            return nn.ModuleList(Layer(settings) for _ in range(count))

        self.embedding = nn.Embedding(len(ours.vocabulary.words), width)
        self.positions, self.slots = nn.Embedding(1024, width), nn.Embedding(len(ours.schema.slots), width)
        nn.init.normal_(self.embedding.weight, std=width**-0.5)
        self.encoder = layers(settings.encoder_layers)
        self.convolutions = nn.ModuleList(nn.Conv1d(width, width, span, padding="same") for _ in self.encoder if span)
        if ours.bert:
            shape = ours.bert.shape
            sizes = {"hidden_size": shape.width, "num_hidden_layers": shape.layers, "num_attention_heads": shape.heads}
            config = transformers.BertConfig(**sizes, intermediate_size=shape.feed_forward_width)
            self.bert = transformers.BertModel(config, add_pooling_layer=False)
            self.projection = nn.Linear(shape.width, width)
        self.slot_word, self.inner_turn = Block(Attention(settings), width), Layer(settings)
        self.across, self.temporal = layers(settings.global_layers), layers(settings.temporal_layers)
        self.summary, self.gate = Attention(settings), nn.Linear(width, 3)
        self.gru, self.switch = nn.GRUCell(width, width), nn.Linear(width, 1)

    def batch(self, dialogues):
        """Words and their copy columns [B, T, L], gates [B, T, J] and values [B, T, J, S]; -1 is padding."""
        vocabulary, slots = self.ours.vocabulary, len(self.ours.schema.slots)
        examples = [make_example(dialogue, self.ours.schema) for dialogue in dialogues]
        shape = len(examples), max(len(example.turns) for example in examples)
        longest = max(len(words) for example in examples for words in example.turns)
        steps = 1 + max((len(v) for e in examples for state in e.states for v in state.values()), default=0)
        text, gates = np.full((2, *shape, longest), -1), np.full((*shape, slots), -1)
        values = np.full((*shape, slots, steps), -1)
        for row, example in enumerate(examples):
            copy_only = {}
            for turn, (words, state) in enumerate(zip(example.turns, example.states, strict=True)):
                text[:, row, turn, : len(words)] = vocabulary.encode(words, copy_only)[:, [ID, COLUMN]].T
                gates[row, turn] = 0
                for slot, value in state.items():
                    gates[row, turn, slot] = 2 if value else 1
                    values[row, turn, slot, : len(value) + 1] = [vocabulary.column(w, copy_only) for w in (*value, END)]
        return tuple(map(torch.from_numpy, (*text, gates, values)))

    def understand(self, ids):
        """Each word's vector [B, T L, D], and each slot's at each turn [B, T, J, D]."""
        rows, turns, longest = ids.shape
        ids = ids.flatten(0, 1)
        real = ((ids >= 0) | (torch.arange(longest) == 0))[:, None, None]
        words = self.embedding(ids.clamp(min=0)) + self.positions.weight[:longest]
        if self.ours.bert:  # It reads a piece for each word, which is fewer than ours reads.
            words = words + self.projection(self.bert(ids.clamp(min=0), real[:, 0, 0]).last_hidden_state)
        for index, layer in enumerate(self.encoder):
            if self.convolutions:
                words = words + functional.gelu(self.convolutions[index](words.mT).mT)
            words = layer(words, real)
        slots, width = self.slots.weight.shape
        x = self.inner_turn(self.slot_word(self.slots.weight.expand(len(words), -1, -1), words, real))
        causal = torch.ones(turns, turns, dtype=torch.bool).tril()
        x = x.reshape(rows, turns * slots, width)
        for layer in self.across:
            x = layer(x, causal.repeat_interleave(slots, 0).repeat_interleave(slots, 1))
        x = x.reshape(rows, turns, slots, width).transpose(1, 2).flatten(0, 1)
        for layer in self.temporal:
            x = layer(x, causal)
        x = self.summary(self.slots.weight.repeat(rows, 1)[:, None].expand_as(x), x, causal)
        return words.reshape(rows, -1, width), x.reshape(rows, slots, turns, width).transpose(1, 2)

    def distributions(self, contexts, words, columns, steps, gold=None):
        """Eq. 13 at each step, for the last turns. Without `gold`, it feeds on its own choices."""
        rows, turns, slots, width = contexts.shape
        table, word_turns = self.embedding.weight[: self.ours.vocabulary.generable], columns.shape[1]
        seen = torch.arange(word_turns)[:, None] <= torch.arange(word_turns - turns, word_turns)[:, None, None]
        hidden_words = ~(seen & (columns[:, None] >= 0)).flatten(2).repeat_interleave(slots, 1)
        columns = columns.flatten(1).clamp(min=0)[:, None].expand(-1, turns * slots, -1)
        extra = max(0, int(columns[:, 0].max()) + 1 - len(table))
        hidden, last = contexts.reshape(-1, width), torch.full((rows * turns * slots,), START_ID)
        for step in range(steps):
            hidden = self.gru(self.embedding(last.where((last >= 0) & (last < len(table)), UNKNOWN_ID)), hidden)
            state = hidden.view(rows, -1, width)
            beta = self.switch(state).sigmoid()
            copied = (state @ words.mT).masked_fill(hidden_words, -1e9).softmax(-1)
            final = functional.pad(beta * (state @ table.T).softmax(-1), (0, extra))
            final = final.scatter_add(2, columns, (1 - beta) * copied).flatten(0, 1)
            last = final.argmax(-1) if gold is None else gold[..., step].flatten()
            yield final, last

    def loss(self, ids, columns, gates, values):
        words, contexts = self.understand(ids)
        total = functional.cross_entropy(self.gate(contexts).flatten(0, 2), gates.flatten(), ignore_index=-1)
        for final, gold in self.distributions(contexts, words, columns, values.shape[-1], values):
            chosen = final.gather(1, gold.clamp(min=0)[:, None])[:, 0]
            total = total - ((chosen + 1e-9).log() * (gold >= 0)).mean()
        return total

    @torch.inference_mode()
    def track(self, dialogues, live=False):
        """The states of all turns, or of the last. It decodes as many steps as a trained model would need."""
        ids, columns, _, values = self.batch(dialogues)
        words, contexts = self.understand(ids)
        contexts = contexts[:, -1:] if live else contexts
        chosen = torch.stack([last for _, last in self.distributions(contexts, words, columns, values.shape[-1])], 1)
        return self.gate(contexts).argmax(-1).tolist(), chosen.where(chosen > END_ID, END_ID).tolist()
