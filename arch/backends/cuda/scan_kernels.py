"""The kernels of a matrix cell, written as Python source for one size of head.

The shared part has a thread for each head, and leaves all its steps in memory. The column part has a block for each
strip of a head's columns and a thread for each column, whose state stays in shared memory. It saves that state once a
segment; the backward pass repeats a segment onto a tape, and then goes back along that.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from numba import cuda

from seqlab.arch.backends.cuda.kernel import SIMULATED, Floats, Ints, Kernel
from seqlab.arch.backends.cuda.tracing import NAMES, ZERO, Scalar
from seqlab.arch.backends.key_loops import Key, KeyLoops, Numbers
from seqlab.arch.cells.matrix import VALUES
from seqlab.arch.compiler.matrix_equations import MatrixEquations, has_values
from seqlab.arch.compiler.matrix_parts import Part, Sizes, parts_of
from seqlab.arch.compiler.terms import Program

WIDEST_STRIP, SPAN = (2, 2) if SIMULATED else (32, 16)  # columns of a block, and steps of a segment
SHARED_NUMBERS = 48 * 1024 // 4  # that any GPU gives a block


class Slots:
    """Where each of the values that a part gives lies among them all, states first."""

    def __init__(self, part: Part, keys: int) -> None:
        self.offsets = dict[str, int]()
        self.size = 0
        self.state_size = 0
        for name in dict.fromkeys([*part.states, *dict(part.again.results)]):
            self.offsets[name] = self.size
            self.size += keys if part.varies(name) else 1
            if name in part.states:
                self.state_size = self.size

    def index(self, name: str, key: Key) -> str:
        return f"({self.offsets[name]} + {key or 0})"


class ScanKernels:
    def __init__(self, equations: MatrixEquations, sizes: Sizes) -> None:
        self.equations, self.sizes, self.span = equations, sizes, SPAN
        self.parts = parts = parts_of(equations, sizes.keys)
        self.shared = Slots(parts.shared, sizes.keys)
        self.column = Slots(parts.column, sizes.keys)
        self.threads = WIDEST_STRIP
        while self.threads and (self.threads + 1) * (self.column.state_size + self.shared.size) > SHARED_NUMBERS:
            self.threads //= 2
        if not self.threads:
            raise MemoryError(f"a head with {sizes.keys:,} keys does not fit in a GPU's shared memory; use more heads")
        self.strips = -(-sizes.values // self.threads)
        self.shared_forward = SharedKernelWriter(self).forward()
        self.shared_backward = SharedKernelWriter(self).backward()
        self.column_forward = ColumnKernelWriter(self).forward()
        self.column_backward = ColumnKernelWriter(self).backward()


scan_kernels = cache(ScanKernels)


class KernelWriter(KeyLoops):
    """Memory is named by the text of an element, such as `state[...]`. A loop over the keys stands at `key`."""

    part: Part

    def __init__(self, kernels: ScanKernels) -> None:
        self.kernels = kernels
        self.sizes = kernels.sizes
        self.lines = list[str]()
        self.gates = dict(kernels.equations.gates)

    @contextmanager
    def block(self, opening: str) -> Iterator[None]:
        self.lines += [opening, "pass"]
        start = len(self.lines) - 1
        yield
        self.lines[start:] = [f"    {line}" for line in self.lines[start:]]

    def settle(self, value: Scalar) -> Scalar:
        assert value.name
        return value

    def over_keys(self, body: Callable[[Key], list[Numbers]], sums: int) -> list[Numbers]:
        totals = [self.settle(Scalar(self.lines, ZERO)) for _ in range(sums)]
        with self.block(f"for key in range({self.sizes.keys}):"):
            for total, (term,) in zip(totals, body("key")):
                self.lines.append(f"{total.name} += {term.name}")
        return [[total] for total in totals]

    def for_all_of(self, name: str, statement: Callable[[str, Key], str]) -> None:
        if self.part.varies(name):
            with self.block(f"for key in range({self.sizes.keys}):"):
                self.lines.append(statement(name, "key"))
        else:
            self.lines.append(statement(name, None))

    def copy_states(self, source: Callable[[str, Key], str], target: Callable[[str, Key], str]) -> None:
        for name in self.part.states:
            self.for_all_of(name, lambda name, key: f"{target(name, key)} = {source(name, key)}")

    def step(self, program: Program, element: Callable[[str, Key], str], statement: Callable[[str, Key], str]) -> None:
        """`statement` gives the start of the line that stores a result."""
        self.write_step(
            program,
            self.part.along,
            load=lambda name, key: [Scalar(self.lines, element(name, key))],
            store=lambda name, key, numbers: self.lines.append(f"{statement(name, key)} {numbers[0].name}"),
        )

    def in_row(self, array: str, row: str, kinds: dict[str, str], name: str, key: Key) -> str:
        """This head's share of values that lie side by side in a row of a caller's array."""
        sizes = self.sizes
        kind = kinds[name]
        within = f"{key or 0} * {sizes.values} + column" if has_values(kind) else key or 0
        start = sizes.columns(list(kinds.items()))[name].start
        return f"{array}[{row} + {start} + head * {sizes.of_head(kind)} + {within}]"

    def state(self, name: str, key: Key) -> str:
        return self.in_row("state", "sequence * state_pitch", dict(self.kernels.equations.states), name, key)

    def gate(self, name: str, key: Key, prefix: str = "") -> str:
        array = f"{prefix}gate{list(self.gates).index(name)}"
        return self.in_row(array, f"row * {array}_pitch", {name: self.gates[name]}, name, key)

    def shared(self, name: str, key: Key, slot: str = "t + 1") -> str:
        slots = self.kernels.shared
        return f"shared[(job * (steps + 1) + {slot}) * {slots.size} + {slots.index(name, key)}]"

    def given(self, group: str, name: str, key: Key) -> str:
        if group == "prepared":
            return self.in_row("prepared", "0", dict(self.kernels.parts.prepared), name, key)
        return self.gate(name, key) if group == "gate" else self.shared(name, key)

    def gradient(self, group: str, name: str, key: Key) -> str:
        if group == "gate":
            return f"{self.gate(name, key, 'd_')} ="
        kinds = dict(self.kernels.parts.prepared)
        return f"{self.in_row('d_prepared', 'sequence * d_prepared_pitch', kinds, name, key)} +="

    def clear_unreached(self, d_state: Callable[[str, Key], str]) -> None:
        """What the step does not depend on has a gradient of 0."""
        reached = dict(self.part.backward.results)
        for name in self.part.states:
            if f"before.{name}" not in reached:
                self.for_all_of(name, lambda name, key: f"{d_state(name, key)} = {ZERO}")
        for name in self.part.gates:
            if f"gate.{name}" not in reached:
                self.for_all_of(name, lambda name, key: f"{self.gate(name, key, 'd_')} = {ZERO}")

    def find_head(self) -> None:
        self.lines.append(f"sequence, head = job // {self.sizes.heads}, job % {self.sizes.heads}")
        self.lines.append("length = lengths[sequence]")

    @contextmanager
    def each_step(self, steps: str) -> Iterator[None]:
        with self.block(f"for t in range({steps}):"):
            self.lines.append("row = (length - 1 - t if reverse else t) * batch + sequence")
            yield

    def kernel(self, backwards: bool, **launch: int) -> Kernel:
        gates = [f"gate{n}" for n in range(len(self.gates))]
        matrices = [*gates, "state", "y", *(["d_prepared", *(f"d_{gate}" for gate in gates)] if backwards else [])]
        arguments = ["lengths: Ints", *(f"{name}: int" for name in ("batch", "steps", "reverse", "segments"))]
        arguments += [f"{name}: Floats" for name in ("prepared", "shared", "saved")]
        arguments += [f"{name}: Floats, {name}_pitch: int" for name in matrices]
        arguments += ["tape: Floats", "d_shared: Floats"] if backwards else []
        source = "\n    ".join([f"def scan({', '.join(arguments)}):", *self.lines])
        namespace: dict[str, Any] = NAMES | {"cuda": cuda, "Floats": Floats, "Ints": Ints}
        exec(source, namespace)
        return Kernel(namespace["scan"], variant=source, **launch)


class SharedKernelWriter(KernelWriter):
    @contextmanager
    def each_head(self) -> Iterator[None]:
        self.part = self.kernels.parts.shared
        with self.block(f"for job in range(cuda.grid(1), batch * {self.sizes.heads}, cuda.gridsize(1)):"):
            self.find_head()
            yield

    def element(self, full_name: str, key: Key) -> str:
        group, name = full_name.split(".", 1)
        if group in ("before", "now"):
            return self.shared(name, key, "t" if group == "before" else "t + 1")
        if group != "d":
            return self.given(group, name, key)
        if name in self.part.states:
            return self.state(name, key)
        slots, strips = self.kernels.shared, self.kernels.strips
        total = self.settle(Scalar(self.lines, ZERO)).name
        with self.block(f"for strip in range({strips}):"):
            slot = f"(job * {strips} + strip) * (steps + 1) + t"
            self.lines.append(f"{total} += d_shared[({slot}) * {slots.size} + {slots.index(name, key)}]")
        return total

    def forward(self) -> Kernel:
        with self.each_head():
            self.copy_states(self.state, lambda name, key: self.shared(name, key, "0"))
            with self.each_step("length"):
                self.step(self.part.again, self.element, lambda name, key: f"{self.shared(name, key)} =")
            self.copy_states(lambda name, key: self.shared(name, key, "length"), self.state)
        return self.kernel(backwards=False)

    def backward(self) -> Kernel:
        def statement(full_name: str, key: Key) -> str:
            group, name = full_name.split(".", 1)
            return f"{self.state(name, key)} =" if group == "before" else self.gradient(group, name, key)

        with self.each_head(), self.each_step("length - 1, -1, -1"):
            self.step(self.part.backward, self.element, statement)
            self.clear_unreached(self.state)
        return self.kernel(backwards=True)


class ColumnKernelWriter(KernelWriter):
    def __init__(self, kernels: ScanKernels) -> None:
        super().__init__(kernels)
        self.part = kernels.parts.column
        self.slots = kernels.column
        threads = kernels.threads
        self.lines += [
            f"held = cuda.shared.array({max(1, self.slots.state_size) * threads}, float32)",
            "block, thread = cuda.blockIdx.x, cuda.threadIdx.x",
            f"job, first = block // {kernels.strips}, block % {kernels.strips} * {threads}",
            f"column, columns = first + thread, min({threads}, {self.sizes.values} - first)",
        ]
        self.find_head()

    def held(self, name: str, key: Key) -> str:
        return f"held[{self.slots.index(name, key)} * {self.kernels.threads} + thread]"

    def saved(self, name: str, key: Key) -> str:
        start = f"(block * segments + min(segment, segments - 1)) * {self.slots.state_size}"
        return f"saved[({start} + {self.slots.index(name, key)}) * {self.kernels.threads} + thread]"

    def tape(self, name: str, key: Key, slot: str = "t - start + 1") -> str:
        start = f"(block * {SPAN + 1} + {slot}) * {self.slots.size}"
        return f"tape[({start} + {self.slots.index(name, key)}) * {self.kernels.threads} + thread]"

    def output(self) -> str:
        return self.in_row("y", "row * y_pitch", {"h": VALUES}, "h", None)

    @contextmanager
    def each_segment(self, backwards: bool) -> Iterator[None]:
        count = f"(length + {SPAN - 1}) // {SPAN}"
        with self.block(
            f"for segment in range({count} - 1, -1, -1):" if backwards else f"for segment in range({count}):"
        ):
            self.lines.append(f"start, stop = segment * {SPAN}, min(length, (segment + 1) * {SPAN})")
            yield

    def forward(self) -> Kernel:
        def element(full_name: str, key: Key) -> str:
            group, name = full_name.split(".", 1)
            return self.held(name, key) if group == "before" else self.given(group, name, key)

        def statement(name: str, key: Key) -> str:
            return f"{self.output() if name == 'h' else self.held(name, key)} ="

        with self.block("if thread < columns:"):
            self.copy_states(self.state, self.held)
            with self.each_segment(backwards=False):
                self.copy_states(self.held, self.saved)
                with self.each_step("start, stop"):
                    self.step(self.part.forward, element, statement)
            self.copy_states(self.held, self.state)
        return self.kernel(backwards=False, threads=self.kernels.threads)

    def backward(self) -> Kernel:
        shared, threads = self.kernels.shared, self.kernels.threads
        padded = threads + 1  # so that a row of `terms` is spread over the memory banks

        def element(full_name: str, key: Key) -> str:
            group, name = full_name.split(".", 1)
            if group in ("before", "now"):
                return self.tape(name, key, "t - start") if group == "before" else self.tape(name, key)
            if group == "d":
                return self.output() if name == "h" else self.held(name, key)
            return self.given(group, name, key)

        def statement(full_name: str, key: Key) -> str:
            group, name = full_name.split(".", 1)
            if group == "shared":
                return f"terms[{shared.index(name, key)} * {padded} + thread] ="
            return f"{self.held(name, key)} =" if group == "before" else self.gradient(group, name, key)

        self.lines.append(f"terms = cuda.shared.array({max(1, shared.size) * padded}, float32)")
        with self.block(f"for at in range({shared.size}):"):
            self.lines.append(f"terms[at * {padded} + thread] = {ZERO}")
        with self.block("if thread < columns:"):
            self.copy_states(self.state, self.held)
        with self.each_segment(backwards=True):
            with self.block("if thread < columns:"):
                self.copy_states(self.saved, lambda name, key: self.tape(name, key, "0"))
                with self.each_step("start, stop"):
                    self.step(self.part.again, element, lambda name, key: f"{self.tape(name, key)} =")
            with self.each_step("stop - 1, start - 1, -1"):
                with self.block("if thread < columns:"):
                    self.step(self.part.backward, element, statement)
                    self.clear_unreached(self.held)
                self.lines.append("cuda.syncthreads()")
                with self.block(f"for at in range(thread, {shared.size}, {threads}):"):  # sums over the strip's columns
                    self.lines.append(f"total = {ZERO}")
                    with self.block(f"for other in range({threads}):"):
                        self.lines.append(f"total += terms[at * {padded} + other]")
                    self.lines.append(f"d_shared[(block * (steps + 1) + t) * {shared.size} + at] = total")
                self.lines.append("cuda.syncthreads()")
        with self.block("if thread < columns:"):
            self.copy_states(self.held, self.state)
        return self.kernel(backwards=True, threads=threads)
