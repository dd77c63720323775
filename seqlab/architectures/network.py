"""The base of neural networks: input encoding → body → head. A subclass supplies the body."""

import bisect
from abc import abstractmethod
from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, Field

from seqlab import arch
from seqlab.arch import EncoderDecoder, Model, get_backend
from seqlab.arch.backends import Backend
from seqlab.arch.bodies.body import Body
from seqlab.arch.cells import Cell, GRUCell
from seqlab.arch.checks import fits_in_memory, known
from seqlab.arch.functions import ACTIVATIONS
from seqlab.arch.initialise import INITS, inits_for
from seqlab.arch.parts.encoders import Encoder
from seqlab.arch.parts.heads import HEADS, Head
from seqlab.architectures.base import Architecture
from seqlab.architectures.pretrained import pretrained_vectors
from seqlab.datasets import Task
from seqlab.datasets.task import TaskInterface
from seqlab.errors import InputError
from seqlab.learners.descent import NetworkLearner
from seqlab.learners.training import Training
from seqlab.options import File, Reasons, Share, Size, Values, one_of

# Settings that several architectures have.
Layers = Annotated[int, Field(ge=1, le=1000, description="hidden layers, or blocks")]
Bidirectional = Annotated[bool, Field(description="let each step depend on later ones too")]
Activation = Annotated[str, one_of(ACTIVATIONS, "activation"), Field(description=", ".join(ACTIVATIONS))]
Window = Annotated[Size, Field(description="how many of the latest inputs it sees")]
Ahead = Annotated[int, Field(ge=0, le=100, description="following words that a tagger sees")]
Attention = Annotated[bool, Field(description="whether a decoder looks back at the source")]
Pointer = Annotated[bool, Field(description="whether a decoder can copy words from the source")]

JOBS_FOR = {
    "attention": ("translation",),
    "pointer": ("translation",),
    "beam": ("translation",),
    "ahead": ("tagging",),
    "readout": ("classification", "sequences"),
    "bag": ("classification",),
    "tied": ("text",),
    "classes": ("text",),
    "vectors": ("text", "classification", "tagging"),
}
SIZES_TRIED = 64  # to meet a budget, when a module refuses some hidden sizes
LARGEST_STEP = 256  # between two hidden sizes that an architecture can have
HOST_BYTES = 24  # on the host, for each number of a batch or a model that lives on a GPU, with its copies


class NetworkArchitecture(Architecture):
    hidden: Size | None = Field(None, description="units in a layer; or give params")
    params: Size | None = Field(None, description="a budget of parameters, which sets the hidden size")
    init: Annotated[str, AfterValidator(str.lower)] = Field("uniform", description=", ".join(INITS))
    dropout: Share = Field(0.0, description="share of embeddings and layer outputs dropped in training")
    embedding: Size | None = Field(None, description="size of a token's learnt vector; without it, tokens are one-hot")
    vectors: File | None = Field(None, description="embeddings to start from: a saved model or a word-vector text file")
    ahead: Ahead = 0
    readout: Annotated[str, one_of(("last", "pooled"), "readout")] | None = Field(
        None, description="what a classifier reads: the last state, or all pooled"
    )
    tied: bool = Field(False, description="use the embeddings as the softmax's weights too")
    classes: int = Field(0, ge=0, description="classes of a two-level softmax; 0 is the full softmax")
    attention: Attention = True
    pointer: Pointer = False
    beam: int = Field(1, ge=1, le=100, description="a decoder's beam width; 1 is greedy")

    vectors_checksum: str | None = None

    @abstractmethod
    def body(self, backend: Backend, input_size: int, task: TaskInterface) -> Body: ...

    @property
    def width(self) -> int:
        assert self.hidden
        return self.hidden

    def encoder(self, backend: Backend, task: TaskInterface) -> Encoder:
        if task.vocabulary is None:
            return arch.Features(backend, task.features)
        size = self.hidden if self.tied else self.embedding
        if size is None:
            return arch.OneHot(backend, task.vocabulary)
        return arch.Embedding(backend, task.vocabulary, size, ahead=self.ahead, tied=self.tied)

    def decoder_cell(self) -> Cell:
        """On a translation task, the body is the encoder."""
        return GRUCell()

    def empty_model(self, task: TaskInterface, backend: str) -> Model | EncoderDecoder:
        chosen = get_backend(backend)
        encoder = self.encoder(chosen, task)
        body = self.body(chosen, encoder.size, task)
        if task.needs_decoder:
            assert isinstance(encoder, arch.Embedding)
            return EncoderDecoder(
                encoder,
                body,
                self.decoder_cell(),
                hidden_size=self.width,
                longest=task.longest,
                attention=self.attention,
                pointer=self.pointer,
                beam=self.beam,
                dropout=self.dropout,
            )
        head: Head
        if self.classes and task.prior is not None:
            head = arch.ClassSoftmaxHead(chosen, body.output_size, task.prior, self.classes)
        else:
            if self.tied and body.output_size == 2 * encoder.size:
                raise InputError("bidirectional outputs are twice as wide as the embeddings; set tied = false")
            tied = encoder.parameters()["E"] if self.tied else None
            head = HEADS[task.loss](chosen, body.output_size, task.outputs, tied=tied)
        return Model(encoder, body, head, readout=self.readout or task.readout, dropout=self.dropout)

    def build(self, task: TaskInterface, backend: str, seed: int) -> Model | EncoderDecoder:
        """The model, with its initial weights."""
        model = self.empty_model(task, backend)
        rng = np.random.default_rng([3, seed])  # apart from the streams of the data
        model.initialise(rng, self.init, horizon=task.length, prior=task.prior)
        if self.vectors:
            found = pretrained_vectors(self.vectors, task, self.vectors_checksum)
            with model.parameters.on_host():
                model.encoder.parameters()["E"].value[found.rows] = found.vectors
        return model

    def learner(self, task: Task, training: Training, seed: int) -> NetworkLearner:
        return NetworkLearner(self, task, training, seed)

    def smallest(self) -> Self:
        """A tiny network that needs the same kernels."""
        return self.but(hidden=1, embedding=self.embedding and 1, vectors=None)

    def initialisations(self) -> dict[str, Values]:
        return {init: {} for init in inits_for(None)}

    def unused_on(self, task: Task) -> Reasons:
        reasons = {
            key: f"it is for {' and '.join(jobs)} tasks, and {task.name} is a {task.kind} task"
            for key, jobs in JOBS_FOR.items()
            if task.reads not in jobs
        }
        if task.writes_its_inputs:
            del reasons["tied"]
        if task.predicts_its_inputs:
            looks_ahead = "a model that looks ahead would read the input that it has to predict"
            reasons |= {"bidirectional": looks_ahead, "ahead": looks_ahead}
        if task.vocabulary is None:
            reasons["embedding"] = f"the inputs of {task.name} are numbers, not tokens"
        return {key: reason for key, reason in reasons.items() if key in self.descriptions()}

    def completed(self, task: Task) -> Self:
        allowed = self.initialisations()
        if allowed and self.init not in allowed:
            known(self.init, INITS | allowed, "initialisation")
            raise InputError(f"{self.init} initialisation does not apply to {self.name}; use {', '.join(allowed)}")
        if self.pointer and not self.attention:
            raise InputError("a pointer needs attention")
        if self.tied and self.classes:
            raise InputError("tied weights need the full softmax; set classes = 0 or tied = false")
        network = self._with_vectors(task)
        network = (
            network.at_width(network.hidden, task).but(params=None) if network.hidden else network._within_budget(task)
        )
        return network.but(embedding=network.hidden) if network.tied else network

    def overruled(self, given: Values) -> Reasons:
        sizes = [key for key in ("hidden", "params", "embedding") if given.get(key)]
        cause = "word vectors" if self.vectors else "tied weights"
        return {key: f"{cause} decide that size" for key in sizes if int(given[key]) != getattr(self, key)}

    def identity(self) -> object:
        return self.name, self.vectors_checksum

    def _with_vectors(self, task: Task) -> Self:
        if not self.vectors:
            return self
        found = pretrained_vectors(self.vectors, task, None)
        size = found.vectors.shape[1]
        return self.but(embedding=size, hidden=size if self.tied else self.hidden, vectors_checksum=found.checksum)

    def at_width(self, hidden: int, task: Task) -> Self:
        """With this hidden size, and whatever follows from it."""
        return self.but(hidden=hidden)

    def refusal(self, task: Task) -> str | None:
        """Why a user's module cannot have this hidden size; None if it can."""
        return None

    def nearest_possible(self, hidden: int, task: Task) -> Self:
        """With this hidden size, or the next that it can have."""
        for size in range(hidden, hidden + SIZES_TRIED):
            network = self.at_width(size, task)
            if (refusal := network.refusal(task)) is None:
                return network
        raise InputError(refusal)

    def _within_budget(self, task: Task) -> Self:
        """With the hidden size whose count of parameters is nearest `params`."""
        budget = self.params or 1

        def count(hidden: int) -> int:
            return self.nearest_possible(hidden, task).empty_model(task, "numpy").size

        if count(1) > budget:
            raise InputError(
                f"params = {budget:,} is too few: the smallest {self.name} for {task.name} has {count(1):,}"
            )
        enough = 1
        while count(enough) < budget:
            if count(2 * enough) == count(enough) and enough > LARGEST_STEP:
                raise InputError(
                    f"{self.name}'s parameters do not grow with its hidden size, so give hidden, not a budget"
                )
            enough *= 2
        above = bisect.bisect_left(range(enough + 1), budget, lo=enough // 2 + 1, key=count)
        nearest = min(max(above - 1, 1), above, key=lambda hidden: abs(count(hidden) - budget))
        return self.nearest_possible(nearest, task)

    def bytes_needed(self, task: Task, training: Training) -> int:
        # Worked out on the float64 reference, so that sizing does not wait for kernels to compile.
        narrower = 1 if training.backend == "numpy" else 2
        model = self.for_wider_numbers(narrower).empty_model(task, "numpy")
        shapes = task.batch_shapes(training.batch)
        needed = max(model.bytes_needed(steps, batch, task.answered) for steps, batch in shapes) // narrower
        if training.backend == "cuda":  # the host holds only a batch and, at the start, the weights
            needed = HOST_BYTES * (model.size + max(steps * batch for steps, batch in shapes) * max(1, task.features))
        fits_in_memory(f"{self.name} with {model.size:,} parameters on {task.name} at length {task.length:,}", needed)
        return needed

    def for_wider_numbers(self, factor: int) -> Self:
        """With any setting that is in bytes scaled, so that it behaves alike when numbers take more of them."""
        return self
