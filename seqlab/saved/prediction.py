"""What comes out of a saved model as text: its answers, and its embeddings."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

from seqlab.saved.checkpoint import read_checkpoint
from seqlab.system.folder import write_atomically

UNWRITABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f]")


def prediction_line(answer: dict[str, Any]) -> list[str]:
    """The fields of a line."""
    if "tags" in answer:
        return [" ".join(f"{word}/{tag}" for word, tag in zip(answer["words"], answer["tags"]))]
    if isinstance(answer.get("text"), str):
        return [answer["text"]]
    if "label" in answer and "probability" in answer:
        return [*([answer["id"]] if "id" in answer else []), answer["label"], f"{answer['probability']:.3f}"]
    return [value if isinstance(value, str) else f"{name} {value:.6g}" for name, value in answer.items()]


def export_embeddings(model: Path, path: Path) -> None:
    """Write the vectors in word2vec's text format, with white space and control characters as in a URL: %20."""
    if path.exists():
        raise FileExistsError(f"{path} exists, so it is left alone; choose another name")
    vectors = read_checkpoint(model).embeddings()
    lines = [f"{len(vectors)} {len(next(iter(vectors.values())))}"]
    for token, vector in vectors.items():
        lines.append(
            " ".join([UNWRITABLE.sub(lambda found: quote(found.group()), token), *map("{:.9g}".format, vector)])
        )
    write_atomically(path, "\n".join([*lines, ""]).encode())
