"""Output layers with their losses."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from seqlab.arch import checks
from seqlab.arch.backends import Array, Backend, Buffers, Indices, Scalar
from seqlab.arch.functions import Number, product, sigmoid, softplus
from seqlab.arch.parameters import Parameter
from seqlab.arch.parts.dense import Dense
from seqlab.errors import InputError

# Outputs held at a time, so that a large vocabulary never has all its logits in memory; but enough rows to be quick.
OUTPUTS_AT_ONCE = 2**22
FEWEST_ROWS = 256


class Head(ABC):
    """Features come a row for each answer."""

    outputs: int

    @abstractmethod
    def parameters(self) -> dict[str, Parameter]: ...

    @abstractmethod
    def initialise(self, rng: np.random.Generator, prior: Array | None) -> None:
        """With `prior`, the classes' frequencies, the model starts out predicting them."""

    @abstractmethod
    def numbers_held(self, answers: int) -> int: ...

    @abstractmethod
    def check(self, targets: Array, answers: int) -> Array: ...

    @abstractmethod
    def learn(self, features: Array, targets: Array, d_features: Array, weight: float) -> Scalar:
        """Return `weight` × the total loss, and write its gradient for `features` and for the parameters."""

    @abstractmethod
    def evaluate(self, features: Array, targets: Array) -> tuple[Array, Array]:
        """Each answer's loss, and the answers themselves."""

    @abstractmethod
    def predict(self, features: Array) -> Array: ...

    def probabilities(self, features: Array) -> Array:
        """(answers, classes)."""
        raise InputError("this head predicts numbers, not classes")

    def for_kernels(self, targets: Array) -> Array | None:
        """Targets of any shape, checked, as the kernels read them in place. None if the host has work to do on them."""
        return None


def checked_classes(targets: Array, answers: int, classes: int) -> Indices:
    return checks.within("target class", checks.shaped("targets", targets, answers=answers), classes - 1)


class LinearHead(Head):
    """One dense layer and a loss. With `tied`, an embedding table, the layer's weights are that table transposed."""

    def __init__(self, backend: Backend, input_size: int, outputs: int, tied: Parameter | None = None) -> None:
        self.backend = backend
        self.buffers = Buffers(backend)
        self.outputs = outputs
        self.dense = Dense(backend, input_size, outputs, tied=tied)
        self.dense.W.is_hidden = False
        self.rows_at_once = max(FEWEST_ROWS, OUTPUTS_AT_ONCE // outputs)

    @abstractmethod
    def _loss(self, outputs: Array, targets: Array, scale: float) -> Array:
        """Return each answer's loss, and write `scale` × its gradient over `outputs`."""

    @abstractmethod
    def _answers(self, outputs: Array) -> Array: ...

    def parameters(self) -> dict[str, Parameter]:
        return self.dense.parameters()

    def initialise(self, rng: np.random.Generator, prior: Array | None) -> None:
        self.dense.initialise(rng)
        if prior is not None:
            self.dense.b.value[...] = np.log(prior)

    def numbers_held(self, answers: int) -> int:
        return min(answers, self.rows_at_once) * self.outputs

    def learn(self, features: Array, targets: Array, d_features: Array, weight: float) -> Scalar:
        self.block_losses = self.buffers.get("block losses", -(-len(features) // self.rows_at_once), 1)
        for block, (rows, outputs) in enumerate(self._outputs(features)):
            losses = self._loss(outputs, targets[rows], weight).reshape(1, -1)
            self.backend.row_sums(product, (losses,), (self.block_losses[block : block + 1],), weight)
            self.dense.backward(outputs, d_features[rows], add=rows.start > 0)
        return self.block_losses.sum()

    def evaluate(self, features: Array, targets: Array) -> tuple[Array, Array]:
        losses, answers = [], []
        for rows, outputs in self._outputs(features):
            answers.append(self._answers(outputs))
            losses.append(self.backend.host(self._loss(outputs, targets[rows], 0.0)).sum(axis=1, dtype=np.float64))
        return np.concatenate(losses), np.concatenate(answers)

    def predict(self, features: Array) -> Array:
        return np.concatenate([self._answers(outputs) for _, outputs in self._outputs(features)])

    def _outputs(self, features: Array) -> Iterator[tuple[slice, Array]]:
        blocks = -(-len(features) // self.rows_at_once)
        for block in range(blocks):
            rows = slice(len(features) * block // blocks, len(features) * (block + 1) // blocks)
            yield rows, self.dense.forward(features[rows])


class SoftmaxHead(LinearHead):
    """One class out of `outputs`; the loss is −log p(target)."""

    def check(self, targets: Array, answers: int) -> Array:
        return checked_classes(targets, answers, self.outputs)

    def _loss(self, outputs: Array, targets: Array, scale: float) -> Array:
        losses = self.buffers.get("losses", len(outputs), 1)
        self.backend.softmax_loss(outputs, targets, losses, scale)
        return losses

    def _answers(self, outputs: Array) -> Array:
        return self.backend.host(outputs.argmax(axis=1))

    def for_kernels(self, targets: Array) -> Array:
        return checks.within("target class", targets, self.outputs - 1)

    def probabilities_in_place(self, features: Array) -> Array:
        """The logits lie in the head's own buffer, on the back end."""
        outputs = self.dense.forward(features)
        self.backend.softmax_rows(outputs, np.zeros(len(outputs), np.intp), np.full(len(outputs), self.outputs))
        return outputs

    def probabilities(self, features: Array) -> Array:
        return self.backend.host(self.probabilities_in_place(features)).copy()


class ElementwiseHead(LinearHead):
    """A loss that is a sum over the outputs, each with a target of its own."""

    @staticmethod
    @abstractmethod
    def equations(y: Number, target: Number, scale: Number) -> tuple[Number, Number]:
        """The loss, and `scale` × its derivative."""

    def check(self, targets: Array, answers: int) -> Array:
        targets = np.asarray(targets)
        columns = targets[:, None] if targets.ndim == 1 else targets
        return checks.shaped("targets", columns, answers=answers, outputs=self.outputs)

    def for_kernels(self, targets: Array) -> Array | None:
        return None if np.isnan(targets).any() else np.ascontiguousarray(targets, self.backend.dtype)

    def _loss(self, outputs: Array, targets: Array, scale: float) -> Array:
        losses = self.buffers.get("losses", *outputs.shape)
        self.backend.map(self.equations, (outputs, self.buffers.copy("targets", targets)), (losses, outputs), scale)
        return losses


class SigmoidHead(ElementwiseHead):
    """Yes or no, with p(yes) = σ(y); the loss is −log p(target)."""

    @staticmethod
    def equations(y: Number, target: Number, scale: Number) -> tuple[Number, Number]:
        return softplus(y) - target * y, scale * (sigmoid(y) - target)

    def initialise(self, rng: np.random.Generator, prior: Array | None) -> None:
        super().initialise(rng, None if prior is None else prior[1:] / prior[0])  # the odds of yes

    def _answers(self, outputs: Array) -> Array:
        return (self.backend.host(outputs) > 0).astype(np.intp)

    def probabilities(self, features: Array) -> Array:
        yes = sigmoid(self.backend.host(self.dense.forward(features)).astype(np.float64))
        return np.hstack([1 - yes, yes])


def _where_known(y: Number, target: Number, known: Number, scale: Number) -> tuple[Number, Number]:
    return SquaredErrorHead.equations(y * known, target, scale)


class SquaredErrorHead(ElementwiseHead):
    """A target that is NaN is missing: it has no loss and no gradient."""

    def _loss(self, outputs: Array, targets: Array, scale: float) -> Array:
        if (known := ~np.isnan(targets)).all():
            return super()._loss(outputs, targets, scale)
        losses = self.buffers.get("losses", *outputs.shape)
        copy = self.buffers.copy
        inputs = outputs, copy("targets", np.where(known, targets, 0)), copy("known", known)
        self.backend.map(_where_known, inputs, (losses, outputs), scale)
        return losses

    @staticmethod
    def equations(y: Number, target: Number, scale: Number) -> tuple[Number, Number]:
        error = y - target
        return error * error, scale * 2 * error

    def _answers(self, outputs: Array) -> Array:
        return self.backend.host(outputs).copy()


HEADS: dict[str, type[LinearHead]] = {"softmax": SoftmaxHead, "sigmoid": SigmoidHead, "squared": SquaredErrorHead}
