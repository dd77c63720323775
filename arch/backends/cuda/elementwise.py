"""An equation applied to every element of some matrices, and perhaps summed along their rows."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import cuda

from seqlab.arch.backends import on_single_parts
from seqlab.arch.backends.cuda.kernel import THREADS, Float, Floats, Kernel
from seqlab.arch.backends.cuda.rows import across_block
from seqlab.arch.backends.cuda.tracing import Traced, trace

# A kernel has a fixed number of arguments, so one is written for each equation.
OPENING = """
def elementwise(rows: int, width: int, {arguments}):
    numbers = cuda.local.array({size}, float32)
    {read_numbers}
"""
MAPPING = """
    for n in range(cuda.grid(1), rows * width, cuda.gridsize(1)):
        row, column = n // width, n % width
        apply({operands})
"""
SUMMING = """
    scratch = cuda.shared.array(THREADS, float32)
    terms, sums = cuda.local.array({outputs}, float32), cuda.local.array({outputs}, float32)
    for row in range(cuda.blockIdx.x, rows, cuda.gridDim.x):
        for n in range({outputs}):
            sums[n] = float32(0)
        for column in range(cuda.threadIdx.x, width, THREADS):
            apply({operands})
            for n in range({outputs}):
                sums[n] += terms[n]
        for n in range({outputs}):
            sums[n] = across_block(sums[n], scratch, False)
        if cuda.threadIdx.x == 0:
            {write_sums}
"""


def _kernel(
    apply: Traced, columns: tuple[bool, ...], outputs: int, on_device: tuple[bool, ...] | None, summing: bool
) -> Kernel:
    """It takes rows, width, a pointer and a pitch for each matrix, and the scalars, some of which are `on_device`."""
    inputs = len(columns)
    scalars = on_device or ()
    places = [
        f"(m{n}, row * pitch{n}{'' if lone else ' + column'}, width)"
        for n, lone in enumerate(columns + (False,) * outputs)
    ]
    results = [f"(terms, {n}, 0)" for n in range(outputs)] if summing else places[inputs:]
    arguments = [f"m{n}: Floats, pitch{n}: int" for n in range(inputs + outputs)]
    arguments += [f"s{n}: {'Floats' if there else 'Float'}" for n, there in enumerate(scalars)]
    numbers = [] if on_device is None else ["(numbers, 0, 1)"]
    source = (OPENING + (SUMMING if summing else MAPPING)).format(
        arguments=", ".join(arguments),
        size=max(1, len(scalars)),
        read_numbers="; ".join(f"numbers[{n}] = s{n}{'[0]' if there else ''}" for n, there in enumerate(scalars)),
        operands=", ".join([*places[:inputs], *numbers, *results]),
        outputs=outputs,
        write_sums="; ".join(f"m{inputs + n}[row * pitch{inputs + n}] = sums[{n}]" for n in range(outputs)),
    )
    namespace: dict[str, Any] = {
        "cuda": cuda,
        "float32": np.float32,
        "Floats": Floats,
        "Float": Float,
        "THREADS": THREADS,
    }
    namespace |= {"apply": apply.function, "across_block": across_block}
    exec(source, namespace)
    return Kernel(namespace["elementwise"], variant=source + apply.source)


@cache
def elementwise_kernel(
    equation: Callable[..., Any],
    columns: tuple[bool, ...],
    outputs: int,
    on_device: tuple[bool, ...],
    summing: bool = False,
) -> Kernel:
    return _kernel(
        trace(on_single_parts(equation), [1] * len(columns) + [len(on_device)]), columns, outputs, on_device, summing
    )


@cache
def parts_kernel(
    equations: Callable[..., Any], parts: tuple[int, ...], outputs: int, columns: tuple[bool, ...] = ()
) -> Kernel:
    return _kernel(trace(equations, parts), columns or (False,) * len(parts), outputs, None, False)
