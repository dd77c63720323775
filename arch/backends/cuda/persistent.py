"""The whole time loop in one kernel, for recurrent weights that fit on chip. Each block runs one sequence.

A step's product with U is gates × hidden dot products of length hidden, forwards and backwards alike. Each thread
takes one and keeps its weights throughout: in registers as far as they go, and the rest in shared memory.
"""

from functools import cache, partial
from typing import Any, NamedTuple

from numba import cuda
from numpy import dtype, float32

from seqlab.arch.backends.cuda.kernel import ALIGNMENT, Floats, Ints, Kernel, device_function
from seqlab.arch.backends.cuda.tracing import LONGEST_TRACE, copier, further, halves, trace
from seqlab.arch.backends.cuda.units import token_row, units
from seqlab.arch.cells import Cell

WARP, MOST_THREADS = 32, 512
BLOCK_REGISTERS, THREAD_REGISTERS = 65_536, 255
WORKING_REGISTERS = 72  # that a thread needs besides its weights; with fewer, ptxas spills
CHAINS = 4  # partial sums of a dot product, so that its multiply-adds need not wait for each other
SHARED_TYPE = dtype(float32)  # for memory sized at launch, the simulator needs a real dtype


class Plan(NamedTuple):
    hidden: int
    threads: int
    in_registers: int  # weights of each thread

    def shared_bytes(self, gates: int) -> int:
        return 4 * (self.hidden - self.in_registers) * gates * self.hidden


def plan(cell: Cell, hidden: int, shared_limit: int) -> Plan | None:
    """How U fits on chip, if it does."""
    gates = len(cell.reading_state)
    if (threads := max(gates, 1) * hidden) > MOST_THREADS:
        return None
    granted = -(-threads // (4 * WARP)) * 4 * WARP  # registers go to warps in fours, and to threads in eights
    registers = min(THREAD_REGISTERS, BLOCK_REGISTERS // granted // 8 * 8)
    layout = Plan(hidden, threads, min(hidden, (registers - WORKING_REGISTERS) // 4 * 4))
    return layout if layout.shared_bytes(gates) + 2 * 4 * threads + 32 <= shared_limit else None


def _add_products(weights: Any, vector: Any, sums: Any) -> Any:
    for n, (weight, value) in enumerate(zip(weights, vector)):
        sums[n % CHAINS] = sums[n % CHAINS] + weight * value
    return [sums]


@cache
def _dot(count: int) -> Any:
    """dot(weights, vector, sums, sums) adds a dot product to the chains of sums."""
    if count <= LONGEST_TRACE:
        return trace(_add_products, (count, count, CHAINS)).function
    half, rest = halves(count)
    dot_half, dot_rest = _dot(half), _dot(rest)

    @device_function
    def dot(weights: Any, vector: Any, before: Any, after: Any) -> None:
        dot_half(weights, vector, before, after)
        dot_rest(further(weights, half), further(vector, half), after, after)

    return dot


_clear = trace(lambda: [[0] * CHAINS], []).function
_add_up = trace(lambda sums: [[sum(sums)]], [CHAINS]).function


def _product(gates: int, layout: Plan, backwards: bool) -> tuple[Any, Any]:
    """Device functions that load a thread's weights, and that take its dot product with a shared vector."""
    hidden, dots, held = layout
    hold = copier(held)
    dot = _dot(held)

    @device_function
    def load(U: Floats, registers: Floats, shared: Floats) -> None:
        column = cuda.threadIdx.x
        if gates:
            # Forwards, a column of U. Backwards, one gate's part of a row.
            start, stride = ((column % hidden) * dots + column // hidden * hidden, 1) if backwards else (column, dots)
            hold((U, start, stride), (registers, 0, 1))
            for k in range(held, hidden):
                shared[(k - held) * dots + column] = U[start + k * stride]

    @device_function
    def multiply(registers: Floats, shared: Floats, vector: Floats, results: Floats) -> None:
        column = cuda.threadIdx.x
        if gates:
            # The mask shows that no index is negative. Otherwise each would get a check, and a register of its own.
            start = (column // hidden & MOST_THREADS - 1) * hidden if backwards else 0
            sums = cuda.local.array(CHAINS, float32), 0, 1
            _clear(sums)
            dot((registers, 0, 1), (vector, start, 1), sums, sums)
            _add_up(sums, (results, column, 0))
            total = results[column]
            # The end is `hidden` in disguise: unrolled, the loop would load all its weights at once.
            for k in range(held, cuda.blockDim.x // gates if held < hidden else held):
                total += shared[(k - held) * dots + column] * vector[start + k]
            results[column] = total

    return load, multiply


@cache
def persistent_kernels(cell: Cell, layout: Plan) -> tuple[Kernel, Kernel]:
    advance, backpropagate, source, inputs, gates, biases, states, taped = units(cell)
    hidden, exchanged, weights_held = layout
    copy_inputs, copy_biases, copy_states, copy_tape = map(copier, (inputs, biases, states, taped))
    load, multiply = _product(gates, layout, False)
    load_back, multiply_back = _product(gates, layout, True)
    add_gates = trace(lambda parts: [[sum(parts)]], [gates]).function
    fetched = max(inputs, 1)

    def forward(
        U: Floats, b: Floats, z: Floats, tape: Floats, state: Floats, y: Floats, y_pitch: int, has_y: int,
        lengths: Ints, batch: int, reverse: int,
    ) -> None:  # fmt: skip
        h = cuda.shared.array(hidden, float32, alignment=ALIGNMENT)
        from_state = cuda.shared.array(exchanged, float32)
        shared = cuda.shared.array(0, SHARED_TYPE)
        registers = cuda.local.array(weights_held, float32)
        carried = cuda.local.array(states, float32)
        from_input, bias = cuda.local.array(fetched, float32), cuda.local.array(biases, float32)
        sequence = cuda.blockIdx.x
        unit = cuda.threadIdx.x
        length = lengths[sequence]
        stored_state = (state, sequence * states * hidden + unit, hidden)
        load(U, registers, shared)
        if unit < hidden:
            copy_states(stored_state, (carried, 0, 1))
            copy_biases((b, unit, hidden), (bias, 0, 1))
            h[unit] = carried[0]
        for step in range(length):
            row = token_row(step, length, reverse, batch, sequence)
            if unit < hidden:  # asked for first, so that it arrives during the product
                copy_inputs((z, row * biases * hidden + unit, hidden), (from_input, 0, 1))
            cuda.syncthreads()
            multiply(registers, shared, h, from_state)
            cuda.syncthreads()
            if unit < hidden:
                unit_tape = tape, row * taped * hidden + unit, hidden
                advance(
                    (from_input, 0, 1),
                    (from_state, unit, hidden),
                    (bias, 0, 1),
                    (carried, 0, 1),
                    (carried, 0, 1),
                    unit_tape,
                )
                h[unit] = carried[0]
                if has_y:
                    y[row * y_pitch + unit] = carried[0]
        if unit < hidden:
            copy_states((carried, 0, 1), stored_state)

    def backward(
        U: Floats, dz: Floats, tape: Floats, d_state: Floats, dy: Floats, dy_pitch: int, has_dy: int,
        lengths: Ints, batch: int, reverse: int,
    ) -> None:  # fmt: skip
        dz_state = cuda.shared.array(exchanged, float32, alignment=ALIGNMENT)
        by_gate = cuda.shared.array(exchanged, float32)
        shared = cuda.shared.array(0, SHARED_TYPE)
        registers = cuda.local.array(weights_held, float32)
        carried = cuda.local.array(states, float32)
        kept, dh = cuda.local.array(taped, float32), cuda.local.array(2, float32)  # dh: from y, and through U
        sequence = cuda.blockIdx.x
        unit = cuda.threadIdx.x
        length = lengths[sequence]
        stored_state = (d_state, sequence * states * hidden + unit, hidden)
        load_back(U, registers, shared)
        if unit < hidden:
            copy_states(stored_state, (carried, 0, 1))
            for gate in range(gates):
                dz_state[gate * hidden + unit] = float32(0)
        for step in range(length - 1, -2, -1):  # one more, to take the first step's d z through U
            row = token_row(step, length, reverse, batch, sequence)
            if unit < hidden and step >= 0:
                copy_tape((tape, row * taped * hidden + unit, hidden), (kept, 0, 1))
                dh[0] = dy[row * dy_pitch + unit] if has_dy else float32(0)
            cuda.syncthreads()
            multiply_back(registers, shared, dz_state, by_gate)
            cuda.syncthreads()
            if unit < hidden:
                add_gates((by_gate, unit, hidden), (dh, 1, 0))
                if step >= 0:
                    unit_dz = dz, row * biases * hidden + unit, hidden
                    backpropagate(
                        (kept, 0, 1),
                        (carried, 0, 1),
                        (dh, 0, 0),
                        (dh, 1, 0),
                        unit_dz,
                        (dz_state, unit, hidden),
                        (carried, 0, 1),
                    )
        if unit < hidden:
            carried[0] += dh[1]
            copy_states((carried, 0, 1), stored_state)

    kernel = partial(
        Kernel, threads=layout.threads, shared_bytes=layout.shared_bytes(gates), variant=f"{layout}{source}"
    )
    return kernel(forward), kernel(backward)
