"""RNN, LSTM and GRU layers for use on their own, with PyTorch's shapes and names for the weights."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from seqlab.arch import checks
from seqlab.arch.backends import Array, Backend, Buffers, get_backend
from seqlab.arch.bodies.segments import RECOMPUTE_ABOVE, SegmentedStack
from seqlab.arch.bodies.stack import RecurrentStack
from seqlab.arch.cells import Cell, ElmanCell, GRUCell, LSTMCell, MatrixCell
from seqlab.arch.models.model import Model
from seqlab.arch.parameters import Parameters, matching
from seqlab.arch.replay import MOST_OUTPUTS, Replay
from seqlab.arch.torch_names import TorchNames
from seqlab.arch.turns import Turns
from seqlab.errors import InputError

type State = Any  # h, or (h, c) for the LSTM; each is (layers × directions, batch, hidden or a matrix cell's axes)

SEQUENCE_AXES = "time", "batch", "features"


class Recurrent:
    """A stack of any cell. It checks its arguments, and never overwrites an array that it has returned.

    A matrix cell's `hidden_size` is the values of all its `heads` together; each head has `key_size` keys.
    """

    def __init__(
        self,
        cell: Cell | MatrixCell,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bidirectional: bool = False,
        backend: str | Backend = "cpu",
        *,
        heads: int | None = None,
        key_size: int | None = None,
        init: str = "uniform",
        horizon: int | None = None,
        seed: int | None = None,
        recompute_above: int = RECOMPUTE_ABOVE,
    ) -> None:
        checks.positive(input_size=input_size, hidden_size=hidden_size, num_layers=num_layers)
        self.backend = get_backend(backend)
        self._stack = RecurrentStack(
            self.backend, cell, input_size, hidden_size, num_layers, bidirectional, heads=heads, key_size=key_size
        )
        self._segments = SegmentedStack(self.backend, self._stack, recompute_above)
        self.parameters = Parameters(self.backend, self._stack.parameters())
        with self.parameters.on_host():
            self._stack.initialise(np.random.default_rng(seed), init, horizon)
            self._names = [TorchNames(direction) for direction in self._stack.directions]
        stops = np.cumsum([0, *(math.prod(axes.values()) for axes in self._stack.state_axes.values())]).tolist()
        self._state_columns = [np.s_[..., start:stop] for start, stop in pairwise(stops)]
        self._buffers = Buffers(self.backend)
        self._turns = Turns()
        self._shape: tuple[int, int] | None = None  # time and batch of a forward pass that can be taken back
        self._most_tokens = self.forward_passes = 0
        self._d_state: Array | None = None
        self._to_host = False
        self._replay: Replay | None = None

    def forward(self, x: ArrayLike, state: State = None, lengths: ArrayLike | None = None) -> tuple[Array, State]:
        """Run `x` (time, batch, features). Return y (time, batch, directions × hidden) and the final state.

        `lengths` (batch,) gives each sequence's real steps. Past them, `x` is never read and y is 0.
        On the cuda back end, results stay on the GPU if `x` is a CuPy array.
        """
        with self._turns.lock:
            self._turns.begin()
            self.forward_passes += 1
            if self._replay and lengths is None and self._replay.take(x, state):
                return self._replay.run()
            return self._forward(x, state, lengths)

    def forward_in_place(self, x: ArrayLike, state: State, lengths: ArrayLike | None) -> tuple[Array, State]:
        """As `forward`, but `x` is not copied, and so must stay as it is until `backward` has run."""
        with self._turns.lock:
            self._turns.begin()
            self.forward_passes += 1
            self._shape = None  # so that nothing is replayed
            return self._forward(x, state, lengths, copy=False)

    def _forward(self, x: ArrayLike, state: State, lengths: ArrayLike | None, copy: bool = True) -> tuple[Array, State]:
        stack, backend = self._stack, self.backend
        x = self._checked("x", x, SEQUENCE_AXES, (None, None, stack.input_size))
        steps, batch, _ = x.shape
        tokens = steps * batch
        real_steps = checks.sequence_lengths(lengths, steps, batch)
        if tokens > self._most_tokens and backend.on_host:
            numbers = self._segments.numbers_held(steps, batch) + tokens * (2 * stack.input_size + stack.output_size)
            needed = numbers * backend.dtype.itemsize
            checks.fits_in_memory(f"a batch of {batch:,} sequences of {steps:,} steps", needed)
            self._most_tokens = tokens
        joined = self._join("state", state, batch)
        before = self._shape
        self._shape = None
        self._replay = None
        # The same shape twice running is likely to come again.
        small = tokens * stack.output_size <= MOST_OUTPUTS and self._segments.segment_steps(steps, batch) == steps
        if before == (steps, batch) and small and backend.records and isinstance(stack.cell, Cell) and lengths is None:
            self._shape = before
            self._replay = Replay(stack, steps, batch)
            self._replay.x[...], self._replay.joined[...] = x, joined
            return self._replay.run()
        y = backend.empty(tokens, stack.output_size)
        rows = (self._buffers.copy if copy else self._buffers.borrow)("x", x).reshape(tokens, -1)
        self._segments.forward(rows, real_steps, joined, y)
        self._shape = (steps, batch)
        self._to_host = not (backend.on_host or backend.owns(x))
        return self._returned(y.reshape(steps, batch, -1)), self._split(joined)

    def take_turn(self) -> None:
        """Let this thread go back through a forward pass that another one ran."""
        with self._turns.lock:
            self._turns.begin()

    def backward(self, dy: ArrayLike, d_state: State = None) -> Array:
        """Given the gradients of the last forward pass's y and final state, return the gradient of x."""
        with self._turns.continued():
            if self._shape is None:
                raise InputError("backward needs a forward pass with the current weights; call forward first")
            stack, backend, (steps, batch) = self._stack, self.backend, self._shape
            dy = self._checked("dy", dy, SEQUENCE_AXES, (steps, batch, stack.output_size))
            joined = self._join("d_state", d_state, batch)
            dx = backend.empty(steps * batch, stack.input_size)
            self._segments.backward(self._buffers.borrow("dy", dy).reshape(steps * batch, -1), joined, dx)
            self._d_state = joined
            return self._returned(dx.reshape(steps, batch, -1))

    def state_grad(self) -> State:
        """The gradient of the initial state, from the last backward pass."""
        with self._turns.continued():
            if self._d_state is None:
                raise InputError("there is no gradient yet; call backward first")
            return self._split(self._d_state.copy())

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the weights and their gradients, but no forward pass to go back through."""
        return vars(self) | {"_shape": None, "_replay": None}

    def state_dict(self) -> dict[str, Array]:
        with self._turns.lock, self.parameters.on_host():
            return {name: array for names in self._names for name, array in names.weights().items()}

    def grad_dict(self) -> dict[str, Array]:
        """The gradients from the last backward pass alone, under the names of `state_dict`."""
        with self._turns.continued(), self.parameters.on_host():
            return {name: array for names in self._names for name, array in names.gradients().items()}

    def load_state_dict(self, weights: Mapping[str, ArrayLike]) -> None:
        checked = matching(weights, {name: shape for names in self._names for name, shape in names.shapes.items()})
        with self._turns.lock, self.parameters.on_host():
            for names in self._names:
                names.load(checked)
            self._shape = self._replay = None

    def _checked(self, name: str, values: Any, axes: tuple[str, ...], sizes: tuple[int | None, ...]) -> Array:
        is_array = type(values) is np.ndarray or (not self.backend.on_host and self.backend.owns(values))
        return checks.of_shape(name, values if is_array else np.asarray(values), axes, sizes)

    def _returned(self, array: Array) -> Array:
        return self.backend.host(array) if self._to_host else array

    def _join(self, name: str, state: State, batch: int) -> Array:
        """A new array with the cell's states side by side."""
        layers, _, _ = shape = self._stack.state_shape(batch)
        if state is None:
            return self.backend.zeros(*shape)
        names = self._stack.state_axes
        joined = self.backend.empty(*shape)
        if len(names) == 1:
            state = (state,)
        elif not isinstance(state, (tuple, list)) or len(state) != len(names):
            raise InputError(f"{name} must be a tuple ({', '.join(names)})")
        for part, axes, columns in zip(state, names.values(), self._state_columns):
            checked = self._checked(name, part, ("layers", "batch", *axes), (layers, batch, *axes.values()))
            self.backend.put(checked.reshape(layers, batch, -1), joined[columns])
        return joined

    def _split(self, joined: Array) -> State:
        joined = self._returned(joined)
        shapes = [(*joined.shape[:2], *axes.values()) for axes in self._stack.state_axes.values()]
        if len(shapes) == 1:
            return joined.reshape(shapes[0])
        return tuple([joined[columns].copy().reshape(shape) for columns, shape in zip(self._state_columns, shapes)])


def as_torch(layer: Any) -> Any:
    """A layer, or a loaded model's whole body, as a `torch.nn.Module` with autograd. The two share their weights."""
    if isinstance(model := getattr(layer, "model", layer), Model) and model.backend.on_host and model.body.parameters():
        from seqlab.arch.torch_body import TorchBody

        return TorchBody(model.body, model.encoder.size)
    if not isinstance(layer, Recurrent):
        raise InputError(
            "as_torch takes a layer, such as Recurrent(cell, 8, 32), or a network that was loaded on the CPU; "
            f"not this {type(layer).__name__}"
        )
    from seqlab.arch.torch_layer import TorchLayer

    return TorchLayer(layer)


class RNN(Recurrent):
    """The Elman network. `nonlinearity` is "tanh", "sigmoid" or "relu"; the other arguments are `Recurrent`'s."""

    def __init__(self, *sizes: Any, nonlinearity: str = "tanh", **options: Any) -> None:
        super().__init__(ElmanCell(nonlinearity), *sizes, **options)


class LSTM(Recurrent):
    """LSTM(input_size, hidden_size, num_layers=1, bidirectional=False, backend="cpu"). Its state is (h, c)."""

    def __init__(self, *sizes: Any, **options: Any) -> None:
        super().__init__(LSTMCell(), *sizes, **options)


class GRU(Recurrent):
    """GRU(input_size, hidden_size, num_layers=1, bidirectional=False, backend="cpu")."""

    def __init__(self, *sizes: Any, **options: Any) -> None:
        super().__init__(GRUCell(), *sizes, **options)
