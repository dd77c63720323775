"""Kernels that go through a matrix row by row. None uses atomics, so each sum has one order and runs repeat."""

import math

from numba import cuda
from numpy import float32, uint32

from seqlab.arch.backends.cuda.kernel import THREADS, Float, Floats, Ints, Kernel, device_function
from seqlab.arch.backends.cuda.tracing import NAMES
from seqlab.arch.backends.noise import noise_at

exp, log, sqrt = NAMES["exp"], NAMES["log"], NAMES["sqrt"]
_noise_at = device_function(noise_at)
SHRINK = 2.0**-80  # keeps the squares of the largest float32 numbers, and their sum, finite


@Kernel
def gather(table: Floats, table_pitch: int, rows: Ints, out: Floats, out_pitch: int, count: int, width: int) -> None:
    """A row of −1 gives zeros."""
    for n in range(cuda.grid(1), count * width, cuda.gridsize(1)):
        row = n // width
        column = n % width
        out[row * out_pitch + column] = table[rows[row] * table_pitch + column] if rows[row] >= 0 else float32(0)


@Kernel
def sparse_matmul(
    rows: Ints, starts: Ints, order: Ints, columns: Ints, entries: Floats, entry_pitch: int,
    b: Floats, b_pitch: int, out: Floats, out_pitch: int, count: int, width: int,
) -> None:  # fmt: skip
    """`order[starts[n] : starts[n + 1]]` are the entries in the sparse matrix's row `rows[n]`."""
    for n in range(cuda.grid(1), count * width, cuda.gridsize(1)):
        row = n // width
        column = n % width
        total = float32(0)
        for at in range(starts[row], starts[row + 1]):
            total += entries[order[at] * entry_pitch] * b[columns[at] * b_pitch + column]
        out[rows[row] * out_pitch + column] += total


@Kernel
def fill_with_noise(seed: int, out: Floats, count: int) -> None:
    for n in range(cuda.grid(1), count, cuda.gridsize(1)):
        out[n] = _noise_at(uint32(n), uint32(seed))


@device_function
def across_block(value: Float, scratch: Floats, largest: bool) -> Float:
    """Every thread gets the sum, or the largest, of the threads' values."""
    thread = cuda.threadIdx.x
    half = THREADS // 2
    scratch[thread] = value
    cuda.syncthreads()
    while half:
        if thread < half:
            mine, other = scratch[thread], scratch[thread + half]
            scratch[thread] = (other if other > mine else mine) if largest else mine + other
        cuda.syncthreads()
        half //= 2
    result = scratch[0]
    cuda.syncthreads()  # before the next call writes over it
    return result


@Kernel
def sum_squares(values: Floats, count: int, sums: Floats) -> None:
    """Two sums for each block: of the squares, and of the squares after shrinking, in case the first overflows."""
    scratch = cuda.shared.array(THREADS, float32)
    plain = shrunk = float32(0)
    for n in range(cuda.grid(1), count, cuda.gridsize(1)):
        small = values[n] * float32(SHRINK)
        plain, shrunk = plain + values[n] * values[n], shrunk + small * small
    plain, shrunk = across_block(plain, scratch, False), across_block(shrunk, scratch, False)
    if cuda.threadIdx.x == 0:
        sums[2 * cuda.blockIdx.x], sums[2 * cuda.blockIdx.x + 1] = plain, shrunk


@Kernel
def finish_norm(sums: Floats, blocks: int, norm: Floats) -> None:
    scratch = cuda.shared.array(THREADS, float32)
    plain = shrunk = float32(0)
    for n in range(cuda.threadIdx.x, blocks, THREADS):
        plain, shrunk = plain + sums[2 * n], shrunk + sums[2 * n + 1]
    plain, shrunk = across_block(plain, scratch, False), across_block(shrunk, scratch, False)
    if cuda.threadIdx.x == 0:
        norm[0] = sqrt(plain) if plain < float32(math.inf) else sqrt(shrunk) / float32(SHRINK)


@Kernel
def softmax_loss(
    logits: Floats, pitch: int, targets: Ints, losses: Floats, scale: Float, count: int, width: int
) -> None:
    """A block takes a row at a time."""
    scratch = cuda.shared.array(THREADS, float32)
    for row in range(cuda.blockIdx.x, count, cuda.gridDim.x):
        first = row * pitch + cuda.threadIdx.x
        stop = row * pitch + width
        right = row * pitch + targets[row]
        shift, total = float32(-math.inf), float32(0)
        for at in range(first, stop, THREADS):
            shift = logits[at] if logits[at] > shift else shift
        shift = across_block(shift, scratch, True)
        for at in range(first, stop, THREADS):
            total += exp(logits[at] - shift)
        total = across_block(total, scratch, False)
        for at in range(first, stop, THREADS):
            if at == right:
                losses[row] = log(total) - (logits[at] - shift)
            logits[at] = scale * exp(logits[at] - shift) / total - (scale if at == right else float32(0))


@Kernel
def softmax_rows(scores: Floats, pitch: int, first: Ints, stop: Ints, scale: Float, count: int, width: int) -> None:
    scratch = cuda.shared.array(THREADS, float32)
    for row in range(cuda.blockIdx.x, count, cuda.gridDim.x):
        low = row * pitch + first[row]
        high = row * pitch + stop[row]
        shift = float32(-math.inf)
        total = float32(0)
        for at in range(low + cuda.threadIdx.x, high, THREADS):
            shift = scale * scores[at] if scale * scores[at] > shift else shift
        shift = across_block(shift, scratch, True)
        for at in range(low + cuda.threadIdx.x, high, THREADS):
            total += exp(scale * scores[at] - shift)
        total = across_block(total, scratch, False)
        for at in range(row * pitch + cuda.threadIdx.x, row * pitch + width, THREADS):
            scores[at] = exp(scale * scores[at] - shift) / total if low <= at and at < high else float32(0)
