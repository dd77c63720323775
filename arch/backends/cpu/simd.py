"""A float32 SIMD value. Arithmetic on it writes LLVM instructions, so running an equation compiles it."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from seqlab.arch.backends.cpu.jit import LANES
from seqlab.arch.functions import NO_BRANCHES
from seqlab.errors import InputError

type Value = Any  # an llvmlite value

FLOAT = ir.FloatType()
INT32 = ir.IntType(32)
INT64 = ir.IntType(64)
FLOATS, INTS = ir.VectorType(FLOAT, LANES), ir.VectorType(INT32, LANES)
FLOAT_BYTES = 4
VECTOR_BYTES = FLOAT_BYTES * LANES


def _arithmetic(instruction: str, reflected: bool = False) -> Callable[["Vector", "Vector | float"], "Vector"]:
    def apply(self: "Vector", other: "Vector | float") -> "Vector":
        operands = (self.value, self.lift(other).value)
        emit = getattr(self.builder, instruction)
        # "contract" allows fused multiply-add and nothing else, so NaN still propagates.
        return Vector(self.builder, emit(*(operands[::-1] if reflected else operands), flags=("contract",)))

    return apply


def _comparison(operator: str) -> Callable[["Vector", "Vector | float"], "Vector"]:
    return lambda self, other: self.choose(operator, other, 1.0, 0.0)


class Vector:
    def __init__(self, builder: ir.IRBuilder, value: Value) -> None:
        self.builder, self.value = builder, value

    __add__, __radd__ = _arithmetic("fadd"), _arithmetic("fadd", reflected=True)
    __sub__, __rsub__ = _arithmetic("fsub"), _arithmetic("fsub", reflected=True)
    __mul__, __rmul__ = _arithmetic("fmul"), _arithmetic("fmul", reflected=True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv"), _arithmetic("fdiv", reflected=True)
    __gt__ = _comparison(">")
    __ge__ = _comparison(">=")
    __lt__ = _comparison("<")
    __le__ = _comparison("<=")

    def __neg__(self) -> "Vector":
        return Vector(self.builder, self.builder.fneg(self.value))

    def __abs__(self) -> "Vector":
        return self.call("fabs")

    def __bool__(self) -> bool:
        raise InputError(NO_BRANCHES)

    def lift(self, value: "Vector | float") -> "Vector":
        return value if isinstance(value, Vector) else constant(self.builder, value)

    def choose(self, operator: str, other: "Vector | float", yes: "Vector | float", no: "Vector | float") -> "Vector":
        """Lane by lane, `yes` where `self operator other` holds and `no` elsewhere, which includes NaN."""
        holds = self.builder.fcmp_ordered(operator, self.value, self.lift(other).value)
        return Vector(self.builder, self.builder.select(holds, self.lift(yes).value, self.lift(no).value))

    def at_least(self, low: "Vector | float") -> "Vector":
        return self.choose("<", low, low, self)

    def at_most(self, high: "Vector | float") -> "Vector":
        return self.choose(">", high, high, self)

    def masked(self, mask: Value | None, otherwise: "Vector") -> "Vector":
        return self if mask is None else Vector(self.builder, self.builder.select(mask, self.value, otherwise.value))

    def across(self, combine: Callable[["Vector", "Vector"], "Vector"]) -> Value:
        """All the lanes combined, as one number."""
        total = self
        for bit in range(LANES.bit_length() - 1):
            total = combine(total, total.shuffle(total, [lane ^ (1 << bit) for lane in range(LANES)]))
        return self.builder.extract_element(total.value, INT32(0))

    def call(self, name: str) -> "Vector":
        return Vector(self.builder, call_llvm(self.builder, f"llvm.{name}.v{LANES}f32", FLOATS, self.value))

    def shuffle(self, other: "Vector", lanes: Sequence[int]) -> "Vector":
        return Vector(
            self.builder, self.builder.shuffle_vector(self.value, other.value, ir.Constant(INTS, list(lanes)))
        )


def lane_sums(vectors: Sequence[Vector]) -> Vector:
    """Lane n of the result is the sum of the n-th of LANES vectors. Each round halves their number."""
    while (half := len(vectors) // 2) >= 1:
        straight = [LANES + lane if lane & half else lane for lane in range(LANES)]
        crossed = [lane ^ half for lane in straight]
        vectors = [a.shuffle(b, straight) + a.shuffle(b, crossed) for a, b in zip(vectors[:half], vectors[half:])]
    return vectors[0]


def call_llvm(builder: ir.IRBuilder, name: str, returns: ir.Type, *arguments: Value) -> Value:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def constant(builder: ir.IRBuilder, number: float) -> Vector:
    return Vector(builder, ir.Constant(FLOATS, [float(number)] * LANES))


def _repeat(builder: ir.IRBuilder, scalar: Value) -> Value:
    blank = ir.Constant(ir.VectorType(scalar.type, LANES), None)
    return builder.shuffle_vector(builder.insert_element(blank, scalar, INT32(0)), blank, ir.Constant(INTS, None))


def broadcast(builder: ir.IRBuilder, scalar: Value) -> Vector:
    return Vector(builder, _repeat(builder, scalar))


def first_lanes(builder: ir.IRBuilder, count: Value) -> Value:
    """The mask for a vector that runs off the end of a row."""
    return builder.icmp_signed(
        "<", ir.Constant(INTS, list(range(LANES))), _repeat(builder, builder.trunc(count, INT32))
    )


class Pointer:
    """An address. Offsets are in bytes, like NumPy's strides."""

    def __init__(self, builder: ir.IRBuilder, address: Value) -> None:
        cast = builder.inttoptr if isinstance(address.type, ir.IntType) else builder.bitcast
        self.builder = builder
        self.address = cast(address, cgutils.voidptr_t)

    def offset(self, stride: Value | int, times: Value | int = 1) -> "Pointer":
        factors = (INT64(factor) if isinstance(factor, int) else factor for factor in (stride, times))
        return Pointer(self.builder, self.builder.gep(self.address, [self.builder.mul(*factors)]))

    def _to(self, kind: ir.Type) -> Value:
        return self.builder.bitcast(self.address, kind.as_pointer())

    def load(self, mask: Value | None = None, otherwise: float = 0.0) -> Vector:
        if mask is None:
            return Vector(self.builder, self.builder.load(self._to(FLOATS), align=FLOAT_BYTES))
        arguments = self._to(FLOATS), INT32(FLOAT_BYTES), mask, constant(self.builder, otherwise).value
        return Vector(self.builder, call_llvm(self.builder, f"llvm.masked.load.v{LANES}f32.p0", FLOATS, *arguments))

    def load_scalar(self) -> Vector:
        return broadcast(self.builder, self.builder.load(self._to(FLOAT)))

    def store_scalar(self, number: Value) -> None:
        self.builder.store(number, self._to(FLOAT))

    def store(self, vector: Vector | float, mask: Value | None = None) -> None:
        value = (vector if isinstance(vector, Vector) else constant(self.builder, vector)).value
        if mask is None:
            self.builder.store(value, self._to(FLOATS), align=FLOAT_BYTES)
        else:
            arguments = value, self._to(FLOATS), INT32(FLOAT_BYTES), mask
            call_llvm(self.builder, f"llvm.masked.store.v{LANES}f32.p0", ir.VoidType(), *arguments)

    def prefetch(self) -> None:
        read, every_level, data = INT32(0), INT32(3), INT32(1)
        call_llvm(self.builder, "llvm.prefetch.p0", ir.VoidType(), self.address, read, every_level, data)


def unpack_array(
    context: Any, builder: ir.IRBuilder, kind: Any, value: Value
) -> tuple[Pointer, list[Value], list[Value]]:
    """The address, shape and strides of a Numba array."""
    array = context.make_array(kind)(context, builder, value)
    shape, strides = (cgutils.unpack_tuple(builder, part) for part in (array.shape, array.strides))
    return Pointer(builder, array.data), shape, strides


def for_each_vector(
    builder: ir.IRBuilder, start: Value, stop: Value, body: Callable[[Value, Value | None], None]
) -> None:
    """Write `body(byte offset, mask)` for columns `start` to `stop`: a loop over whole vectors, then the remainder."""
    remainder = builder.and_(builder.sub(stop, start), INT64(LANES - 1))
    whole_stop = builder.sub(stop, remainder)
    with cgutils.for_range_slice(builder, start, whole_stop, INT64(LANES)) as (column, _):
        body(builder.mul(column, INT64(FLOAT_BYTES)), None)
    with builder.if_then(builder.icmp_signed(">", remainder, INT64(0))):
        body(builder.mul(whole_stop, INT64(FLOAT_BYTES)), first_lanes(builder, remainder))


def map_vectors(
    builder: ir.IRBuilder, start: Value, stop: Value, work: Callable[[Value, Value | None], list[tuple[Pointer, Any]]]
) -> None:
    """As `for_each_vector`, where `work` returns what is to be stored, and where.

    A masked store is many times slower on AMD's processors. So the last vector is a whole one, which may overlap the
    one before. It is worked out first and stored last, since the work may be in place.
    """
    count = builder.sub(stop, start)
    is_short = builder.icmp_signed("<", count, INT64(LANES))
    column = builder.select(is_short, start, builder.sub(stop, INT64(LANES)))
    mask = first_lanes(builder, builder.select(is_short, count, INT64(LANES)))
    last = work(builder.mul(column, INT64(FLOAT_BYTES)), mask)
    with cgutils.for_range_slice(builder, start, column, INT64(LANES)) as (earlier, _):
        for place, vector in work(builder.mul(earlier, INT64(FLOAT_BYTES)), None):
            place.store(vector)
    with builder.if_else(is_short) as branches:
        for branch, branch_mask in zip(branches, (mask, None)):
            with branch:
                for place, vector in last:
                    place.store(vector, branch_mask)
