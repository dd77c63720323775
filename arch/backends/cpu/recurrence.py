"""Prepare the time loop: compile the cell, share the work between threads, and hold the buffers."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from seqlab.arch.backends import CACHE_LINE, Array, Buffers, CellWeights, Indices
from seqlab.arch.backends.cpu import bptt
from seqlab.arch.backends.cpu.elementwise import Loop
from seqlab.arch.backends.cpu.launcher import Launcher
from seqlab.arch.backends.cpu.matmul import CROWDING_STRIDE, pack
from seqlab.arch.backends.cpu.schedule import Schedule, make_schedule
from seqlab.arch.backends.cpu.simd import FLOAT_BYTES
from seqlab.arch.backends.cpu.tiles import PANEL
from seqlab.arch.cells import Cell

GROUP_WORK = 300_000  # multiply-adds in a pass that make it worth starting a thread
GATE_WORK = 40  # what a gate of one unit costs beside its products, in multiply-adds
TEAM_WORK = 110_000  # multiply-adds in one step's product that are worth a thread and waiting for it
FEWEST_ROWS = 4  # a product with fewer takes as long, since it waits for U to arrive
CACHED_WEIGHTS = 1_200_000  # bytes of U up to which every thread can keep all of it near
CHUNK_ROWS, TEAM_CHUNK_ROWS = 128, 768  # tokens whose products with W are taken together
WORTH_PACKING = 4  # steps from which packing U pays for itself
NARROW = 12  # input features up to which dx is quicker transposed

ABSENT = np.empty((0, 0), np.float32)


class Plan(NamedTuple):
    schedule: Schedule
    groups: int  # of sequences, a thread each
    team: int  # threads that share each product of a lone group
    members: int  # sequences in the largest group
    chunk: int  # rows of scratch


class CpuRecurrence:
    def __init__(self, backend: Launcher, cell: Cell, reverse: bool) -> None:
        self.backend = backend
        self.threads = backend.threads
        self.cell = cell
        self.reverse = reverse
        self.buffers = Buffers(backend)
        self.advance, self.backpropagate = _compile(cell)
        self.forward_scratch: bptt.Arrays
        self.backward_scratch: bptt.Arrays
        self._planned_for: tuple[int, int, bytes | None] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return CpuRecurrence, (self.backend, self.cell, self.reverse)  # compiled code stays behind

    def forward(self, weights: CellWeights, x: Array, lengths: Indices | None, state: Array, y: Array | None) -> None:
        shape = len(x), len(state), None if lengths is None else lengths.tobytes()
        if shape != self._planned_for:
            self._planned_for = None
            self._prepare(weights, len(x) // len(state), len(state), lengths)
            self._planned_for = shape
        self.weights, self.x = weights, x
        schedule, groups, team, _, _ = self.plan
        panels = self._packed(weights.state) if len(x) >= WORTH_PACKING * len(state) else ABSENT
        y = ABSENT if y is None else y
        arguments = self.advance.address, weights[:3], panels, x, state, y, self.tape, *schedule, self.forward_scratch
        if groups == 1:
            self.backend.launch_unchecked(bptt.forward_group, *arguments, 0, team)
        else:
            self.backend.launch_unchecked(bptt.forward_groups, *arguments)

    def backward(self, gradients: CellWeights, dy: Array | None, d_state: Array, dx: Array | None) -> None:
        (starts, places, _), groups, team, _, _ = self.plan
        dy = ABSENT if dy is None else dy
        dx = ABSENT if dx is None else dx
        panels = self._packed(self.weights.state.T)
        arguments = (
            *(self.backpropagate.address, self.weights[:3], panels, self.x, dy, d_state, dx),
            *(self.reverse, self.tape, starts, places, self.backward_scratch, gradients[:3]),
        )
        if groups == 1:
            self.backend.launch_unchecked(bptt.backward_group, *arguments, 0, team)
        else:
            partials = tuple(self.buffers.get(f"d{n}", groups - 1, *part.shape) for n, part in enumerate(gradients[:3]))
            self.backend.launch_unchecked(bptt.backward_groups, *arguments, partials)

    def _prepare(self, weights: CellWeights, steps: int, batch: int, lengths: Indices | None) -> None:
        W, U, b, _ = weights
        self.plan = self._plan(weights, np.full(batch, steps, np.intp) if lengths is None else lengths)
        schedule, groups, _, members, chunk = self.plan
        hidden = len(U)
        gates_end = len(self.cell.gates) * len(U)
        self.tape = self.forward_scratch = self.backward_scratch = ()  # so that growing a buffer frees the old one
        self.tape = self._rows("tape", 1, len(schedule.places), len(self.cell.kept) * hidden)[0]
        xs, z = self._rows("x", groups, chunk, len(W)), self._rows("z", groups, chunk, b.shape[1])
        ones = self.buffers.get("ones", 1, 1, chunk)
        ones.fill(1)
        self.forward_scratch = xs, z[..., : W.shape[1]], self._rows("hU", groups, members, U.shape[1])
        self.backward_scratch = (
            xs,
            self._rows("h", groups, chunk, hidden),
            z,
            self._rows("dy", groups, members, hidden),
            self._rows("carry", groups, members, len(self.cell.states) * hidden),
            ones,
            z[..., gates_end - U.shape[1] : gates_end],
            self._rows("dx", groups, len(W) if len(W) <= NARROW else 0, chunk),
        )

    def _plan(self, weights: CellWeights, lengths: Indices) -> Plan:
        W, U, b, _ = weights
        batch = len(lengths)
        tokens = int(lengths.sum())
        work = tokens * (W.size + U.size + GATE_WORK * b.size)
        groups = max(1, min(self.threads, (batch + 1) // 2, work // GROUP_WORK))
        team = max(1, min(self.threads, max(batch, FEWEST_ROWS) * U.size // TEAM_WORK))
        reads_for_little = batch < FEWEST_ROWS * groups or tokens == batch  # each group would read all of U
        if team > groups or (team == groups and (reads_for_little or U.nbytes > CACHED_WEIGHTS)):
            groups = 1
        else:
            team = 1
        schedule = make_schedule(lengths, groups, self.reverse)
        members = int((schedule.starts[:, 1] - schedule.starts[:, 0]).max())
        wanted = TEAM_CHUNK_ROWS if U.nbytes > CACHED_WEIGHTS else CHUNK_ROWS
        steps = max(1, int(lengths.max()))
        chunks = max(1, round(steps * members / wanted))
        return Plan(schedule, groups, team, members, -(-steps // chunks) * members)

    def _rows(self, name: str, groups: int, rows: int, columns: int) -> Array:
        """A buffer whose rows start on cache lines, and are not so evenly spaced that a column crowds the cache."""
        lines = -(-columns * FLOAT_BYTES // CACHE_LINE)
        if lines * CACHE_LINE % CROWDING_STRIDE == 0:
            lines += 1
        return self.buffers.get(name, groups, rows, lines * CACHE_LINE // FLOAT_BYTES)[..., :columns]

    def _packed(self, matrix: Array) -> Array:
        """The matrix as the product likes it."""
        depth, columns = matrix.shape
        panels = self.buffers.get("panels", -(-columns // PANEL) * depth, PANEL)
        threads = max(self.plan.groups, self.plan.team) if matrix.size > 30_000 else 1
        self.backend.launch(pack, matrix, panels, threads)
        return panels


@cache
def _compile(cell: Cell) -> tuple[Loop, Loop]:
    states = len(cell.states)
    advance = Loop(cell.advance, (len(cell.reading_input), len(cell.reading_state), len(cell.biased), states))
    return advance, Loop(cell.backpropagate, (len(cell.kept), states, states, 1))
