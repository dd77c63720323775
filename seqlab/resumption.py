"""Everything that a run in progress needs to go on, exactly as it would have, after being cut off."""

import itertools
import json
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from seqlab.arch.backend import Array
from seqlab.folder import write_atomically
from seqlab.trainer import Trainer


@dataclass
class Progress:
    valid_score: float | None = None  # the best so far
    solved_step: int | None = None
    curve: list[tuple[int, float]] = field(default_factory=list)
    steps: int = 0
    tokens: int = 0
    train_seconds: float = 0.0
    compile_seconds: float = 0.0
    peak_bytes: int = 0


@dataclass
class Best:
    weights: Array
    losses: Array  # on validation data


def _live_arrays(trainer: Trainer, best: Best) -> dict[str, Array]:
    arrays = {"weights": trainer.model.parameters.values, "best": best.weights}
    return arrays | {f"moment{n}": moment for n, moment in enumerate(trainer.optimiser.moments)}


def save_progress(path: Path, trainer: Trainer, best: Best, progress: Progress) -> None:
    arrays = {name: trainer.model.backend.host(array) for name, array in _live_arrays(trainer, best).items()}
    arrays |= trainer.model.carried() | {"losses": best.losses}
    facts = {"progress": vars(progress), "dropout": trainer.dropout_rng.bit_generator.state}
    write_atomically(path, save(arrays, {"facts": json.dumps(facts)}))


def restore_progress(path: Path, trainer: Trainer, best: Best, progress: Progress) -> None:
    """If there is nothing to read, the run starts from the beginning."""
    try:
        with safe_open(path, "np") as file:
            facts, arrays = json.loads(file.metadata()["facts"]), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (FileNotFoundError, SafetensorError):
        return
    for name, array in _live_arrays(trainer, best).items():
        trainer.model.backend.put(arrays[name], array)
    trainer.model.carry(arrays)
    best.losses = np.array(arrays["losses"])
    vars(progress).update(facts["progress"])
    trainer.steps = trainer.optimiser.steps = progress.steps
    trainer.tokens, trainer.dropout_rng.bit_generator.state = progress.tokens, facts["dropout"]
    deque(itertools.islice(trainer.batches, progress.steps), maxlen=0)  # the stream of batches is replayed, not stored
