"""What every trainable model has: its parameters, and a way to learn from a batch."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Protocol

import numpy as np

from seqlab.arch.backends import Array, Backend, Scalar
from seqlab.arch.bodies.body import Body, Layout
from seqlab.arch.parameters import Parameter, Parameters, prefixed, unprefixed

STATISTICS = "statistics"


class Examples(Protocol):
    """What a model reads. `seqlab.datasets.Batch` is one, and says what each field holds."""

    @property
    def inputs(self) -> Array: ...
    @property
    def targets(self) -> Array: ...
    @property
    def lengths(self) -> Array | None: ...
    @property
    def due(self) -> Array | None: ...
    @property
    def continues(self) -> bool: ...


class Network(ABC):
    """It can be measured (`size`, `bytes_needed`) as soon as it is made; `initialise` gives it memory and values."""

    backend: Backend
    body: Body
    parameters: Parameters
    layout: Layout  # of the last batch

    @abstractmethod
    def named_parameters(self) -> dict[str, Parameter]: ...

    @abstractmethod
    def initialise_parts(
        self, rng: np.random.Generator, init: str, horizon: int | None, prior: Array | None
    ) -> None: ...

    @abstractmethod
    def numbers_held(self, steps: int, batch: int, answered: int | None) -> int: ...

    @abstractmethod
    def learn(self, batch: Examples, rng: np.random.Generator | None = None) -> Scalar:
        """Return the mean loss of the batch's answers, and leave its gradient in `parameters`. `rng` draws dropout."""

    @abstractmethod
    def input_gradient(self, batch: Examples) -> Array:
        """The loss's gradient at each step's encoded input: (time, batch, features)."""

    @abstractmethod
    def evaluate(self, batch: Examples) -> tuple[Array, Array]:
        """Each answer's loss, and the answers."""

    @abstractmethod
    def predict(self, batch: Examples) -> Array: ...

    def carried(self) -> dict[str, Array]:
        """What the next training batch would continue from, on the host."""
        return {}

    def carry(self, carried: Mapping[str, Array]) -> None:  # noqa: B027
        """The reverse of `carried`."""

    @property
    def size(self) -> int:
        return sum(parameter.size for parameter in self.named_parameters().values())

    @property
    def multiplying_weights(self) -> int:
        """The number of weights that each token is multiplied by."""
        return self.size

    def bytes_needed(self, steps: int, batch: int, answered: int | None = None) -> int:
        """An estimate, on the high side, of what training on batches of this shape holds.

        `answered` is how many steps of a sequence have an answer, if not all.
        """
        # Values, gradients, the optimiser's four, the best values so far, and the back end's packed and partial copies.
        numbers = 10 * self.size + self.numbers_held(steps, batch, answered)
        return numbers * self.backend.dtype.itemsize + 3 * steps * batch * np.dtype(np.intp).itemsize

    def initialise(
        self, rng: np.random.Generator, init: str = "uniform", horizon: int | None = None, prior: Array | None = None
    ) -> None:
        self.parameters = Parameters(self.backend, self.named_parameters())
        with self.parameters.on_host():
            self.initialise_parts(rng, init, horizon, prior)

    def weights(self) -> dict[str, Array]:
        return self.parameters.copy_out() | prefixed(STATISTICS, self.body.statistics())

    def set_weights(self, weights: Mapping[str, Array]) -> None:
        self.parameters.load({name: array for name, array in weights.items() if not name.startswith(STATISTICS)})
        self.body.set_statistics(unprefixed(STATISTICS, weights))

    def load(self, weights: Mapping[str, Array]) -> None:
        """Take these weights, in place of `initialise`."""
        self.parameters = Parameters(self.backend, self.named_parameters())
        self.set_weights(weights)
