"""The time loop and BPTT of a matrix cell, written as SIMD code for one size of head.

Time goes in segments of a few steps. Within one, the shared part runs first, and then each strip of columns runs
through all its steps while its state is in the nearest cache. The forward pass saves only each segment's first state.
The backward pass repeats a segment onto a small tape, and then goes back along that.
"""

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, reduce

from llvmlite import ir
from numba.core import cgutils

from seqlab.arch.backends.cpu.jit import LANES
from seqlab.arch.backends.cpu.scan_memory import Columns, Keys, Places, Slots
from seqlab.arch.backends.cpu.simd import FLOAT_BYTES, INT64, VECTOR_BYTES, Pointer, Value, broadcast, lane_sums
from seqlab.arch.backends.key_loops import Key, Numbers
from seqlab.arch.cells.matrix import VALUES
from seqlab.arch.compiler.matrix_equations import MatrixEquations
from seqlab.arch.compiler.matrix_parts import Part, Sizes, parts_of
from seqlab.arch.compiler.terms import Program

SEGMENT = 32  # steps. With fewer, moving saved states to and from memory takes longer than a tape in L2 does
WIDEST_STRIP = 3  # vectors; a wider strip's tape would crowd L2
STRIP_COST = 0.8  # of a strip's sums over its lanes, in vectors of its own work

# The loop's operands. The gates follow; and on the way back, their gradients and those of the prepared weights.
SCRATCH, LENGTHS, SAVED, PREPARED, STATE, OUTPUT, GATES = range(7)


def strip_width(vectors: int) -> int:
    """The last strip may reach past the last column, which can cost less than more strips would."""
    return min(range(1, WIDEST_STRIP + 1), key=lambda width: -(-vectors // width) * (width + STRIP_COST))


class ScanLoops:
    def __init__(self, equations: MatrixEquations, sizes: Sizes, reverse: bool) -> None:
        self.equations, self.sizes, self.reverse = equations, sizes, reverse
        self.parts = parts = parts_of(equations, sizes.keys)
        self.span = SEGMENT
        vectors = -(-sizes.values // LANES)
        self.width = strip_width(vectors)
        self.strips, self.key_vectors = -(-vectors // self.width), -(-sizes.keys // LANES)
        self.shared = Slots(parts.shared, flat=1, along=self.key_vectors)
        self.column = Slots(parts.column, flat=self.width, along=self.width * sizes.keys)
        self.saved_size = (self.shared.state_bytes + self.strips * self.column.state_bytes) // FLOAT_BYTES

        self.key_gradients = [name for name in parts.shared.handed_on if f"shared.{name}" in parts.column.along]
        areas = {
            "shared": (self.span + 1) * self.shared.bytes,  # slot t + 1 has what step t gave
            "d shared": (self.span + 1) * self.shared.bytes,  # slot 0 has the states' gradients
            "column": (self.span + 1) * self.column.bytes,
            "d column": self.column.state_bytes,
            "d prepared": max(self.shared.prepared_bytes, self.column.prepared_bytes),  # summed over one segment
            **dict.fromkeys(self.key_gradients, self.key_vectors * LANES * VECTOR_BYTES),  # before the sum over lanes
        }
        self.areas = {name: sum(list(areas.values())[:n]) for n, name in enumerate(areas)}
        self.scratch_size = sum(areas.values()) // FLOAT_BYTES + LANES

    def write_forward(self, function: ir.Function) -> None:
        for head in self._segments(function, backwards=False):
            head.shared.copy_states(head.state, head.shared.slot(0))
            head.shared.copy_states(head.shared.slot(0), head.shared.saved)
            with head.each_step() as t:
                head.shared.step_forward(self.parts.shared.forward, t, before=t, now=head.after(t))
            head.shared.copy_states(head.shared.slot(head.steps), head.state)
            with head.each_strip() as strip:
                strip.copy_states(head.state, strip.slot(0))
                strip.copy_states(strip.slot(0), strip.saved)
                with head.each_step() as t:
                    strip.step_forward(self.parts.column.forward, t, before=0, now=0)
                strip.copy_states(strip.slot(0), head.state)

    def write_backward(self, function: ir.Function) -> None:
        for head in self._segments(function, backwards=True):
            head.shared.repeat_segment()
            with head.each_step() as t:
                for name in self.parts.shared.handed_on:
                    head.shared.clear(head.shared.slot(head.after(t), "d "), name)
            with head.each_strip() as strip:
                strip.repeat_segment()
                strip.go_back()
            head.shared.go_back()

    def _segments(self, function: ir.Function, backwards: bool) -> Iterator["Head"]:
        """Yields once, inside the loops over segments and heads. Neighbouring heads read neighbouring memory."""
        table, batch, first, stop = function.args[:4]
        builder = ir.IRBuilder(function.append_basic_block())
        entries = builder.inttoptr(table, INT64.as_pointer())
        count = GATES + (2 * len(self.equations.gates) + 1 if backwards else len(self.equations.gates))
        words = [builder.load(builder.gep(entries, [INT64(n)])) for n in range(2 * count)]
        lengths = builder.inttoptr(words[2 * LENGTHS], INT64.as_pointer())
        longest = cgutils.alloca_once_value(builder, INT64(0))
        with cgutils.for_range(builder, batch) as sequence:
            length = builder.load(builder.gep(lengths, [sequence.index]))
            builder.store(
                builder.select(builder.icmp_signed(">", length, so_far := builder.load(longest)), length, so_far),
                longest,
            )
        segments = builder.sdiv(builder.add(builder.load(longest), INT64(self.span - 1)), INT64(self.span))
        with _counting(builder, segments, backwards) as segment, cgutils.for_range(builder, stop, start=first) as row:
            head = Head(self, builder, words, batch=batch, segment=segment, number=row.index)
            with builder.if_then(builder.icmp_signed(">", head.steps, INT64(0))):
                yield head
        builder.ret_void()


@contextmanager
def _counting(builder: ir.IRBuilder, count: Value, backwards: bool) -> Iterator[Value]:
    with cgutils.for_range(builder, count) as loop:
        yield builder.sub(builder.sub(count, INT64(1)), loop.index) if backwards else loop.index


class Head:
    """One head of one sequence, during one segment."""

    def __init__(
        self,
        loops: ScanLoops,
        builder: ir.IRBuilder,
        words: list[Value],
        *,
        batch: Value,
        segment: Value,
        number: Value,
    ) -> None:
        self.loops = loops
        self.builder = builder
        self.words = words
        self.batch = batch
        equations = loops.equations
        heads = INT64(loops.sizes.heads)
        self.sequence = builder.sdiv(number, heads)
        self.head = builder.srem(number, heads)
        self.length = builder.load(
            builder.gep(builder.inttoptr(words[2 * LENGTHS], INT64.as_pointer()), [self.sequence])
        )
        self.start = builder.mul(segment, INT64(loops.span))
        left = builder.sub(self.length, self.start)
        self.steps = builder.select(builder.icmp_signed("<", left, INT64(loops.span)), left, INT64(loops.span))
        self.saved = self.row(SAVED, segment).offset(loops.saved_size * FLOAT_BYTES, number)
        self.state = self.side_by_side(self.row(STATE, self.sequence), dict(equations.states))
        self.shared = Runner(self, loops.parts.shared, Keys(builder, loops.sizes.keys), "shared", self.saved)

    def row(self, operand: int, row: Value | int) -> Pointer:
        return Pointer(self.builder, self.words[2 * operand]).offset(self.words[2 * operand + 1], row)

    def area(self, name: str) -> Pointer:
        return self.row(SCRATCH, 0).offset(self.loops.areas[name])

    def side_by_side(self, row: Pointer, kinds: dict[str, str]) -> Places:
        """This head's share of values that lie in one row of a caller's array."""
        sizes = self.loops.sizes
        columns = sizes.columns(list(kinds.items()))
        return Places(
            lambda name: row.offset(FLOAT_BYTES * columns[name].start).offset(
                FLOAT_BYTES * sizes.of_head(kinds[name]), self.head
            ),
            packed=False,
        )

    def token(self, operand: int, t: Value, name: str, kind: str) -> Places:
        builder = self.builder
        step = builder.add(self.start, t)
        if self.loops.reverse:
            step = builder.sub(builder.sub(self.length, INT64(1)), step)
        return self.side_by_side(
            self.row(operand, builder.add(builder.mul(step, self.batch), self.sequence)), {name: kind}
        )

    def gate(self, name: str, t: Value, gradient: bool = False) -> Places:
        gates = dict(self.loops.equations.gates)
        return self.token(GATES + list(gates).index(name) + (len(gates) if gradient else 0), t, name, gates[name])

    def prepared(self, gradient: bool = False) -> Places:
        row = (
            self.row(GATES + 2 * len(self.loops.equations.gates), self.sequence) if gradient else self.row(PREPARED, 0)
        )
        return self.side_by_side(row, dict(self.loops.parts.prepared))

    def after(self, t: Value) -> Value:
        return self.builder.add(t, INT64(1))

    @contextmanager
    def each_step(self, backwards: bool = False) -> Iterator[Value]:
        with _counting(self.builder, self.steps, backwards) as t:
            yield t

    @contextmanager
    def each_strip(self) -> Iterator["Runner"]:
        loops = self.loops
        with _counting(self.builder, INT64(loops.strips), False) as strip:
            saved = self.saved.offset(loops.shared.state_bytes).offset(loops.column.state_bytes, strip)
            yield Runner(
                self, loops.parts.column, Columns(self.builder, loops.sizes, loops.width, strip), "column", saved
            )


class Runner:
    """Writes the steps of the shared part, or of one strip of columns."""

    def __init__(self, head: Head, part: Part, lanes: Keys | Columns, name: str, saved: Pointer) -> None:
        self.head = head
        self.part = part
        self.lanes = lanes
        self.name = name
        self.slots: Slots = getattr(head.loops, name)
        self.saved, self.d_prepared = self.slots.at(saved), self.slots.at(head.area("d prepared"))

    def slot(self, number: Value | int, area: str = "") -> Places:
        return self.slots.at(self.head.area(area + self.name).offset(self.slots.bytes, number))

    def _for_all_of(self, name: str, work: Callable[[Key], None]) -> None:
        def body(key: Key) -> list[Numbers]:
            work(key)
            return []

        if self.part.varies(name):
            self.lanes.over_keys(body, 0)
        else:
            work(None)

    def copy_states(self, source: Places, target: Places) -> None:
        def copy(name: str) -> None:
            self._for_all_of(name, lambda key: self.lanes.store(target, name, key, self.lanes.load(source, name, key)))

        for name in self.part.states:
            copy(name)

    def clear(self, places: Places, name: str) -> None:
        self._for_all_of(name, lambda key: self.lanes.store(places, name, key, self.lanes.zeros()))

    def _load_input(self, group: str, name: str, key: Key, t: Value) -> Numbers:
        head = self.head
        if group == "shared":
            number = head.shared.slot(head.after(t)).address(name).offset(FLOAT_BYTES, 0 if key is None else key)
            return [number.load_scalar()] * head.loops.width
        return self.lanes.load(head.gate(name, t) if group == "gate" else head.prepared(), name, key)

    def step_forward(
        self, program: Program, t: Value, before: Value | int, now: Value | int, output: bool = True
    ) -> None:
        def load(full_name: str, key: Key) -> Numbers:
            group, name = full_name.split(".", 1)
            return (
                self.lanes.load(self.slot(before), name, key)
                if group == "before"
                else self._load_input(group, name, key, t)
            )

        def store(name: str, key: Key, numbers: Numbers) -> None:
            places = self.head.token(OUTPUT, t, "h", VALUES) if name == "h" and output else self.slot(now)
            self.lanes.store(places, name, key, numbers)

        self.lanes.write_step(program, self.part.along, load, store)

    def repeat_segment(self) -> None:
        self.copy_states(self.saved, self.slot(0))
        with self.head.each_step() as t:
            self.step_forward(self.part.again, t, before=t, now=self.head.after(t), output=False)

    def go_back(self) -> None:
        self.copy_states(self.head.state, self.slot(0, "d "))
        for name in self.slots.prepared:
            self.clear(self.d_prepared, name)
        with self.head.each_step(backwards=True) as t:
            self._step_back(t)
        self.copy_states(self.slot(0, "d "), self.head.state)
        for name in self.slots.prepared:
            self._for_all_of(name, partial(self._hand_over_gradient, name))

    def _hand_over_gradient(self, name: str, key: Key) -> None:
        self._add(self.head.prepared(gradient=True), name, key, self.lanes.load(self.d_prepared, name, key))

    def _add(self, places: Places, name: str, key: Key, numbers: Numbers) -> None:
        self.lanes.store(places, name, key, [a + b for a, b in zip(self.lanes.load(places, name, key), numbers)])

    def _step_back(self, t: Value) -> None:
        head, lanes, part = self.head, self.lanes, self.part
        handed_back = head.shared.slot(head.after(t), "d ")

        def load(full_name: str, key: Key) -> Numbers:
            group, name = full_name.split(".", 1)
            if group in ("before", "now"):
                return lanes.load(self.slot(t if group == "before" else head.after(t)), name, key)
            if group != "d":
                return self._load_input(group, name, key, t)
            if name == "h":
                return lanes.load(head.token(OUTPUT, t, "h", VALUES), name, key)
            if name in part.states:
                return lanes.load(self.slot(0, "d "), name, key)
            (gradient,) = lanes.load(handed_back, name, key)  # a number's is still spread over the columns' lanes
            return [broadcast(head.builder, gradient.across(operator.add)) if key is None else gradient]

        def store(full_name: str, key: Key, numbers: Numbers) -> None:
            group, name = full_name.split(".", 1)
            if group == "prepared":
                self._add(self.d_prepared, name, key, numbers)
            elif group != "shared":
                lanes.store(
                    head.gate(name, t, gradient=True) if group == "gate" else self.slot(0, "d "), name, key, numbers
                )
            else:
                assert isinstance(lanes, Columns)
                total = reduce(operator.add, lanes.real(numbers))
                if key is None:
                    handed_back.address(name).store(handed_back.address(name).load() + total)
                else:
                    head.area(name).offset(VECTOR_BYTES, key).store(total)

        lanes.write_step(part.backward, part.along, load, store)
        reached = dict(part.backward.results)
        for name in head.loops.key_gradients:
            if f"shared.{name}" in reached:
                self._sum_over_lanes(head.area(name), handed_back.address(name))
        self._clear_unreached(reached, t)

    def _sum_over_lanes(self, rows: Pointer, target: Pointer) -> None:
        with _counting(self.head.builder, INT64(self.head.loops.key_vectors), False) as n:
            square = rows.offset(LANES * VECTOR_BYTES, n)
            place = target.offset(VECTOR_BYTES, n)
            place.store(place.load() + lane_sums([square.offset(VECTOR_BYTES, row).load() for row in range(LANES)]))

    def _clear_unreached(self, reached: dict[str, int | str], t: Value) -> None:
        """What the step does not depend on has a gradient of 0."""
        for name in self.part.states:
            if f"before.{name}" not in reached:
                self.clear(self.slot(0, "d "), name)
        for name in self.part.gates:
            if f"gate.{name}" not in reached:
                self.clear(self.head.gate(name, t, gradient=True), name)
