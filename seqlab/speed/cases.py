"""The work that is timed. The race and the asv suite both take it from here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import loky
import numpy as np
import platformdirs

from seqlab import arch
from seqlab.arch import EncoderDecoder, Model, Recurrent, get_backend
from seqlab.arch.backends import Array
from seqlab.arch.cells import CELLS
from seqlab.arch.torch_names import TorchNames
from seqlab.architectures.network import NetworkArchitecture
from seqlab.datasets import Batch
from seqlab.settings.resolve import complete
from seqlab.settings.resolved import Settings
from seqlab.system.folder import write_atomically

type Work = Callable[[], Mapping[str, Any]]  # does the work once, and returns arrays by which to check it
type Variants = dict[str, Work]  # a library's ways to do one case; its fastest counts

ADAM = {"optimiser": "adam", "schedule": "constant", "warmup": 0}  # as the peers train


@dataclass(frozen=True)
class Case:
    """Each library has a function named `kind` that turns one into its variants."""

    arch: str
    shape: tuple[Any, ...]
    backend: str = "cpu"

    kind: ClassVar[str]
    title: ClassVar[str]
    axes: ClassVar[str]
    peers: ClassVar[tuple[str, ...]] = ("torch", "jax")
    weighed: ClassVar[bool] = False  # whether its peak memory is measured too
    environment: ClassVar[dict[str, str]] = {}  # of the processes that run it
    one_core: ClassVar[bool] = False  # whether those processes are held to one
    busy: ClassVar[bool] = False  # whether another process is busy meanwhile

    def flops(self) -> int | None:
        return None

    def comparable(self) -> "Case":
        """The same work with nothing left to chance, on which the libraries' results must agree."""
        return self


def reference_model(settings: Settings) -> Model | EncoderDecoder:
    """With its initial weights, in float64."""
    assert isinstance(settings.architecture, NetworkArchitecture)
    return settings.architecture.build(settings.load_task(), "numpy", settings.seed)


def recurrent_weights(settings: Settings) -> tuple[dict[str, Array], Array, Array]:
    """The first layer's initial weights under PyTorch's names, and the head's W and b."""
    model = reference_model(settings)
    assert isinstance(model.body, arch.RecurrentBody)
    layer = TorchNames(model.body.stack.directions[0]).weights()
    W, b = (parameter.value.astype(np.float32) for parameter in model.head.parameters().values())
    return {name: array.astype(np.float32) for name, array in layer.items()}, W, b[0]


class LayerCase(Case):
    """Through the public layer, giving the gradients of the input and of every weight."""

    kind = "layer"
    title = "Forward and backward through a layer"
    axes = "time, batch, input, hidden"
    products = 3  # for each weight: forwards, and for two gradients

    def arrays(self) -> tuple[dict[str, Array], Array, Array]:
        """Weights under PyTorch's names, x and dy."""
        steps, batch, features, hidden = self.shape
        weights = Recurrent(CELLS[self.arch](), features, hidden, backend="numpy", seed=0).state_dict()
        rng = np.random.default_rng(0)
        x, dy = (rng.standard_normal((steps, batch, size), np.float32) for size in (features, hidden))
        return {name: array.astype(np.float32) for name, array in weights.items()}, x, dy

    def flops(self) -> int:
        steps, batch, features, hidden = self.shape
        cell = CELLS[self.arch]
        return (
            2
            * self.products
            * steps
            * batch
            * hidden
            * (features * len(cell.input_gates) + hidden * len(cell.state_gates))
        )


class ForwardCase(LayerCase):
    kind = "forward"
    title = "Forward through a layer"
    products = 1
    peers = ("torch", "jax", "onnxruntime")


class InferenceCase(ForwardCase):
    kind, title = "inference", "Inference, with one call for each step"


class RaggedCase(LayerCase):
    """One sequence of the full length among short ones. The control has as many tokens, in equal sequences."""

    kind = "ragged"
    title = "Very unequal lengths, beside equal ones with as many tokens"
    peers = ("control",)

    def lengths(self) -> Array:
        steps, batch = self.shape[:2]
        return np.maximum(steps // np.random.default_rng(0).permutation(np.arange(1, batch + 1)), 1)

    def flops(self) -> int:
        return super().flops() * int(self.lengths().sum()) // (self.shape[0] * self.shape[1])


class VanishingCase(LayerCase):
    """A gradient at the last step only, which dies away. The control has one at every step."""

    kind = "vanishing"
    title = "Gradients that vanish, beside ones that do not"
    peers = ("control",)


class BusyCase(LayerCase):
    """The control has one thread, as in the next two."""

    kind = "busy"
    title = "With another process busy, beside seqlab on one thread"
    peers = ("control",)
    busy = True


class WorkqueueCase(LayerCase):
    kind = "workqueue"
    title = "Under Numba's workqueue layer, beside seqlab on one thread"
    peers = ("control",)
    environment = {"NUMBA_THREADING_LAYER": "workqueue"}


class CrowdedCase(LayerCase):
    kind = "crowded"
    title = "With eight threads asked for a core, beside seqlab on one thread"
    peers = ("control",)
    environment = {"NUMBA_NUM_THREADS": str(8 * loky.cpu_count())}


class StepCase(Case):
    """A new batch of the adding task, the loss, its gradient, clipping and Adam."""

    kind = "step"
    title = "A whole training step on the adding task"
    axes = "lag, batch, hidden"
    weighed = True

    def settings(self) -> Settings:
        sizes = dict(zip(("length", "batch", "hidden"), self.shape))
        return complete(
            {
                "arch": self.arch,
                "task": "adding",
                "init": "uniform",
                "learning_rate": 0.001,
                **ADAM,
                "backend": self.backend,
                **sizes,
            }
        )


class FfnnCase(Case):
    """Two tanh layers, a softmax, clipping and Adam. `arch` is "dense", or "sparse" for a bag of words."""

    kind = "ffnn"
    title = "A whole training step of an FFNN"
    axes = "batch, input, hidden"
    weighed = True
    CLASSES, WORDS, RATE = 10, 60, 0.001

    def model(self, backend: str) -> Model:
        _, inputs, hidden = self.shape
        chosen = get_backend(backend)
        sparse = self.arch == "sparse"
        encoder = arch.Bag(chosen, inputs, hidden, "tanh") if sparse else arch.Features(chosen, inputs)
        body = arch.WindowBody(chosen, encoder.size, hidden, 1, 2 - sparse)
        model = Model(encoder, body, arch.SoftmaxHead(chosen, hidden, self.CLASSES), "last")
        model.initialise(np.random.default_rng(0))
        return model

    def weights(self) -> list[Array]:
        """W and b of each layer in turn."""
        return [array.astype(np.float32) for array in self.model("numpy").weights().values()]

    def batch(self) -> Batch:
        from scipy.sparse import csr_array

        size, inputs, _ = self.shape
        rng = np.random.default_rng(0)
        targets = rng.integers(0, self.CLASSES, size)
        if self.arch == "dense":
            return Batch(rng.standard_normal((1, size, inputs), np.float32), targets)
        entries = rng.random(size * self.WORDS, np.float32), rng.integers(0, inputs, size * self.WORDS)
        return Batch(csr_array((*entries, np.arange(size + 1) * self.WORDS), (size, inputs)), targets)


class EpochCase(Case):
    """With the settings of `seqlab train`."""

    kind = "epoch"
    title = "Ten steps of an epoch"
    axes = "data"
    peers = ("torch",)
    STEPS = 10
    COMPARED = 1  # of those steps' losses. PyTorch's layers have two biases for our one, so their updates differ

    def settings(self) -> Settings:
        (corpus,) = self.shape
        source = {"data": _series()} if corpus == "series" else {"task": corpus}
        return complete({"arch": self.arch, "backend": self.backend} | ADAM | source)

    def comparable(self) -> Case:
        return UndroppedEpochCase(self.arch, self.shape, self.backend) if type(self) is EpochCase else self


class UndroppedEpochCase(EpochCase):
    """No two libraries drop the same units."""

    def settings(self) -> Settings:
        return super().settings().but(dropout=0.0)


class ModelCase(EpochCase):
    """The shape is a task and a length; the other settings are those of `seqlab train`, without dropout."""

    kind = "models"
    title = "Ten training steps of what came after the LSTM"
    axes = "task, length"

    def settings(self) -> Settings:
        given = dict(zip(("task", "length"), self.shape)) | {"embedding": 32, "dropout": 0} | ADAM
        return complete(given | {"arch": self.arch, "backend": self.backend})


class LongTextCase(EpochCase):
    """The control has as many tokens and texts, all of one length."""

    kind = "long_text"
    title = "An epoch with one long text among short ones, beside texts of one length"
    axes = "longest, others, texts"
    peers = ("control",)
    weighed = True
    STEPS = 32

    def settings(self) -> Settings:
        longest, others, texts = self.shape
        lengths = {"data": [longest] + [others] * (texts - 1), "valid_data": [5] * 20, "test_data": [6] * 20}
        files = {key: _texts(text_lengths) for key, text_lengths in lengths.items()}
        return complete({"arch": self.arch, "batch": -(-texts // self.STEPS)} | ADAM | files)


def _texts(lengths: list[int]) -> Path:
    path = platformdirs.user_cache_path("seqlab") / f"texts-{len(lengths)}-{lengths[0]}-{lengths[-1]}.csv"
    if not path.exists():
        rng = np.random.default_rng(lengths[0])
        texts = (" ".join(f"w{word}" for word in rng.integers(0, 2000, length)) for length in lengths)
        rows = (f"{text},{'ab'[n % 2]}" for n, text in enumerate(texts))
        write_atomically(path, "\n".join(["text,label", *rows]).encode())
    return path


def _series() -> Path:
    """There is no corpus to forecast, and a step's time does not depend on the values."""
    path = platformdirs.user_cache_path("seqlab") / "sine.csv"
    if not path.exists():
        write_atomically(path, "\n".join(map(str, np.sin(np.arange(2000) / 10))).encode())
    return path


class ProductCase(Case):
    """The fastest library's speed at this is taken as the machine's peak."""

    kind, title, axes = "sgemm", "A large matrix product", "side"

    def matrix(self) -> Array:
        return np.random.default_rng(0).standard_normal(self.shape * 2, np.float32)

    def flops(self) -> int:
        return 2 * self.shape[0] ** 3
