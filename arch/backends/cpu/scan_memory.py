"""How the two parts of a matrix cell lie in memory and in SIMD lanes.

In the shared part the lanes are keys; in a strip they are columns, and a loop takes the keys one by one.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

from llvmlite import ir
from numba.core import cgutils

from seqlab.arch.backends.cpu.jit import LANES
from seqlab.arch.backends.cpu.simd import (
    FLOAT_BYTES,
    INT32,
    INT64,
    VECTOR_BYTES,
    Pointer,
    Value,
    Vector,
    broadcast,
    constant,
    first_lanes,
    for_each_vector,
)
from seqlab.arch.backends.key_loops import Key, KeyLoops, Numbers
from seqlab.arch.compiler.matrix_parts import Part, Sizes

CHAINS = 4  # partial sums, so that a sum's multiply-adds need not wait for each other


class Places(NamedTuple):
    address: Callable[[str], Pointer]
    packed: bool  # in whole vectors, in our own memory; otherwise as a caller's array has them


class Slots:
    """The layout of what one step of a part gives, states first. `flat` and `along` are sizes in vectors."""

    def __init__(self, part: Part, flat: int, along: int) -> None:
        self.offsets = dict[str, int]()
        self.bytes = 0
        self.state_bytes = 0
        for name in dict.fromkeys([*part.states, *dict(part.again.results)]):
            self.offsets[name] = self.bytes
            self.bytes += VECTOR_BYTES * (along if part.varies(name) else flat)
            if name in part.states:
                self.state_bytes = self.bytes
        # The gradients of the prepared weights lie in an area of their own.
        results = [name.partition(".") for name, _ in part.backward.results]
        self.prepared = [name for group, _, name in results if group == "prepared"]
        self.prepared_bytes = 0
        for name in self.prepared:
            self.offsets[name] = self.prepared_bytes
            self.prepared_bytes += VECTOR_BYTES * (along if part.varies(name) else flat)

    def at(self, start: Pointer) -> Places:
        return Places(lambda name: start.offset(self.offsets[name]), packed=True)


class Sum:
    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder = builder
        self.slot = cgutils.alloca_once_value(builder, constant(builder, 0).value)

    def value(self) -> Vector:
        return Vector(self.builder, self.builder.load(self.slot))

    def add(self, term: Vector) -> None:
        self.builder.store((self.value() + term).value, self.slot)


class Keys(KeyLoops):
    """A loop stands at (byte offset, mask). A single number is in every lane."""

    def __init__(self, builder: ir.IRBuilder, keys: int) -> None:
        self.builder, self.keys = builder, keys

    def zeros(self) -> Numbers:
        return [constant(self.builder, 0)]

    def over_keys(self, body: Callable[[Key], list[Numbers]], sums: int) -> list[Numbers]:
        builder = self.builder
        totals = [Sum(builder) for _ in range(sums)]

        def vector(offset: Value, mask: Value | None) -> None:
            for total, (term,) in zip(totals, body((offset, mask))):
                total.add(term.masked(mask, constant(builder, 0)))

        for_each_vector(builder, INT64(0), INT64(self.keys), vector)
        return [[broadcast(builder, total.value().across(operator.add))] for total in totals]

    def load(self, places: Places, name: str, key: Key) -> Numbers:
        address = places.address(name)
        if key is None:
            return [address.load() if places.packed else address.load_scalar()]
        offset, mask = key
        return [address.offset(offset).load(None if places.packed else mask)]

    def store(self, places: Places, name: str, key: Key, numbers: Numbers) -> None:
        address = places.address(name)
        (vector,) = numbers
        if key is not None:
            address.offset(key[0]).store(vector, None if places.packed else key[1])
        elif places.packed:
            address.store(vector)
        else:
            address.store_scalar(self.builder.extract_element(vector.value, INT32(0)))


class Columns(KeyLoops):
    """A strip of `width` vectors. A loop stands at one key."""

    def __init__(self, builder: ir.IRBuilder, sizes: Sizes, width: int, strip: Value) -> None:
        self.builder, self.sizes, self.width = builder, sizes, width
        self.first = builder.mul(strip, INT64(width * LANES))
        self.masks: list[Value | None] = [None] * width
        if in_last_strip := sizes.values % (width * LANES):
            for n in range(in_last_strip // LANES, width):
                self.masks[n] = first_lanes(builder, builder.sub(INT64(sizes.values - n * LANES), self.first))

    def zeros(self) -> Numbers:
        return [constant(self.builder, 0)] * self.width

    def real(self, numbers: Numbers) -> Numbers:
        """With zeros in the lanes past the last column."""
        return [vector.masked(mask, constant(self.builder, 0)) for vector, mask in zip(numbers, self.masks)]

    def over_keys(self, body: Callable[[Key], list[Numbers]], sums: int) -> list[Numbers]:
        builder = self.builder
        keys = self.sizes.keys
        together = max(1, min(keys, CHAINS // self.width))
        totals = [[[Sum(builder) for _ in range(together)] for _ in range(self.width)] for _ in range(sums)]

        def rows(first: Value, count: int) -> None:
            for n in range(count):
                for chains_of_sum, terms in zip(totals, body(builder.add(first, INT64(n)))):
                    for chains, term in zip(chains_of_sum, terms):
                        chains[n].add(term)

        with cgutils.for_range(builder, INT64(keys // together)) as loop:
            rows(builder.mul(loop.index, INT64(together)), together)
        rows(INT64(keys - keys % together), keys % together)
        return [[reduce(operator.add, map(Sum.value, chains)) for chains in by_lane] for by_lane in totals]

    def _vectors(self, places: Places, name: str, key: Key) -> list[tuple[Pointer, Value | None]]:
        row = 0 if key is None else key
        if places.packed:
            start = places.address(name).offset(self.width * VECTOR_BYTES, row)
        else:
            start = places.address(name).offset(self.sizes.values * FLOAT_BYTES, row).offset(FLOAT_BYTES, self.first)
        return [(start.offset(VECTOR_BYTES, n), None if places.packed else mask) for n, mask in enumerate(self.masks)]

    def load(self, places: Places, name: str, key: Key) -> Numbers:
        return [address.load(mask) for address, mask in self._vectors(places, name, key)]

    def store(self, places: Places, name: str, key: Key, numbers: Numbers) -> None:
        for n, ((address, mask), vector) in enumerate(zip(self._vectors(places, name, key), numbers)):
            if mask is None:
                address.store(vector)
                continue
            # A masked store is many times slower on AMD's processors, even where the mask is full or empty.
            columns = self.builder.sub(INT64(self.sizes.values - n * LANES), self.first)
            with self.builder.if_else(self.builder.icmp_signed(">=", columns, INT64(LANES))) as (whole, cut):
                with whole:
                    address.store(vector)
                with cut, self.builder.if_then(self.builder.icmp_signed(">", columns, INT64(0))):
                    address.store(vector, mask)
