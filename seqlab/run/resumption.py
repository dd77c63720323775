"""Everything that a run in progress needs to go on, exactly as it would have, after being cut off."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from seqlab.arch.backends import Array
from seqlab.arch.parameters import prefixed, unprefixed
from seqlab.learners.learner import Learner
from seqlab.system.folder import write_atomically


@dataclass
class Progress:
    valid_score: float | None = None  # the best so far
    train_loss: float | None = None
    latest_losses: list[float] = field(default_factory=list)
    solved_step: int | None = None
    curve: list[tuple[int, float]] = field(default_factory=list)
    branch_scores: dict[str, float | None] = field(default_factory=dict)
    train_seconds: float = 0.0
    compile_seconds: float = 0.0


@dataclass
class Best:
    weights: dict[str, Array] = field(default_factory=dict)
    losses: Array = field(default_factory=lambda: np.empty(0))  # on validation data


def save_progress(path: Path, learner: Learner, best: Best, progress: Progress) -> None:
    arrays = prefixed("learner", learner.snapshot()) | prefixed("best", best.weights) | {"losses": best.losses}
    write_atomically(path, save(arrays, {"file": path.name, "progress": json.dumps(vars(progress))}))


def restore_progress(path: Path, learner: Learner, best: Best, progress: Progress) -> None:
    """If there is nothing to read, or it is another run's, the run starts from the beginning."""
    try:
        with safe_open(path, "np") as file:
            facts = file.metadata() or {}
            arrays = {name: np.array(file.get_tensor(name)) for name in file.keys()}  # noqa: SIM118
    except (FileNotFoundError, SafetensorError):
        return
    if facts.get("file") == path.name:
        learner.restore(unprefixed("learner", arrays))
        best.weights = unprefixed("best", arrays)
        best.losses = arrays["losses"]
        vars(progress).update(json.loads(facts["progress"]))
