"""Each kind of job as an idiomatic PyTorch model, starting from the weights of ours."""

from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import rnn

from seqlab.arch import Model
from seqlab.arch.bodies.recurrent import RecurrentBody
from seqlab.arch.torch_names import TorchNames
from seqlab.datasets import Batch, Task
from seqlab.run.record import UsedSettings

LAYERS = {"rnn": nn.RNN, "lstm": nn.LSTM, "gru": nn.GRU}


def _tensor(array: Any) -> Any:
    return torch.from_numpy(np.array(array, np.float32))


def _linear(W: Any, b: Any) -> Any:
    layer = nn.Linear(*W.shape)
    layer.load_state_dict({"weight": _tensor(W.T), "bias": _tensor(b[0])})
    return layer


class BagClassifier(nn.Module):
    def __init__(self, model: Model, settings: UsedSettings, task: Task) -> None:
        super().__init__()
        w = model.weights()
        self.first = nn.EmbeddingBag.from_pretrained(_tensor(w["encoder.W"]), freeze=False, mode="sum")
        self.bias = nn.Parameter(_tensor(w["encoder.b"]))
        second, head = _linear(w["body.l0.W"], w["body.l0.b"]), _linear(w["head.W"], w["head.b"])
        self.rest = nn.Sequential(
            nn.Tanh(), nn.Dropout(settings.dropout), second, nn.Tanh(), nn.Dropout(settings.dropout), head
        )

    def forward(self, batch: Batch) -> Any:
        bags = batch.inputs
        words, starts = (torch.from_numpy(part).long() for part in (bags.indices, bags.indptr[:-1]))
        logits = self.rest(self.first(words, starts, torch.from_numpy(bags.data)) + self.bias)
        return functional.cross_entropy(logits, torch.from_numpy(batch.targets))


class RecurrentModel(nn.Module):
    """With `packed` false, padding is run through and masked afterwards: right for one direction, and often faster."""

    def __init__(self, model: Model, settings: UsedSettings, task: Task, packed: bool) -> None:
        super().__init__()
        assert isinstance(model.body, RecurrentBody)
        w = model.weights()
        stack = model.body.stack
        self.readout = model.readout
        self.loss = task.loss
        self.packed = packed
        self.state: Any = None
        self.embedding = (
            nn.Embedding.from_pretrained(_tensor(w["encoder.E"]), freeze=False) if task.vocabulary else None
        )
        self.dropout = nn.Dropout(settings.dropout)
        between = settings.dropout if settings.layers > 1 else 0.0
        tied = "head.W" not in w
        self.layers = LAYERS[settings.arch](
            stack.input_size,
            stack.hidden_size,
            num_layers=settings.layers,
            dropout=between,
            bidirectional=len(stack.ways) > 1,
        )
        named = (TorchNames(direction).weights() for direction in stack.directions)
        self.layers.load_state_dict({name: _tensor(array) for arrays in named for name, array in arrays.items()})
        self.head = _linear(w["encoder.E"].T if tied else w["head.W"], w["head.b"])
        if tied and self.embedding:
            self.head.weight = self.embedding.weight

    def forward(self, batch: Batch) -> Any:
        x = (
            self.dropout(self.embedding(torch.from_numpy(batch.inputs).long()))
            if self.embedding
            else _tensor(batch.inputs)
        )
        if batch.lengths is None:
            y, state = self.layers(x, self.state if batch.continues else None)
            self.state = tuple(part.detach() for part in state) if isinstance(state, tuple) else state.detach()
            features = y[-1] if self.readout == "last" else y.flatten(0, 1)
        else:
            lengths = torch.from_numpy(batch.lengths)
            real = torch.arange(len(x))[:, None] < lengths
            if self.packed:
                y, _ = rnn.pad_packed_sequence(
                    self.layers(rnn.pack_padded_sequence(x, lengths, enforce_sorted=False))[0]
                )
            else:
                y, _ = self.layers(x)
            features = y[real] if self.readout == "steps" else (y * real[..., None]).sum(0) / lengths[:, None]
        outputs = self.head(self.dropout(features))
        if self.loss == "softmax":
            return functional.cross_entropy(outputs, torch.from_numpy(batch.targets).long())
        loss = functional.mse_loss if self.loss == "squared" else functional.binary_cross_entropy_with_logits
        return loss(outputs, _tensor(batch.targets).reshape(outputs.shape))
