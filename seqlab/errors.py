"""How seqlab refuses what it was given, and how it finds the user's line in a traceback."""

import sysconfig
import traceback
from pathlib import Path

_PACKAGE = Path(__file__).parent
# In a checkout, arch/, datasets/ and reports/ lie beside the package.
OUR_FOLDERS = [_PACKAGE, *(_PACKAGE.with_name(name) for name in ("arch", "datasets", "reports"))]
LIBRARY_FOLDERS = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]


class InputError(ValueError):
    """seqlab refuses a setting, a file or a user's code. Any other `ValueError` is a bug, and keeps its traceback."""


def users_frame(error: BaseException) -> traceback.FrameSummary | None:
    """The last place in the user's own code that the error passed through, if there is one."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        is_generated = frame.filename == "<string>" or frame.filename.startswith("<frozen")
        if not is_generated and not any(map(Path(frame.filename).is_relative_to, OUR_FOLDERS + LIBRARY_FOLDERS)):
            return frame
    return None


def blame(error: BaseException) -> str:
    """The error on one line, after the user's file and line."""
    frame = users_frame(error)
    where = f"{Path(frame.filename).name}, line {frame.lineno}: " if frame else ""
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    return where + kind + " ".join(str(error).split())
