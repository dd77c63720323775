"""Every kernel is called from Python through here, so that the call can be recorded."""

from typing import Any

from seqlab.arch.backends import Backend
from seqlab.arch.backends.cpu.jit import unchecked
from seqlab.arch.backends.cpu.recording import CpuRecording


class Launcher(Backend):
    """The part of the CPU back end that its time loops need."""

    threads: int
    recording: CpuRecording | None = None  # while one is being made

    def launch(self, compiled: Any, *arguments: Any, keep: Any = None) -> None:
        """`keep` holds any arrays that the arguments reach only by address."""
        compiled(*arguments)
        if self.recording:
            self.recording.add(compiled, arguments, keep)

    def launch_unchecked(self, compiled: Any, *arguments: Any) -> None:
        unchecked(compiled)(*arguments)
        if self.recording:
            self.recording.add(compiled, arguments)
