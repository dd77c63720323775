"""Input encodings: whatever a task gives becomes one row of features for each (step, sequence)."""

from abc import ABC, abstractmethod

import numpy as np

from seqlab.arch import checks
from seqlab.arch.backend import Array, Backend, Buffers, Indices
from seqlab.arch.parameters import Parameter


class Encoder(ABC):
    learns = False

    def __init__(self, backend: Backend, size: int) -> None:
        checks.positive(size=size)
        self.backend, self.size, self.buffers = backend, size, Buffers(backend)

    def parameters(self) -> dict[str, Parameter]:
        return {}

    def initialise(self, rng: np.random.Generator) -> None:  # noqa: B027
        """Most encoders learn nothing."""

    @abstractmethod
    def check(self, inputs: Array) -> Array: ...

    @abstractmethod
    def forward(self, inputs: Array, lengths: Indices | None) -> Array:
        """Checked inputs → (time × batch, size)."""

    def backward(self, dx: Array) -> None:  # noqa: B027
        """Most encoders learn nothing."""


class Features(Encoder):
    """Inputs that are numbers already: (time, batch, size)."""

    def check(self, inputs: Array) -> Array:
        return checks.shaped("inputs", inputs, time=None, batch=None, features=self.size)

    def forward(self, inputs: Array, lengths: Indices | None) -> Array:
        return self.buffers.copy("x", inputs).reshape(-1, self.size)


class Lookup(Encoder):
    """Token ids (time, batch), each replaced by its row of a table."""

    def __init__(self, backend: Backend, vocabulary: int, size: int) -> None:
        super().__init__(backend, size)
        checks.positive(vocabulary=vocabulary)
        self.vocabulary = vocabulary

    @abstractmethod
    def table(self) -> Array: ...

    def check(self, inputs: Array) -> Array:
        return checks.shaped("inputs", inputs, time=None, batch=None)

    def forward(self, inputs: Array, lengths: Indices | None) -> Array:
        if lengths is not None:
            inputs = np.where(np.arange(len(inputs))[:, None] < lengths, inputs, 0)  # padding may hold anything
        self.ids = checks.within("token id", inputs, self.vocabulary - 1).ravel()
        x = self.buffers.get("x", len(self.ids), self.size)
        self.backend.gather(self.table(), self.ids, x)
        return x


class OneHot(Lookup):
    def __init__(self, backend: Backend, vocabulary: int) -> None:
        super().__init__(backend, vocabulary, vocabulary)
        self._identity = self.buffers.copy("identity", np.eye(vocabulary))

    def table(self) -> Array:
        return self._identity


class Embedding(Lookup):
    learns = True

    def __init__(self, backend: Backend, vocabulary: int, size: int) -> None:
        super().__init__(backend, vocabulary, size)
        self.E = Parameter(vocabulary, size)

    def parameters(self) -> dict[str, Parameter]:
        return {"E": self.E}

    def initialise(self, rng: np.random.Generator) -> None:
        # Vectors a few units long whatever their size, so that the first layer starts out of saturation.
        self.E.value[...] = rng.standard_normal(self.E.shape) * min(1, 3 / np.sqrt(self.size))

    def table(self) -> Array:
        return self.E.value

    def backward(self, dx: Array) -> None:
        self.E.gradient.fill(0)
        self.backend.scatter_add(dx, self.ids, self.E.gradient)
