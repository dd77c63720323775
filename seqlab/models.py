"""From a run's settings and its task to a model."""

import bisect

import numpy as np

from seqlab.arch import Embedding, Features, Model, OneHot, RecurrentBody, WindowBody, get_backend
from seqlab.arch.backend import Backend
from seqlab.arch.body import Body
from seqlab.arch.cells import CELLS, Cell, ElmanCell
from seqlab.arch.checks import fits_in_memory, known
from seqlab.arch.encoders import Encoder
from seqlab.arch.heads import HEADS
from seqlab.arch.initialise import check_init
from seqlab.datasets import Task
from seqlab.settings import Settings

ARCHITECTURES = {
    "ffnn": "feed-forward network over a fixed window of inputs",
    "rnn": "Elman's plain recurrent network",
    "lstm": "long short-term memory",
    "gru": "gated recurrent unit",
}


def make_cell(settings: Settings) -> Cell | None:
    if known(settings.arch, ARCHITECTURES, "architecture") not in CELLS:
        return None
    return ElmanCell(settings.activation) if settings.arch == "rnn" else CELLS[settings.arch]()


def outline_model(settings: Settings, task: Task, backend: Backend) -> Model:
    """The model, with no memory behind its parameters yet."""
    encoder: Encoder
    if task.vocabulary is None:
        encoder = Features(backend, task.features)
    elif settings.embedding is None:
        encoder = OneHot(backend, task.vocabulary)
    else:
        encoder = Embedding(backend, task.vocabulary, settings.embedding)

    body: Body
    cell, hidden, layers, dropout = make_cell(settings), settings.hidden or 1, settings.layers, settings.dropout
    if cell is None:
        body = WindowBody(backend, encoder.size, hidden, settings.window, layers, settings.activation, dropout)
    else:
        body = RecurrentBody(backend, cell, encoder.size, hidden, layers, settings.bidirectional, dropout)
    return Model(encoder, body, HEADS[task.loss](backend, body.output_size, task.outputs), task.readout, dropout)


def sized(settings: Settings, task: Task) -> Settings:
    """The settings with a hidden size: the one whose parameter count is nearest the budget, if none was given."""
    if settings.hidden is not None:
        return settings.but(params=None)
    budget, backend = settings.params or 1, get_backend("numpy")

    def count(hidden: int) -> int:
        return outline_model(settings.but(hidden=hidden), task, backend).size

    if count(1) > budget:
        raise ValueError(
            f"params = {budget:,} is too few: the smallest {settings.arch} for {task.name} has {count(1):,}"
        )
    above = bisect.bisect_left(range(1, budget + 1), budget, key=count) + 1
    return settings.but(hidden=min(max(above - 1, 1), above, key=lambda hidden: abs(count(hidden) - budget)))


def bytes_needed(settings: Settings, task: Task) -> int:
    """Having checked that the settings make a model that suits the task, about how much memory a run takes."""
    cell = make_cell(settings)
    check_init(settings.init, cell)
    if settings.bidirectional and cell is None:
        raise ValueError(f"only recurrent architectures can be bidirectional, not {settings.arch}")
    if settings.bidirectional and task.kind == "text":
        raise ValueError("a bidirectional language model would read the token that it has to predict")
    reference = get_backend("numpy")  # sizing must not wait for kernels to compile
    model = outline_model(settings, task, reference)
    needed = max(model.bytes_needed(*shape) for shape in task.batch_shapes(settings.batch))
    needed //= 1 if settings.backend == reference.name else 2  # the others are float32
    fits_in_memory(f"{settings.arch} with {model.size:,} parameters on {task.name} at length {task.length:,}", needed)
    return needed


def build_model(settings: Settings, task: Task, backend: Backend) -> Model:
    model = outline_model(settings, task, backend)
    rng = np.random.default_rng([3, settings.seed])  # 0 to 2 begin the seeds of the data
    model.initialise(rng, settings.init, horizon=task.length, prior=task.prior)
    return model
