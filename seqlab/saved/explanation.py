"""Look inside a trained model: its gates and states on one input, and what each earlier input did to its answer."""

from pathlib import Path
from typing import Any

import numpy as np

from seqlab.arch import EncoderDecoder, Model, RecurrentBody
from seqlab.arch.backends import Array
from seqlab.arch.bodies.residual import ResidualBody
from seqlab.arch.models.inside import attention_weights, cell_values, matrix_values
from seqlab.arch.models.network import Examples, Network
from seqlab.architectures.network import NetworkArchitecture
from seqlab.datasets import SYNTHETIC, Batch
from seqlab.datasets.task import TaskInterface
from seqlab.datasets.text.vocabulary import TOKENISERS
from seqlab.reports.explanation import Explanation
from seqlab.run.tasks import find_task, load_task
from seqlab.saved.checkpoint import Checkpoint, read_checkpoint

MOST_STEPS = 10_000
NO_TARGETS = np.empty(0)


def _example(checkpoint: Checkpoint, given: Any) -> tuple[list[str], Array]:
    """One sequence's tokens as text, and as the model's input (time, 1, ...)."""
    header, task, _ = checkpoint
    codec, settings = task.codec, header.settings.model_dump()
    if codec is None or task.kind == "forecasting":
        if isinstance(given, str):
            instead = ", and give its series with --data" if codec else ""
            raise ValueError(f"this model reads no text; leave the text out{instead}")
        if codec is not None and given is not None:
            values = np.asarray(given, float).reshape(-1, len(codec.columns))
            inputs = codec.windows(values, np.array([len(values) - 1]))
        elif given is not None:
            inputs = np.asarray(given)[:, None]
        elif settings.get("task") in SYNTHETIC and not header.own_task:
            inputs = next(load_task(find_task(settings)).read("test")).inputs[:, :1]
        else:
            raise ValueError(
                "give the series with --data" if codec else "pass one sequence of your task's inputs to seqlab.explain"
            )
        return [" ".join(f"{value:.2g}" for value in np.ravel(step)) for step in inputs], inputs
    if not isinstance(given, str) or not given.strip():
        raise ValueError("give a text for the model to read")
    if task.kind == "text":
        ids = codec.encode(given)
        return [codec.tokens[n] for n in ids], ids[:, None]
    if task.kind == "translation":
        return codec.split(given), codec.sources([given]).values[:, None]
    words = given.split() if task.kind == "tagging" else TOKENISERS[codec.tokeniser](given)
    return words, codec.encode([words if task.kind == "tagging" else given]).values[:, None]


def _last_answer(model: Model, task: TaskInterface, inputs: Array) -> tuple[Examples, str]:
    """A batch whose loss is that of the model's own last answer, and that answer as text."""
    due = (np.arange(len(inputs)) == len(inputs) - 1)[:, None] if model.readout == "steps" else None
    answer = model.predict(Batch(inputs, NO_TARGETS, due=due))
    if task.loss == "squared":  # half a unit off, so that the loss's gradient is the answer's own
        return Batch(inputs, answer - 0.5, due=due), "" if task.codec else ", ".join(
            f"{value:.3g}" for value in answer[0]
        )
    names = getattr(task.codec, "labels", None) or getattr(task.codec, "tokens", None)
    return Batch(inputs, answer, due=due), names[answer.item()] if names and answer.size == 1 else str(
        answer.ravel()[0]
    )


def _influence(model: Network, batch: Examples) -> Array:
    with np.errstate(all="ignore"):
        return np.linalg.norm(model.input_gradient(batch)[:, 0], axis=1)


def explain(path: Path, given: Any = None, unit: int | None = None, arch: Any = None) -> Explanation:
    checkpoint = header, task, weights = read_checkpoint(path)
    architecture = checkpoint.architecture(arch)
    if not isinstance(architecture, NetworkArchitecture):
        raise ValueError(f"this {architecture.name} was fitted by counting, so it has no steps to look inside")
    if getattr(task.codec, "bag", None):
        raise ValueError(
            f"this {architecture.name} reads a bag of words, with no order, so it has no steps to look inside"
        )
    tokens, inputs = _example(checkpoint, given)
    if len(tokens) > MOST_STEPS:
        raise ValueError(f"the input has {len(tokens):,} steps; the limit for an explanation is {MOST_STEPS:,}")
    whole = architecture.with_fields({"recompute_above": 2**62})  # the gates are read from the tape
    model, untrained = whole.outline(task, "numpy"), whole.build(task, "numpy", header.settings.seed)
    model.load(weights)

    asked: Examples
    if isinstance(model, EncoderDecoder):
        asked = Batch(inputs, model.predict(Batch(inputs, NO_TARGETS)))
        (written,) = asked.targets
        words = task.codec.words(written, given) if task.codec else list(map(str, written))
        answer, looks = " ".join(words), model.alignment(asked, written)
        attention = {} if looks is None or not len(looks) else {"the decoder": (words, looks)}
    else:
        asked, answer = _last_answer(model, task, inputs)
        found = attention_weights(model.body) if isinstance(model.body, ResidualBody) else {}
        attention = {name: (tokens, matrix) for name, matrix in found.items()}
    before, influence = _influence(untrained, asked), _influence(model, asked)

    values = cell_values(model.body) if isinstance(model.body, RecurrentBody) else {}
    if isinstance(model.body, ResidualBody):
        values = matrix_values(model.body)
    if "h" not in values:
        layout = model.layout._replace(rows=None, last=False)
        x = model.encoder.forward(np.minimum(inputs, task.vocabulary - 1) if task.vocabulary else inputs, None)
        values = {"h": model.body.forward(x, layout, np.zeros(model.body.state_shape(1)), None).copy()}
    units = values["h"].shape[1]
    if unit is not None and not 0 <= unit < units:
        raise ValueError(f"unit {unit} is out of range; this model's are 0 to {units - 1}")
    chosen = int(values["h"].std(axis=0).argmax()) if unit is None else unit
    return Explanation(
        f"Inside {path.name}: {architecture.name}", tokens, answer, values, chosen, attention, influence, before
    )
