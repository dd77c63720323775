"""How kernels are compiled and cached, and for which processor."""

import hashlib
import platform
import sys
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import platformdirs
from llvmlite import binding
from numba import config, types
from numba.core import cgutils, codegen, event
from numba.extending import intrinsic

Matrix = types.Array(types.float32, 2, "A")
Stack = types.Array(types.float32, 3, "A")
Index = types.Array(types.intp, 1, "A")
Table = types.Array(types.intp, 2, "C")
Int, Flag = types.intp, types.boolean

IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
IS_ARM = platform.machine().lower() in ("arm64", "aarch64")


def _float32_lanes() -> int:
    """Have LLVM add 16 floats for Numba's target, and see which registers it picks."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    features = config.CPU_FEATURES
    if features is None:
        features = "" if config.CPU_NAME else codegen.get_host_cpu_features()
    target = binding.Target.from_triple(binding.get_process_triple())
    machine = target.create_target_machine(config.CPU_NAME or binding.get_host_cpu_name(), features)
    probe = "define <16 x float> @twice(<16 x float> %x) { %y = fadd <16 x float> %x, %x\n ret <16 x float> %y }"
    assembly = machine.emit_assembly(binding.parse_assembly(probe))
    return 16 if "zmm" in assembly else 8 if "ymm" in assembly else 4


LANES = _float32_lanes()
REGISTERS = 32 if LANES == 16 or IS_ARM else 16


def _cache_folder() -> str:
    # Numba notices an edit only in the file that defines a kernel, so the folder is named after all of them.
    here = Path(__file__).parent
    inlined = here.parents[1] / "functions.py", here.parent / "noise.py"
    sources = b"".join(path.read_bytes() for path in (*sorted(here.glob("*.py")), *inlined))
    root = config.CACHE_DIR or platformdirs.user_cache_dir("seqlab")
    # Two environments must not meet here: each Numba would take the other's files for its own.
    compiler = f"{numba.__version__}-{llvmlite.__version__}-{platform.machine()}-{LANES}"
    return str(Path(root, f"kernels-{hashlib.sha256(sources).hexdigest()[:16]}-{compiler}"))


CACHE_FOLDER = _cache_folder()


@cache
def _announce() -> None:
    print("Compiling the CPU kernels. This happens once and takes under a minute.", file=sys.stderr, flush=True)


class _Announcer(event.Listener):
    def on_start(self, _: event.Event) -> None:
        _announce()

    def on_end(self, _: event.Event) -> None:
        pass


def kernel(*arguments: Any, returns: Any = types.none) -> Callable[[Any], Any]:
    """Compile a function for exactly these argument types, or load it from the cache."""

    def compile_now(function: Callable[..., Any]) -> Any:
        users_folder = config.CACHE_DIR
        config.CACHE_DIR = CACHE_FOLDER
        try:
            with event.install_listener("numba:compile", _Announcer()):
                # No fastmath, which would hide NaN. Kernels allocate nothing, so they count no references.
                options = {"cache": True, "error_model": "numpy", "nogil": True, "_nrt": False}
                return numba.njit(returns(*arguments), **options)(function)
        finally:
            config.CACHE_DIR = users_folder

    return compile_now


@cache
def unchecked(compiled: Any) -> Any:
    """A kernel without Numba's check of the arguments' types, which for tuples takes longer than a small step."""
    return compiled.get_overload(compiled.signatures[0])


_called: dict[str, Any] = {}


def call_kernel(compiled: Any) -> Callable[[Any, Any, Sequence[Any], Sequence[Any]], None]:
    """What writes a call to a kernel, by its address, with some values and their types."""
    (result,) = compiled.overloads.values()
    symbol = f"seqlab_{compiled.__name__}"
    assert _called.setdefault(symbol, compiled) is compiled, "cached code finds a kernel by its name alone"
    wanted = result.signature.args
    binding.add_symbol(symbol, result.library.get_pointer_to_function(result.fndesc.llvm_func_name))

    def write(context: Any, builder: Any, values: Sequence[Any], given: Sequence[Any]) -> None:
        values = [context.cast(builder, *argument) for argument in zip(values, given, wanted, strict=True)]
        kind = context.call_conv.get_function_type(types.none, wanted)
        function = cgutils.get_or_insert_function(builder.module, kind, symbol)
        context.call_conv.call_function(builder, function, types.none, wanted, values)

    return write


def by_address(compiled: Any) -> Any:
    """A large kernel, for other kernels to call. Numba would copy it into each caller and optimise it all again."""
    write = call_kernel(compiled)

    @intrinsic
    def call(typing: Any, *given: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            write(context, builder, cgutils.unpack_tuple(builder, arguments[0]), given)

        return types.none(types.StarArgTuple.from_types(given)), emit

    return call


# For a few lines that become part of whichever kernel calls them.
inline: Callable[[Any], Any] = numba.njit(forceinline=True, _nrt=False, error_model="numpy", no_cpython_wrapper=True)
