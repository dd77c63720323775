"""The Transformer, the deep RNNs and the encoder-decoders as idiomatic PyTorch, starting from the weights of ours.

They are the race's peers, and the independent versions that the tests compare against.
"""

from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from seqlab.datasets import Batch
from seqlab.run.record import UsedSettings


class Peer(nn.Module):
    """`forward` gives a batch's mean loss. `w` has the weights under seqlab's names."""

    def __init__(self, weights: dict[str, Any], settings: UsedSettings) -> None:
        super().__init__()
        self.w = {name: nn.Parameter(torch.tensor(array)) for name, array in weights.items()}
        self.settings = settings
        self.all = nn.ParameterList(self.w.values())

    def dense(self, name: str, x: Any) -> Any:
        return functional.linear(x, self.w[f"{name}.W"].T, self.w[f"{name}.b"][0] if f"{name}.b" in self.w else None)

    def embed(self, name: str, ids: Any) -> Any:
        return functional.embedding(torch.as_tensor(ids).long(), self.w[f"{name}.E"])


class DeepRnn(Peer):
    def forward(self, batch: Batch) -> Any:
        inputs = self.dense("body.l0", self.embed("encoder", batch.inputs))
        U = self.w["body.l0.U"]
        V = self.w["body.l0.V"]
        states = []
        h = inputs.new_zeros(inputs.shape[1], len(V))
        for step in inputs:
            middle, shortcut = torch.addmm(step, h, U).chunk(2, 1)
            states.append(h := torch.addmm(shortcut, middle.tanh(), V).tanh())
        y = torch.cat(states)
        y = self.dense("body.output", y).relu() if "body.output.W" in self.w else y
        return functional.cross_entropy(self.dense("head", y), torch.from_numpy(batch.targets).long())


class Transformer(Peer):
    """This twin is for tasks of whole sequences, with token inputs."""

    def norm(self, name: str, x: Any) -> Any:
        return functional.rms_norm(x, x.shape[-1:], self.w[f"{name}.gain"][0], 1e-5)

    def forward(self, batch: Batch) -> Any:
        settings = self.settings
        x = self.embed("encoder", batch.inputs.T)
        x = self.dense("body.in", x) if "body.in.W" in self.w else x
        positions, heads = getattr(settings, "positions", "rotary"), getattr(settings, "heads", 2)
        size, steps, width = x.shape
        seen = None
        real = torch.ones(size, steps, dtype=torch.bool)
        if batch.lengths is not None:
            real = torch.arange(steps) < torch.from_numpy(batch.lengths)[:, None]
            seen = real[:, None, None] & (torch.ones(steps, steps).tril() + settings.bidirectional).bool()
        if positions == "sinusoidal":
            x = x + torch.cat(_waves(steps, width, x), 1)
        for name in (f"body.l{depth}" for depth in range(settings.layers)):
            qkv = self.dense(f"{name}.qkv", self.norm(f"{name}.norm0", x))
            q, k, v = qkv.view(size, steps, heads, 3, -1).permute(3, 0, 2, 1, 4)
            if positions == "rotary":
                cos, sin = _waves(steps, q.shape[-1], x)
                q, k = (
                    torch.cat([a * cos - b * sin, a * sin + b * cos], -1) for a, b in (q.chunk(2, -1), k.chunk(2, -1))
                )
            mixed = functional.scaled_dot_product_attention(
                q, k, v, seen, is_causal=seen is None and not settings.bidirectional
            )
            x = x + self.dense(f"{name}.out", mixed.transpose(1, 2).flatten(2))
            gate, value = self.dense(f"{name}.widen", self.norm(f"{name}.norm1", x)).chunk(2, -1)
            x = x + self.dense(f"{name}.narrow", functional.silu(gate) * value)
        due = real.T if batch.due is None else torch.from_numpy(batch.due)
        logits = self.dense("head", self.norm("body.norm", x.transpose(0, 1)[due]))
        return functional.cross_entropy(logits, torch.from_numpy(batch.targets).long())


def _waves(steps: int, size: int, like: Any) -> tuple[Any, Any]:
    angles = torch.outer(torch.arange(steps).double(), 10_000 ** -(torch.arange(0, size, 2).double() / size))
    return angles.cos().to(like), angles.sin().to(like)


class EncoderDecoder(Peer):
    """GRUs, the encoder's in both directions."""

    def __init__(self, weights: dict[str, Any], settings: UsedSettings) -> None:
        cells = ("body.l0.", "body.l0_reverse.", "decoder.")
        super().__init__({name: array for name, array in weights.items() if name[:-1] not in cells}, settings)
        hidden = len(weights["decoder.U"])
        kind = self.w["head.W"].dtype
        self.encoder = nn.GRU(settings.embedding, hidden, bidirectional=True, dtype=kind)
        self.cell = nn.GRUCell(len(weights["decoder.W"]), hidden, dtype=kind)
        for name, module, suffix in zip(cells, (self.encoder, self.encoder, self.cell), ("_l0", "_l0_reverse", "")):
            n, r, u = np.split(weights[name + "W"].T, 3)
            b_n, b_r, b_u, b_m = weights[name + "b"].reshape(4, -1)
            theirs = {
                "weight_ih": [r, u, n],
                "weight_hh": [weights[name + "U"].T],
                "bias_ih": [b_r, b_u, b_n],
                "bias_hh": [0 * b_r, 0 * b_u, b_m],
            }
            module.load_state_dict(
                {key + suffix: torch.tensor(np.concatenate(parts)) for key, parts in theirs.items()}, strict=False
            )

    def forward(self, batch: Batch) -> Any:
        sources = torch.from_numpy(batch.inputs).long()
        w = self.w
        vocabulary = len(self.w["words.E"])
        steps, size = sources.shape
        attends = "decoder.attention.v" in w
        lengths = torch.full((size,), steps) if batch.lengths is None else torch.from_numpy(batch.lengths)
        padding = torch.arange(steps)[:, None] >= lengths
        right = nn.utils.rnn.pad_sequence([torch.tensor([0, *ids, 0]) for ids in batch.targets], padding_value=-1)
        x, words = (
            self.embed(name, ids.where((ids >= 0) & (ids < vocabulary), 1))
            for name, ids in (("encoder", sources), ("words", right[:-1]))
        )
        if padding.any():
            memory, _ = nn.utils.rnn.pad_packed_sequence(
                self.encoder(nn.utils.rnn.pack_padded_sequence(x, lengths, enforce_sorted=False))[0]
            )
        else:
            memory, _ = self.encoder(x)
        h = self.dense("bridge", torch.cat([memory[0], memory[lengths - 1, torch.arange(size)]], 1)).tanh()
        keys = attends and self.dense("decoder.attention.K", memory)
        by_sequence = memory.transpose(0, 1)
        features = []
        looks = []
        for word in words:
            if attends:
                scores = (keys + h @ w["decoder.attention.Q"]).tanh() @ w["decoder.attention.v"][0]
                looks.append(scores.masked_fill(padding, -torch.inf).T.softmax(1))
                word = torch.cat([word, torch.bmm(looks[-1][:, None], by_sequence)[:, 0]], 1)
            features.append(torch.cat([h := self.cell(word, h), word], 1))
        real = right[1:] >= 0
        targets = right[1:][real]
        top = self.dense("output", torch.stack(features)[real]).tanh()
        losses = functional.cross_entropy(
            self.dense("head", top), targets.where(targets < vocabulary, 1), reduction="none"
        )
        if "head.switch.W" not in w:
            return losses.mean()
        places = (right[1:, :, None] == sources.masked_fill(padding, -2).T)[real]
        g = self.dense("head.switch", top)[:, 0].sigmoid()
        only_pointed = places.any(1) & (targets >= vocabulary)
        return (
            -(g * (-losses).exp() * ~only_pointed + (1 - g) * (torch.stack(looks)[real] * places).sum(1)).log().mean()
        )


PEERS = {"transformer": Transformer, "dts-rnn": DeepRnn, "dots-rnn": DeepRnn} | dict.fromkeys(
    ("seq2seq", "attention", "pointer"), EncoderDecoder
)
