"""Look inside a trained model: its gates and states on one input, and what each earlier input did to its answer."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from seqlab.arch import EncoderDecoder, Model, RecurrentBody
from seqlab.arch.backends import Array
from seqlab.arch.bodies.residual import ResidualBody
from seqlab.arch.models.inside import attention_weights, cell_values, matrix_values, meanings
from seqlab.arch.models.network import Examples, Network
from seqlab.architectures.network import NetworkArchitecture
from seqlab.datasets import Batch
from seqlab.datasets.task import NO_TARGETS, TaskInterface
from seqlab.errors import InputError
from seqlab.jobs import predictor_of
from seqlab.jobs.base import ShownInput
from seqlab.reports.explanation import Explanation
from seqlab.saved.checkpoint import Checkpoint, read_checkpoint
from seqlab.saved.examples import example_of

MOST_STEPS, MOST_HIDDEN = 10_000, 1000  # of an input; and of its last steps, hidden one at a time


def _last_answer(model: Model, task: TaskInterface, inputs: Array) -> tuple[Examples, Array]:
    """A batch whose loss is that of the model's own last answer, and that answer."""
    due = (np.arange(len(inputs)) == len(inputs) - 1)[:, None] if model.readout == "steps" else None
    answer = model.predict(Batch(inputs, NO_TARGETS, due=due))
    # Half a unit off, the squared error's gradient is the answer's own.
    return Batch(inputs, answer - 0.5 if task.loss == "squared" else answer, due=due), answer


def _influence(model: Network, batch: Examples) -> Array:
    with np.errstate(all="ignore"):
        return np.linalg.norm(model.input_gradient(batch)[:, 0], axis=1)


def _by_hiding(model: Any, task: TaskInterface, inputs: Array) -> tuple[Array, Array]:
    """For a model with no steps to follow: its last answer, and how far that moves when each input is hidden."""

    outputs = partial(predictor_of(task).last_outputs, model, task)
    whole = outputs(inputs)
    influence = np.zeros(len(inputs))
    for step in range(max(0, len(inputs) - MOST_HIDDEN), len(inputs)):
        hidden = inputs.copy()
        hidden[step] = task.codec.vocabulary.unknown if task.vocabulary else 0
        influence[step] = np.abs(outputs(hidden) - whole).sum()
    return whole[None] if task.loss == "squared" else np.array([whole.argmax()]), influence


def explain(
    path: Path, given: Any = None, unit: int | None = None, arch: Any = None, right: str | None = None
) -> Explanation:
    checkpoint = _, task, weights = read_checkpoint(path)
    architecture = checkpoint.architecture(arch)
    example = example_of(checkpoint, given)
    if len(example.tokens) > MOST_STEPS:
        raise InputError(f"the input has {len(example.tokens):,} steps; the limit for an explanation is {MOST_STEPS:,}")
    title = f"Inside {path.name}: {architecture.name}"
    example = example._replace(right=right or example.right)
    if isinstance(architecture, NetworkArchitecture) and not getattr(task.codec, "bag", None):
        return _of_network(title, checkpoint, architecture, example, unit)
    if unit is not None:
        raise InputError(f"unit would do nothing: this {architecture.name} has no units that follow the steps")
    model = architecture.empty_model(task, "numpy")
    model.load(weights)
    answer, influence = _by_hiding(model, task, example.inputs)
    return Explanation(
        title, example.tokens, predictor_of(task).in_words(task, answer, example), example.right, influence
    )


def _of_network(
    title: str, checkpoint: Checkpoint, architecture: NetworkArchitecture, example: ShownInput, unit: int | None
) -> Explanation:
    header, task, weights = checkpoint
    tokens, inputs, right = example[:3]
    whole = architecture.with_fields({"recompute_above": 2**62})  # the gates are read from the tape
    model = whole.empty_model(task, "numpy")
    untrained = whole.build(task, "numpy", header.settings.seed)
    model.load(weights)

    asked: Examples
    if isinstance(model, EncoderDecoder):
        asked = Batch(inputs, model.predict(Batch(inputs, NO_TARGETS)))
        (written,) = asked.targets
        words = task.codec.words(written, example.text) if task.codec else list(map(str, written))
        answer = " ".join(words)
        looks = model.alignment(asked, written)
        attention = {} if looks is None or not len(looks) else {"the decoder": (words, looks)}
    else:
        asked, last = _last_answer(model, task, inputs)
        found = attention_weights(model.body) if isinstance(model.body, ResidualBody) else {}
        answer = predictor_of(task).in_words(task, last, example)
        attention = {name: (tokens, matrix) for name, matrix in found.items()}
    before, influence = _influence(untrained, asked), _influence(model, asked)

    values = cell_values(model.body) if isinstance(model.body, RecurrentBody) else {}
    if "h" not in values:
        layout = model.layout._replace(rows=None, last=False)
        x = model.encoder.forward(np.minimum(inputs, task.vocabulary - 1) if task.vocabulary else inputs, None)
        values = {"h": model.body.forward(x, layout, np.zeros(model.body.state_shape(1)), None).copy()}
        if isinstance(
            model.body, ResidualBody
        ):  # after a fresh forward pass, since a backward one overwrites the gates
            values = matrix_values(model.body) or values
    units = values["h"].shape[1]
    if unit is not None and not 0 <= unit < units:
        raise InputError(f"unit {unit} is out of range; this model's are 0 to {units - 1}")
    return Explanation(
        title,
        tokens,
        answer,
        right,
        influence,
        influence_untrained=before,
        values=values,
        meanings=meanings(model.body),
        unit=int(values["h"].std(axis=0).argmax()) if unit is None else unit,
        attention=attention,
    )
