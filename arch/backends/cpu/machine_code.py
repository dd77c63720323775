"""From generated instructions to the address of their machine code.

The code is cached under a checksum of the instructions themselves, so an edited equation can never meet a stale loop.
"""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from llvmlite import binding, ir
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from seqlab.arch.backends.code_cache import store_code
from seqlab.arch.backends.cpu.jit import CACHE_FOLDER

_libraries: dict[str, Any] = {}  # which own the machine code


def compile_function(kind: ir.FunctionType, write: Callable[[ir.Function], None]) -> int:
    """The address of a function whose instructions `write` supplies."""
    with global_compiler_lock:
        codegen = cpu_target.target_context.codegen()
        library = codegen.create_library("generated")
        module = library.create_ir_module("generated")
        write(ir.Function(module, kind, "generated"))
        name = "seqlab_" + hashlib.sha256(f"{codegen.magic_tuple()}{module}".encode()).hexdigest()[:32]
        if name not in _libraries:
            path = Path(CACHE_FOLDER, "generated", name)
            if path.exists():
                library = codegen.unserialize_library(pickle.loads(path.read_bytes()))
            else:
                library.enable_object_caching()
                library.add_llvm_module(binding.parse_assembly(str(module).replace('@"generated"', f"@{name}")))
                with suppress(OSError):  # it can be compiled again
                    store_code(path, pickle.dumps(library.serialize_using_object_code()))
            _libraries[name] = library
        return _libraries[name].get_pointer_to_function(name)
