"""An equation applied to every element of some matrices."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import cuda

from seqlab.arch.cuda.kernel import Float, Floats, Kernel
from seqlab.arch.cuda.tracing import trace

# A kernel has a fixed number of arguments, so one is written for each equation.
TEMPLATE = """
def elementwise(rows: int, columns: int, {arguments}):
    numbers = cuda.local.array({size}, float32)
    {read_numbers}
    for n in range(cuda.grid(1), rows * columns, cuda.gridsize(1)):
        row, column = n // columns, n % columns
        apply({inputs}, (numbers, 0, 1), {outputs})
"""


@cache
def elementwise_kernel(equation: Callable[..., Any], inputs: int, outputs: int, on_device: tuple[bool, ...]) -> Kernel:
    """It takes rows, columns, a pointer and a pitch for each matrix, and the scalars, some of which are `on_device`."""

    def on_operands(*operands: list[Any]) -> list[list[Any]]:
        results = equation(*(value for operand in operands for value in operand))
        return [[result] for result in (results if isinstance(results, tuple) else (results,))]

    apply = trace(on_operands, [1] * inputs + [len(on_device)])
    places = [f"(m{n}, row * pitch{n} + column, 0)" for n in range(inputs + outputs)]
    arguments = [f"m{n}: Floats, pitch{n}: int" for n in range(inputs + outputs)]
    arguments += [f"s{n}: {'Floats' if there else 'Float'}" for n, there in enumerate(on_device)]
    source = TEMPLATE.format(
        arguments=", ".join(arguments),
        size=max(1, len(on_device)),
        read_numbers="; ".join(f"numbers[{n}] = s{n}{'[0]' * there}" for n, there in enumerate(on_device)),
        inputs=", ".join(places[:inputs]),
        outputs=", ".join(places[inputs:]),
    )
    namespace = {"cuda": cuda, "float32": np.float32, "Floats": Floats, "Float": Float, "apply": apply.function}
    exec(source, namespace)
    return Kernel(namespace["elementwise"], variant=source + apply.source)
