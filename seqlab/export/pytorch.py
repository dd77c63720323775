"""A saved model as a folder that needs only PyTorch and safetensors: model.py, its weights, and its vocabulary."""

import ast
import json
import textwrap
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import save

from seqlab.arch import Model
from seqlab.errors import InputError
from seqlab.export.layers import Translator
from seqlab.export.models import whole_model
from seqlab.saved.checkpoint import Checkpoint, read_checkpoint

PARTS = (
    "common",
    "tokens",
    "bag",
    "window",
    "fused",
    "recurrent",
    "both_ways",
    "tcn",
    "residual",
    "attention",
    "matrix",
    "readouts",
    "forecaster",
)
IMPORTS = {
    "math": "import math",
    "Sequence": "from collections.abc import Callable, Sequence",
    "partial": "from functools import partial",
    "Path": "from pathlib import Path",
    "NamedTuple": "from typing import NamedTuple",
}
TORCH = """import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn"""
LOAD = '''def load(device="cpu"):
    """The model with its trained weights."""
    model = build()
    model.load_state_dict(load_file(Path(__file__).with_name("weights.safetensors")))
    return model.to(device).eval()'''


class Exported(NamedTuple):
    files: dict[str, bytes]
    checkpoint: Checkpoint
    model: Any  # seqlab's own, in float64
    translator: Translator

    @property
    def remarks(self) -> list[str]:
        """What its user has to know."""
        task = self.checkpoint.task
        translator = self.translator
        inputs = "token ids (time, batch)" if task.vocabulary else "numbers (time, batch, features), in their own units"
        answers = "numbers, in their own units" if task.loss == "squared" else "logits"
        said = [f"x has {inputs}. y has {answers}, as (time, batch, outputs)."]
        said += ["The answer for the whole sequence is y[-1]."] if task.readout != "steps" else []
        if translator.reads_ahead:
            return [*said, "It reads ahead, so give it each sequence whole."]
        said.append("To go on with a sequence, pass the state back in.")
        if translator.memory:
            said.append(f"From one call to the next, attention remembers {translator.memory:,} steps.")
        return said


def _definitions() -> Iterator[tuple[str, str]]:
    """Each class, function and constant of the parts, with its source."""
    for part in PARTS:
        source = files("seqlab.export.torch_parts").joinpath(f"{part}.py").read_text("utf-8")
        for node in ast.parse(source).body:
            if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.Assign):
                name = ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else node.name
                yield name, "\n".join(source.split("\n")[node.lineno - 1 : node.end_lineno])


def _names_in(source: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}


def _source(heading: list[str], written: list[str]) -> str:
    """With just the parts that the written code needs. Each part needs only earlier ones."""
    needed = _names_in("\n".join(written))
    parts = list[str]()
    for name, source in reversed(list(_definitions())):
        if name in needed:
            needed |= _names_in(source)
            parts.insert(0, source)
    imports = "\n".join(line for name, line in IMPORTS.items() if name in needed)
    docstring = "\n\n".join(textwrap.fill(paragraph, 116) for paragraph in heading)
    return "\n\n\n".join([f'"""{docstring}\n"""\n\n{imports}\n\n{TORCH}', *parts, *written]) + "\n"


def exported(path: Path, series: str | None = None) -> Exported:
    header, task, weights = checkpoint = read_checkpoint(path)
    if header.origin == "module":
        raise InputError(f"{header.settings.arch} is a PyTorch module already, and has no equations to export")
    architecture = checkpoint.architecture()
    model = architecture.empty_model(task, "numpy")
    model.load(weights)
    translator = Translator(task.length, lag=task.length if getattr(header.settings, "init", "") == "chrono" else None)
    whole = whole_model(architecture.name, model, task, translator, series)

    written = list(translator.classes.values())
    if translator.layer:
        about = '"""A new layer of the model\'s kind, for use in another network: y, state = layer(x), of one width."""'
        written.append(f"def layer(width):\n    {about}\n    return {translator.layer}")
    body = f"model = {whole.code}\n"
    if isinstance(model, Model) and getattr(getattr(model.head, "dense", None), "tied", None):
        body += "model.layers[-1].weight = model.layers[0].weight  # the head uses the embeddings\n"
    written += [f'def build():\n    """The model, untrained."""\n{textwrap.indent(body, "    ")}    return model', LOAD]

    found = Exported({}, checkpoint, model, translator)
    heading = ["A model that seqlab trained: y, state = load()(x, state=None).", " ".join(found.remarks)]
    if translator.classes and translator.loops:
        heading.append("Its recurrence is a Python loop over the steps, which is slow beside a fused kernel.")
    arrays = {
        name: np.array(array, np.float32 if array.dtype.kind == "f" else None, order="C")
        for name, array in whole.weights.items()
    }
    found.files.update({"model.py": _source(heading, written).encode(), "weights.safetensors": save(arrays)})
    if header.codec:
        found.files["codec.json"] = json.dumps(header.model_dump(mode="json")["codec"], indent=1).encode()
    return found
