"""How a back end adds compiled code to a cache that several processes share."""

import uuid
from pathlib import Path


def store_code(path: Path, code: bytes) -> None:
    """The file appears whole or not at all, so no other process can load half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(uuid.uuid4().hex)
    draft.write_bytes(code)
    draft.replace(path)
