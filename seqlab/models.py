"""From a run's settings and its task to a model."""

import bisect
from functools import cache
from typing import NamedTuple

import numpy as np

from seqlab import arch
from seqlab.arch import EncoderDecoder, Model, get_backend
from seqlab.arch.backend import Backend
from seqlab.arch.body import Body
from seqlab.arch.cells import CELLS, Cell, ElmanCell
from seqlab.arch.cells.traced import TracedCell, runnable
from seqlab.arch.checks import fits_in_memory, known
from seqlab.arch.classical import Counted, HiddenMarkov, KneserNey, Majority
from seqlab.arch.encoders import Encoder
from seqlab.arch.heads import HEADS, Head
from seqlab.arch.initialise import check_init
from seqlab.datasets import Task
from seqlab.datasets.task import Ports
from seqlab.pretrained import pretrained_vectors
from seqlab.settings import Settings


class Architecture(NamedTuple):
    summary: str
    kinds: tuple[str, ...] = ()  # of task that it is for, if not all
    counted: bool = False  # fitted by counting, not by gradients


ARCHITECTURES = {
    "ffnn": Architecture("feed-forward network over a fixed window of inputs, or a bag of words"),
    "rnn": Architecture("Elman's plain recurrent network"),
    "lstm": Architecture("long short-term memory"),
    "gru": Architecture("gated recurrent unit"),
    "peephole": Architecture("LSTM whose gates also see the cell"),
    "indrnn": Architecture("independently recurrent network: each unit feeds back only to itself"),
    "mingru": Architecture("minimal GRU, whose gate reads only the input"),
    "slstm": Architecture("the xLSTM's scalar cell, with an exponential write gate"),
    "dts-rnn": Architecture("RNN with a deep transition and a shortcut"),
    "dots-rnn": Architecture("the same with a deep output too"),
    "transformer": Architecture("self-attention, with no recurrence"),
    "seq2seq": Architecture("GRU encoder-decoder through one vector", ("translation",)),
    "attention": Architecture("the same with additive attention", ("translation",)),
    "pointer": Architecture("the same, able to copy words from the source", ("translation",)),
    "rnn-lu": Architecture("Elman tagger that also sees the next words", ("tagging",)),
    "hlbl": Architecture("hierarchical log-bilinear language model", ("text",)),
    "kn5": Architecture("modified Kneser-Ney 5-gram language model", ("text",), counted=True),
    "hmm": Architecture("hidden Markov tagger", ("tagging",), counted=True),
    "majority": Architecture("always the commonest label", ("classification", "tagging"), counted=True),
}
# Settings that mean something on some kinds of task only. On a language model, two would show it the answer.
KINDS_FOR = {
    "bidirectional": ("memory", "classification", "tagging", "forecasting", "translation"),
    "test_lengths": ("memory", "translation"),
    "pointer": ("translation",),
    "ahead": ("tagging",),
    "bag": ("classification",),
    "readout": ("classification",),
    "tied": ("text",),
    "classes": ("text",),
    "vectors": ("text", "classification", "tagging"),
}
DEEP_RNNS, ENCODER_DECODERS = ("dts-rnn", "dots-rnn"), ("seq2seq", "attention", "pointer")
HOST_BYTES = 24  # for each such number, with its copies
KN_BYTES = 45  # at the peak, for each token and order


def architecture(settings: Settings) -> Architecture:
    if settings.cell:
        return Architecture("a cell of your own")
    return ARCHITECTURES[known(settings.arch, ARCHITECTURES, "architecture")]


def is_counted(settings: Settings) -> bool:
    return architecture(settings).counted


@cache
def _built_in_cell(name: str) -> Cell:
    return runnable(CELLS[name]())


def make_cell(settings: Settings) -> Cell | None:
    if settings.cell:
        return TracedCell(settings.cell)
    if settings.arch in ("rnn", "rnn-lu"):
        return ElmanCell(settings.activation)
    name = "gru" if settings.arch in ENCODER_DECODERS else settings.arch
    return _built_in_cell(name) if name in CELLS else None


def counted_model(settings: Settings, task: Ports) -> Counted:
    if settings.arch == "kn5":
        return KneserNey(task.outputs, settings.order, task.sentence_end)
    if settings.arch == "hmm":
        return HiddenMarkov(task.vocabulary or 0, task.outputs)
    return Majority(max(2, task.outputs), task.readout == "steps")


def _encoder(settings: Settings, task: Ports, backend: Backend, hidden: int) -> Encoder:
    if task.vocabulary is None:
        return arch.Features(backend, task.features)
    if settings.bag:
        return arch.Bag(backend, task.vocabulary, hidden, settings.activation)
    size = hidden if settings.tied else settings.embedding
    if size is None:
        return arch.OneHot(backend, task.vocabulary)
    return arch.Embedding(backend, task.vocabulary, size, settings.ahead, settings.tied)


def _body(settings: Settings, size: int, backend: Backend, hidden: int, stream: bool) -> Body:
    layers, dropout = settings.layers, settings.dropout
    if settings.arch == "transformer" and not settings.cell:
        shape = settings.heads, not settings.bidirectional, settings.positions, settings.length if stream else None
        return arch.TransformerBody(backend, size, hidden, layers, *shape, dropout)
    if settings.arch in DEEP_RNNS and not settings.cell:
        return arch.DeepTransitionBody(backend, size, hidden, settings.activation, settings.arch == "dots-rnn")
    if cell := make_cell(settings):
        return arch.RecurrentBody(
            backend, cell, size, hidden, layers, settings.bidirectional, dropout, settings.recompute_above
        )
    if settings.bag:  # which was the first layer
        return arch.WindowBody(backend, size, hidden, 1, layers - 1, settings.activation, dropout)
    activation = None if settings.arch == "hlbl" else settings.activation
    return arch.WindowBody(backend, size, hidden, settings.window, layers, activation, dropout)


def outline_model(settings: Settings, task: Ports, backend: Backend) -> Model | EncoderDecoder:
    """The model, with no memory behind its parameters yet."""
    hidden = settings.hidden or 1
    encoder = _encoder(settings, task, backend, hidden)
    body = _body(settings, encoder.size, backend, hidden, stream=task.kind == "text")
    if task.kind == "translation":
        assert isinstance(encoder, arch.Embedding)
        cell = make_cell(settings) or CELLS["gru"]()  # a body that is not a cell is only the encoder
        choices = settings.attention, settings.pointer, settings.beam, settings.dropout
        return EncoderDecoder(encoder, body, cell, hidden, task.longest, *choices)
    head: Head
    if settings.classes and task.prior is not None:
        head = arch.ClassSoftmaxHead(backend, body.output_size, task.prior, settings.classes)
    else:
        tied = encoder.parameters()["E"] if settings.tied else None
        head = HEADS[task.loss](backend, body.output_size, task.outputs, tied)
    return Model(encoder, body, head, settings.readout or task.readout, settings.dropout)


def build_model(settings: Settings, task: Task, backend: Backend) -> Model | EncoderDecoder:
    model = outline_model(settings, task, backend)
    rng = np.random.default_rng([3, settings.seed])  # 0 to 2 begin the seeds of the data
    model.initialise(rng, settings.init, horizon=task.length, prior=task.prior)
    if settings.vectors:
        rows, vectors = pretrained_vectors(settings.vectors, task)
        with model.parameters.on_host():
            model.encoder.parameters()["E"].value[rows] = vectors
    return model


def check_suits(settings: Settings, task: Task) -> None:
    cell, kinds = make_cell(settings), architecture(settings).kinds
    if kinds and task.kind not in kinds:
        raise ValueError(f"{settings.arch} is for {' and '.join(kinds)} tasks, and {task.name} is a {task.kind} task")
    if is_counted(settings):
        if settings.bag:
            raise ValueError(f"only an ffnn reads a bag of words, not {settings.arch}")
        return
    check_init(settings.init, cell)
    if task.kind == "text" and (settings.bidirectional or settings.ahead):
        raise ValueError("a language model that looks ahead would read the token that it has to predict")
    for key, kinds in KINDS_FOR.items():
        if getattr(settings, key) and task.kind not in kinds:
            raise ValueError(f"{key} is for {' and '.join(kinds)} tasks, and {task.name} is a {task.kind} task")
    if settings.bidirectional and cell is None and settings.arch != "transformer":
        raise ValueError(f"{settings.arch} cannot be bidirectional")
    if settings.arch in DEEP_RNNS and settings.layers > 1:
        raise ValueError(f"{settings.arch} has one layer; its depth is inside each step")
    if settings.test_lengths and not task.stretches:
        raise ValueError(f"{task.name} has no length to vary, so it takes no test_lengths")
    if settings.pointer and not settings.attention:
        raise ValueError("a pointer needs attention")
    if settings.bag and (settings.arch != "ffnn" or settings.vectors):
        raise ValueError("a bag of words is for an ffnn without word vectors")
    if settings.tied and settings.classes:
        raise ValueError("tied weights need the full softmax; set classes = 0 or tied = false")


def sized(settings: Settings, task: Task) -> Settings:
    """The settings with a hidden size: the one whose parameter count is nearest the budget, if none was given."""
    if is_counted(settings):
        return settings.but(hidden=None, params=None)
    if settings.vectors:
        size = pretrained_vectors(settings.vectors, task)[1].shape[1]
        settings = settings.but(embedding=size, **{"hidden": size} if settings.tied else {})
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
    """About how much memory a run takes, having checked that there is as much."""
    if is_counted(settings):
        tokens = (task.epoch_steps(1) or 0) * task.length if settings.arch == "kn5" else 0
        needed, what = tokens * settings.order * KN_BYTES, f"{settings.arch} on {task.name}"
    else:
        reference = get_backend("numpy")  # sizing must not wait for kernels to compile
        narrower = 1 if settings.backend == reference.name else 2  # the others are float32
        model = outline_model(settings.but(recompute_above=narrower * settings.recompute_above), task, reference)
        shapes = task.batch_shapes(settings.batch)
        needed = max(model.bytes_needed(*shape, task.answered) for shape in shapes)
        needed //= narrower
        if settings.backend == "cuda":  # the host holds only a batch and, at the start, the weights
            needed = HOST_BYTES * (model.size + max(steps * batch for steps, batch in shapes) * max(1, task.features))
        what = f"{settings.arch} with {model.size:,} parameters on {task.name} at length {task.length:,}"
    fits_in_memory(what, needed)
    return needed
