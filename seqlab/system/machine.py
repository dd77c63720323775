"""The machine and the versions that a figure was measured with."""

import platform
import subprocess
from functools import cache
from importlib.metadata import version
from pathlib import Path

import loky
import psutil

import seqlab


def _processor() -> str:
    if platform.system() == "Darwin":  # where platform.processor() calls every Apple chip "arm"
        return subprocess.check_output(["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
    cpuinfo = Path("/proc/cpuinfo")  # on Linux, platform.processor() does not name the model
    for line in cpuinfo.read_text().splitlines() if cpuinfo.exists() else ():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


@cache
def describe_machine(gpu: str | None = None) -> dict[str, str]:
    memory = psutil.virtual_memory().total / 2**30
    return {
        "machine": f"{_processor()}, {loky.cpu_count()} cores, {memory:.0f} GiB" + (f"; GPU: {gpu}" if gpu else ""),
        "system": f"{platform.system()} {platform.machine()}",
        "Python": platform.python_version(),
        "seqlab": seqlab.__version__,
        "NumPy": version("numpy"),
        "Numba": version("numba"),
    }
