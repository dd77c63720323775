"""The work that is timed. The race and the asv suite both take it from here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import platformdirs

from seqlab.arch import Recurrent, get_backend
from seqlab.arch.backend import Array
from seqlab.arch.body import RecurrentBody
from seqlab.arch.cells import CELLS
from seqlab.arch.checks import known
from seqlab.arch.torch_names import TorchNames
from seqlab.defaults import complete
from seqlab.models import build_model
from seqlab.settings import Settings
from seqlab.tasks import load_task

Work: TypeAlias = Callable[[], Mapping[str, Any]]  # does the work once, and returns arrays by which to check it
Variants: TypeAlias = dict[str, Work]  # a library's ways to do one case; its fastest counts

RECURRENT = ("rnn", "gru", "lstm")
# (time, batch, input, hidden)
LAYER_SHAPES = (
    (100, 1, 8, 64),
    (100, 32, 2, 32),
    (200, 32, 2, 128),
    (1000, 32, 10, 128),
    (20, 20, 200, 200),
    (100, 64, 128, 256),
    (35, 20, 650, 650),
)
STEP_SHAPES = ((100, 32, 32), (200, 32, 128), (1000, 32, 64))  # (lag, batch, hidden)


@dataclass(frozen=True)
class LayerCase:
    """Forward and backward through the public layer, giving the gradients of the input and of every weight."""

    arch: str
    shape: tuple[int, int, int, int]
    backend: str = "cpu"

    kind, axes = "layer", "time, batch, input, hidden"

    def arrays(self) -> tuple[dict[str, Array], Array, Array]:
        """Weights under PyTorch's names, x and dy."""
        steps, batch, features, hidden = self.shape
        weights = Recurrent(CELLS[self.arch](), features, hidden, backend="numpy", seed=0).state_dict()
        rng = np.random.default_rng(0)
        x, dy = (rng.standard_normal((steps, batch, size), np.float32) for size in (features, hidden))
        return {name: array.astype(np.float32) for name, array in weights.items()}, x, dy


@dataclass(frozen=True)
class StepCase:
    """A whole training step on the adding task: a new batch, the loss, its gradient, clipping and Adam."""

    arch: str
    shape: tuple[int, int, int]
    backend: str = "cpu"

    kind, axes = "step", "lag, batch, hidden"

    def settings(self) -> Settings:
        sizes = dict(zip(("length", "batch", "hidden"), self.shape))
        return complete(
            {
                "arch": self.arch,
                "task": "adding",
                "init": "uniform",
                "learning_rate": 0.001,
                "backend": self.backend,
                **sizes,
            }
        )

    def initial_weights(self) -> tuple[dict[str, Array], Array, Array]:
        """The layer's under PyTorch's names, and the head's W and b."""
        settings = self.settings()
        model = build_model(settings, load_task(settings), get_backend("numpy"))
        assert isinstance(model.body, RecurrentBody)
        layer = TorchNames(model.body.stack.cell, model.body.stack.directions[0]).weights()
        W, b = (parameter.value.astype(np.float32) for parameter in model.head.parameters().values())
        return {name: array.astype(np.float32) for name, array in layer.items()}, W, b[0]


@dataclass(frozen=True)
class EpochCase:
    """The opening steps of an epoch on a corpus, with the settings of `seqlab train`."""

    arch: str
    shape: tuple[str]
    backend: str = "cpu"

    kind, axes = "epoch", "data"
    STEPS = 10

    def settings(self) -> Settings:
        (corpus,) = self.shape
        return complete(
            {"arch": self.arch, "schedule": "constant", "backend": self.backend}
            | ({"data": _series()} if corpus == "series" else {"task": corpus})
        )


def _series() -> Path:
    """There is no corpus to forecast, and a step's time does not depend on the values."""
    path = platformdirs.user_cache_path("seqlab") / "sine.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, np.sin(np.arange(2000) / 10))
    return path


EPOCHS = [EpochCase("ffnn", ("r8",)), EpochCase("rnn", ("ptb",))]
EPOCHS += [EpochCase("lstm", (data,)) for data in ("ptb", "tinyshakespeare", "r8", "sst2", "atis", "series")]

Case: TypeAlias = LayerCase | StepCase | EpochCase


def race_cases(kinds: Sequence[str], quick: bool, backend: str) -> list[Case]:
    count = 1 if quick else None
    cases: dict[str, Sequence[Case]] = {
        "layer": [LayerCase(arch, shape) for arch in RECURRENT for shape in LAYER_SHAPES[:count]],
        "step": [StepCase(arch, shape) for arch in RECURRENT for shape in STEP_SHAPES[:count]],
        "epoch": EPOCHS[:count],
    }
    if backend == "cuda" and "epoch" in kinds:
        raise ValueError("epochs are raced on the cpu back end only")
    return [
        replace(case, backend=backend)
        for kind in dict.fromkeys(kinds)
        for case in cases[known(kind, cases, "kind of race")]
    ]
