"""A feed-forward network on a sequence: it sees the last `window` inputs side by side, and nothing before them."""

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers, Indices
from seqlab.arch.bodies.body import Body, Layout
from seqlab.arch.checks import positive
from seqlab.arch.parameters import Parameter, prefixed
from seqlab.arch.parts.dense import Dense
from seqlab.arch.parts.dropout import Dropout


class WindowBody(Body):
    """With one layer and no activation, this is the log-bilinear model (Mnih and Hinton, 2007)."""

    reads_rows_on_host = True

    def __init__(
        self,
        backend: Backend,
        input_size: int,
        hidden_size: int,
        window: int,
        num_layers: int = 1,
        activation: str | None = "tanh",
        dropout: float = 0.0,
    ) -> None:
        positive(input_size=input_size, hidden_size=hidden_size, window=window)
        self.backend = backend
        self.buffers = Buffers(backend)
        *sizes, self.output_size = [window * input_size] + [hidden_size] * num_layers
        self.input_size, self.window = input_size, window
        self.layers = [Dense(backend, size, hidden_size, activation) for size in sizes]
        self.dropouts = [Dropout(backend, dropout if depth else 0.0) for depth in range(num_layers)]

    def parameters(self) -> dict[str, Parameter]:
        named: dict[str, Parameter] = {}
        for depth, layer in enumerate(self.layers):
            named |= prefixed(f"l{depth}", layer.parameters())
        return named

    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None) -> None:
        for layer in self.layers:
            layer.initialise(rng, init)

    def state_shape(self, batch: int) -> tuple[int, ...]:
        return self.window * batch, self.input_size  # the last window of inputs, or zeros at the start

    def numbers_held(self, steps: int, batch: int, answers: int) -> int:
        return 2 * (steps * batch * self.input_size + answers * sum(sum(layer.W.shape) for layer in self.layers))

    def forward(self, x: Array, layout: Layout, state: Array, rng: np.random.Generator | None) -> Array:
        self.direct = self.window == 1 and (layout.steps == 1 if layout.last else layout.rows is None)
        y = x if self.direct else self._gather_windows(x, layout, state)
        for dropout, layer in zip(self.dropouts, self.layers):
            y = layer.forward(dropout.forward(y, rng))
        return y

    def _gather_windows(self, x: Array, layout: Layout, state: Array) -> Array:
        history = self.buffers.get("history", len(state) + len(x), self.input_size)
        self.backend.put(state, history[: len(state)])
        self.backend.put(x, history[len(state) :])
        last_rows = layout.last_rows()
        self.backend.gather(history, self._windows(last_rows, layout.batch).T.ravel(), state)

        rows = last_rows if layout.last else np.arange(len(x)) if layout.rows is None else layout.rows
        self.seen = self._windows(rows, layout.batch).ravel()
        self.history_rows = len(history)
        windows = self.buffers.get("windows", len(self.seen), self.input_size)
        self.backend.gather(history, self.seen, windows)
        return windows.reshape(len(rows), -1)

    def backward(self, d_features: Array, dx: Array | None) -> None:
        dy = d_features
        for depth, layer in reversed(list(enumerate(self.layers))):
            if depth == 0 and dx is None:
                return layer.backward(dy, None)
            d_input = self.buffers.get(f"d{depth}", *layer.x.shape)
            layer.backward(dy, d_input)
            dy = self.dropouts[depth].backward(d_input)
        if dx is not None and self.direct:
            self.backend.put(dy, dx)
        elif dx is not None:
            d_history = self.buffers.zeros("history", self.history_rows, self.input_size)
            self.backend.scatter_add(dy.reshape(-1, self.input_size), self.seen, d_history)
            self.backend.put(d_history[-len(dx) :], dx)

    def _windows(self, rows: Indices, batch: int) -> Indices:
        """(rows, window): the rows of the history that each row of x sees, oldest first and itself last."""
        return rows[:, None] + batch * np.arange(1, self.window + 1)
