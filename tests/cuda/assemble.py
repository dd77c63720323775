"""Compile every kernel for the GPUs named (75, 80, 90) and print what ptxas says of each, as JSON."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

from cuda.pathfinder import find_nvidia_binary_utility
from numba.cuda import dispatcher

from seqlab.arch import SigmoidHead, SquaredErrorHead, functions
from seqlab.arch.backends.cuda import gpu, persistent, rows, stepwise
from seqlab.arch.backends.cuda.elementwise import elementwise_kernel, parts_kernel
from seqlab.arch.backends.cuda.kernel import Kernel
from seqlab.arch.backends.cuda.scan_kernels import scan_kernels
from seqlab.arch.cells import CELLS, MATRIX_CELLS
from seqlab.arch.compiler.matrix_equations import trace_matrix_cell
from seqlab.arch.compiler.matrix_parts import Sizes
from seqlab.arch.compiler.traced import runnable
from seqlab.arch.models.seq2seq import pointer
from seqlab.arch.optimisers import adam, muon, optimiser, sgd
from seqlab.arch.parts import dense, dropout, norm

PTXAS = find_nvidia_binary_utility("ptxas")
SHARED_LIMITS = {75: 64 * 1024, 80: 163 * 1024, 90: 227 * 1024}
SIZES = {"rnn": [128], "lstm": [128], "gru": [128], "slstm": [128]}
EVERY_SIZE = "--every-size" in sys.argv  # which takes an hour


def sizes(name, cell, limit):
    """On the largest chip, also each size after which a thread gets fewer registers: it has the least to spare."""
    plans = {hidden: plan for hidden in range(1, 513) if (plan := persistent.plan(cell, hidden, limit))}
    if limit < max(SHARED_LIMITS.values()) or name not in SIZES:
        return SIZES.get(name, [33])
    tightest = {-(-plan.threads // 128): hidden for hidden, plan in plans.items()}
    return list(plans) if EVERY_SIZE else sorted({*SIZES[name], *tightest.values(), 91})


def kernels(shared_limit):
    yield from (
        (name, kernel)
        for module in (rows, stepwise)
        for name, kernel in vars(module).items()
        if isinstance(kernel, Kernel)
    )
    equations = [
        (adam._adam, 4, 3, (True, False, True, False, False, True, True)),
        (adam.adam_direction, 3, 3, (False, False, True, True)),
        (adam.descend, 2, 1, (True,)),
        (sgd._sgd, 3, 2, (True, False, True, False)),
        (muon._unit, 1, 1, (True,)),
        (muon._polynomial, 2, 1, ()),
        (optimiser._penalised, 2, 1, (False, False)),
        (dropout._drop, 2, 1, (False, False)),
        (functions.product, 2, 1, ()),
        *((head.equations, 2, 2, (False,)) for head in (SigmoidHead, SquaredErrorHead)),
        *((f, 2, 1, ()) for name in (None, "tanh", "sigmoid", "relu") for f in dense._equations(name) if f),
    ]
    yield from (
        (f"{entry[0].__qualname__} {n}", elementwise_kernel(entry[0], (False,) * entry[1], *entry[2:]))
        for n, entry in enumerate(equations)
    )
    yield "row sums", elementwise_kernel(norm._stretch, (False,) * 3, 1, (False,), True)
    yield "columns", elementwise_kernel(pointer._mixed, (False, True, True, True), 4, (False,))
    yield "parts", parts_kernel(CELLS["lstm"]().advance, (4, 4, 4, 2), 1)
    # One size of head for each matrix cell, on one chip each, to keep this short.
    for n, (name, make) in enumerate(MATRIX_CELLS.items()):
        if n % len(SHARED_LIMITS) == list(SHARED_LIMITS.values()).index(shared_limit):
            size = (16, 64, 128, 33)[n % 4]
            for part, kernel in vars(scan_kernels(trace_matrix_cell(make()), Sizes(2, size, size))).items():
                if isinstance(kernel, Kernel):
                    yield f"{name} {part}", kernel
    for name, make in CELLS.items():
        cell = runnable(make())
        yield from zip((f"{name} gates", f"{name} gates back"), stepwise.gate_kernels(cell))
        for hidden in sizes(name, cell, shared_limit):
            if plan := persistent.plan(cell, hidden, shared_limit):
                yield from zip((f"{name} {hidden}", f"{name} {hidden} back"), persistent.persistent_kernels(cell, plan))


def assemble(kernel, capability, folder):
    ptx = kernel.ptx(capability)
    (folder / "kernel.ptx").write_text(ptx)
    command = [PTXAS, "-v", "-arch=sm_{}{}".format(*capability), "kernel.ptx", "-o", "kernel.cubin"]
    said = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stderr

    def total(pattern):
        return sum(map(int, re.findall(pattern, said)))

    return {
        "float64": ".f64" in ptx,
        "parameters": len(re.findall(r"\.param \.\w+ \w+_param_\d+", ptx.partition(".entry")[2].partition(")")[0]))
        - len(kernel.argument_types),
        "local_bytes": total(r"(\d+) bytes (?:stack frame|spill)"),
        "registers": total(r"Used (\d+) registers"),
        "threads": kernel.threads,
        "shared_bytes": total(r"(\d+) bytes smem") + kernel.shared_bytes,
    }


if __name__ == "__main__":
    dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=(7, 5))  # for device functions
    facts = {}
    with tempfile.TemporaryDirectory() as folder:
        for sm in map(int, sys.argv[1:]):
            limit = SHARED_LIMITS[sm]
            facts[sm] = {
                name: assemble(kernel, divmod(sm, 10), Path(folder)) | {"limit": limit}
                for name, kernel in kernels(limit)
            }
    path, name = gpu.machine_code(rows.gather, (9, 0))
    assert path.read_bytes().startswith(b"\x7fELF") and f".text.{name}\0".encode() in path.read_bytes()
    print(json.dumps(facts))
