"""Run a matrix cell on a GPU: the shared part's kernel and then the columns', and the other way round going back."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from seqlab.arch.backends import Array, Buffers, Indices
from seqlab.arch.backends.cuda.kernel import with_pitches
from seqlab.arch.backends.cuda.scan_kernels import scan_kernels
from seqlab.arch.backends.prepared import PreparedWeights
from seqlab.arch.compiler.matrix_equations import MatrixEquations
from seqlab.arch.compiler.matrix_parts import Sizes

if TYPE_CHECKING:
    from seqlab.arch.backends.cuda.backend import CudaBackend


class CudaScan:
    def __init__(self, backend: "CudaBackend", equations: MatrixEquations, sizes: Sizes, reverse: bool) -> None:
        self.backend = backend
        self.equations = equations
        self.sizes = sizes
        self.reverse = reverse
        self.buffers = Buffers(backend)
        self.weights = PreparedWeights(backend, equations, sizes)
        self.kernels = scan_kernels(equations, sizes)

    def __reduce__(self) -> tuple[Any, ...]:
        return CudaScan, (self.backend, self.equations, self.sizes, self.reverse)

    def forward(
        self, gates: Sequence[Array], weights: Array, lengths: Indices | None, state: Array, y: Array, learning: bool
    ) -> None:
        kernels = self.kernels
        batch = len(state)
        self.steps = len(y) // batch
        self.heads = batch * self.sizes.heads
        self.blocks = self.heads * kernels.strips
        sent = self.backend.indices(np.full(batch, self.steps) if lengths is None else lengths)
        shared = self.buffers.get("shared", self.heads * (self.steps + 1) * max(1, kernels.shared.size))
        segments = -(-self.steps // kernels.span) if learning else 1
        saved = self.buffers.get("saved", self.blocks * segments * max(1, kernels.column.state_size) * kernels.threads)
        self.common = [
            sent,
            batch,
            self.steps,
            int(self.reverse),
            segments,
            self.weights.forward(weights),
            shared,
            saved,
        ]
        self.common += with_pitches(*gates)
        arguments = [*self.common, *with_pitches(state, y)]
        kernels.shared_forward.over(self.heads, *arguments)
        kernels.column_forward.launch(self.blocks, *arguments)

    def backward(self, dy: Array, d_state: Array, d_gates: Sequence[Array], d_weights: Array) -> None:
        kernels = self.kernels
        tape = self.buffers.get(
            "tape", self.blocks * (kernels.span + 1) * max(1, kernels.column.size) * kernels.threads
        )
        d_shared = self.buffers.zeros("d shared", self.blocks * (self.steps + 1) * max(1, kernels.shared.size))
        matrices = [d_state, dy, self.weights.gradients(len(d_state)), *d_gates]
        arguments = [*self.common, *with_pitches(*matrices), tape, d_shared]
        kernels.column_backward.launch(self.blocks, *arguments)
        kernels.shared_backward.over(self.heads, *arguments)
        self.weights.backward(d_weights)
