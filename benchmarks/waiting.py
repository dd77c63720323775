"""What a user waits for besides training: imports, the compiler and the report."""

from pathlib import Path

import seqlab


def timeraw_import_command_line() -> str:
    return "import seqlab.cli"


def timeraw_load_kernels() -> str:
    return "import seqlab.arch.backends.cpu"


class Compile:
    number = repeat = rounds = 1

    def timeraw_compile_kernels(self) -> tuple[str, str]:
        empty_cache = (
            "import os, tempfile; cache = tempfile.TemporaryDirectory(); os.environ['NUMBA_CACHE_DIR'] = cache.name"
        )
        return "import seqlab.arch.backends.cpu", empty_cache


class Report:
    number, repeat, rounds = 1, 3, 1

    def setup_cache(self) -> str:
        seqlab.compare(out="study", steps=10, lengths=[10], tasks=["adding", "order"], speed_lengths=[16, 64])
        return str(Path("study").resolve())

    def time_report(self, folder: str) -> None:
        seqlab.report(folder)
