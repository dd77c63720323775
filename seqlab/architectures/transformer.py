"""The Transformer. Its body is in `arch/bodies/transformer.py`."""

from typing import Annotated

from pydantic import Field

from seqlab.arch import TransformerBody
from seqlab.arch.backends import Backend
from seqlab.arch.parts.positions import POSITIONS
from seqlab.architectures.network import Bidirectional, Layers, NetworkArchitecture
from seqlab.datasets.task import TaskInterface
from seqlab.settings.options import one_of


class Transformer(NetworkArchitecture):
    name = "transformer"
    label = "Transformer"
    summary = "self-attention, with no recurrence"
    defaults = {"memory": {"heads": 2}}
    suggested = {
        "memory": {"learning_rate": 0.002},
        "text": {"learning_rate": 0.012},
        "word": {"learning_rate": 0.001},
        "classification": {"learning_rate": 0.002, "layers": 1, "bidirectional": True, "dropout": 0.3},
        "tagging": {"learning_rate": 0.002, "bidirectional": True, "dropout": 0.2},
        "forecasting": {"layers": 1},
        "translation": {"learning_rate": 0.005, "layers": 1},
    }

    layers: Layers = 2  # to find what followed a token takes two rounds of attention
    bidirectional: Bidirectional = False
    heads: int = Field(4, ge=1, le=256, description="heads of attention")
    positions: Annotated[str, one_of(POSITIONS, "kind of positions")] = Field(
        "rotary", description=", ".join(POSITIONS)
    )

    def body(self, backend: Backend, input_size: int, task: TaskInterface) -> TransformerBody:
        return TransformerBody(
            backend,
            input_size,
            self.width,
            num_layers=self.layers,
            heads=self.heads,
            causal=not self.bidirectional,
            positions=self.positions,
            context=task.length if task.kind == "text" else None,
            dropout=self.dropout,
        )
