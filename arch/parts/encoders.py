"""Input encodings: whatever a task gives becomes one row of features for each (step, sequence)."""

from abc import ABC, abstractmethod

import numpy as np

from seqlab.arch import checks
from seqlab.arch.backends import Array, Backend, Buffers, Indices
from seqlab.arch.padding import real_steps
from seqlab.arch.parameters import Parameter


class Encoder(ABC):
    learns = False

    def __init__(self, backend: Backend, size: int) -> None:
        checks.positive(size=size)
        self.backend = backend
        self.size = size
        self.buffers = Buffers(backend)

    def parameters(self) -> dict[str, Parameter]:
        return {}

    def initialise(self, rng: np.random.Generator) -> None:  # noqa: B027
        """Most encoders learn nothing."""

    @abstractmethod
    def check(self, inputs: Array) -> tuple[Array, int, int]:
        """The inputs, their steps and their batch size."""

    @abstractmethod
    def forward(self, inputs: Array, lengths: Indices | None) -> Array:
        """Checked inputs → (time × batch, size)."""

    def backward(self, dx: Array) -> None:  # noqa: B027
        """Most encoders learn nothing."""

    def for_kernels(self, inputs: Array) -> Array | None:
        """Inputs of any shape, checked, as the kernels read them in place. None if the host has work to do on them."""
        return None


class Features(Encoder):
    """Inputs that are numbers already: (time, batch, size)."""

    def check(self, inputs: Array) -> tuple[Array, int, int]:
        inputs = checks.shaped("inputs", inputs, time=None, batch=None, features=self.size)
        return inputs, inputs.shape[0], inputs.shape[1]

    def forward(self, inputs: Array, lengths: Indices | None) -> Array:
        if lengths is not None:
            inputs = np.where(real_steps(lengths, len(inputs))[..., None], inputs, 0)  # it may hold anything
        return self.buffers.borrow("x", inputs).reshape(-1, self.size)

    def for_kernels(self, inputs: Array) -> Array:
        return np.ascontiguousarray(inputs, self.backend.dtype)


class Lookup(Encoder):
    """Token ids (time, batch), each replaced by its row of a table."""

    def __init__(self, backend: Backend, vocabulary: int, size: int) -> None:
        super().__init__(backend, size)
        checks.positive(vocabulary=vocabulary)
        self.vocabulary = vocabulary

    @abstractmethod
    def table(self) -> Array: ...

    def check(self, inputs: Array) -> tuple[Array, int, int]:
        inputs = checks.shaped("inputs", inputs, time=None, batch=None)
        return inputs, inputs.shape[0], inputs.shape[1]

    def forward(self, inputs: Array, lengths: Indices | None) -> Array:
        if lengths is not None:
            inputs = np.where(real_steps(lengths, len(inputs)), inputs, 0)  # padding may hold anything
        self.ids = self._rows(checks.within("token id", inputs, self.vocabulary - 1), lengths).ravel()
        x = self.buffers.get("x", inputs.size, self.size)
        self.backend.gather(self.table(), self.ids, x.reshape(len(self.ids), -1))
        return x

    def _rows(self, ids: Indices, lengths: Indices | None) -> Indices:
        return ids

    def for_kernels(self, inputs: Array) -> Array | None:
        return checks.within("token id", inputs, self.vocabulary - 1)


class OneHot(Lookup):
    def __init__(self, backend: Backend, vocabulary: int) -> None:
        super().__init__(backend, vocabulary, vocabulary)
        self._identity = self.buffers.copy("identity", np.eye(vocabulary))

    def table(self) -> Array:
        return self._identity


class Embedding(Lookup):
    """A learnt vector for each token.

    With `ahead`, the vectors of that many following tokens stand beside it: the side channel of the RNN-LU tagger
    (Yao et al., 2013). With `tied`, the head uses the table too, and has already written its share of the gradient.
    """

    learns = True

    def __init__(
        self,
        backend: Backend,
        vocabulary: int,
        size: int,
        ahead: int = 0,
        tied: bool = False,
        deviation: float | None = None,
    ) -> None:
        super().__init__(backend, vocabulary, size * (1 + ahead))
        self.ahead, self.tied = ahead, tied
        # By default a few units long whatever their size, so that the first layer starts out of saturation.
        self.deviation = deviation or min(1, 3 / np.sqrt(size))
        self.E = Parameter(vocabulary + bool(ahead), size)  # one more row for what lies past the end
        self.E.is_hidden = False

    def parameters(self) -> dict[str, Parameter]:
        return {"E": self.E}

    def initialise(self, rng: np.random.Generator) -> None:
        self.E.value[...] = rng.standard_normal(self.E.shape) * self.deviation

    def table(self) -> Array:
        return self.E.value

    def for_kernels(self, inputs: Array) -> Array | None:
        return None if self.ahead else super().for_kernels(inputs)

    def backward(self, dx: Array) -> None:
        if not self.tied:
            self.backend.clear(self.E.gradient)
        self.backend.scatter_add(dx.reshape(len(self.ids), -1), self.ids, self.E.gradient)

    def _rows(self, ids: Indices, lengths: Indices | None) -> Indices:
        if not self.ahead:
            return ids
        steps, batch = ids.shape
        seen = np.arange(steps)[:, None, None] + np.arange(1 + self.ahead)  # (time, 1, 1 + ahead)
        real = seen < (steps if lengths is None else lengths[:, None])
        return np.where(real, ids[np.minimum(seen, steps - 1), np.arange(batch)[:, None]], self.vocabulary)
