"""Seconds until a task is solved, with the studies' recipe: what fewer steps and cheaper steps come to together."""

import statistics
import time
from typing import Any

import seqlab
from seqlab.settings.resolve import STUDY_RECIPE

from .common import unit

# None of these had a part in choosing the recipe.
PROBLEMS: dict[str, dict[str, Any]] = {
    "lstm multiplication": {"arch": "lstm", "task": "multiplication", "length": 40, "params": 2000, "init": "chrono"},
    "gru adding": {"arch": "gru", "task": "adding", "length": 150, "params": 1500, "init": "chrono"},
    "rnn order3": {"arch": "rnn", "task": "order3", "length": 25, "params": 2000, "init": "orthogonal"},
    "lstm reber": {"arch": "lstm", "task": "reber", "length": 30, "params": 2000, "init": "chrono"},
    "gru selective-copy": {
        "arch": "gru",
        "task": "selective-copy",
        "symbols": 2,
        "length": 15,
        "params": 5000,
        "init": "chrono",
    },
    "lstm parity": {"arch": "lstm", "task": "parity", "length": 8, "params": 2000, "init": "uniform"},
    "mingru adding": {"arch": "mingru", "task": "adding", "length": 40, "params": 1000, "init": "chrono"},
    "tcn order": {"arch": "tcn", "task": "order", "length": 40, "params": 4000},
    "transformer order": {"arch": "transformer", "task": "order", "length": 24, "params": 5000},
    "gla order": {"arch": "gla", "task": "order", "length": 24, "params": 5000, "convolution": 4},
}
RATES = (0.003, 0.01, 0.03)
SEEDS = (1, 2, 3)
STEPS = 2500


def seconds(problem: str, rate: float, seed: int, recipe: dict[str, Any]) -> tuple[float, bool]:
    """With validation, and without compiling; and whether it was solved."""
    started = time.perf_counter()
    record = seqlab.train(**PROBLEMS[problem], **recipe, learning_rate=rate, seed=seed, steps=STEPS, batch=16)
    return time.perf_counter() - started - record.compile_seconds, record.solved_step is not None


class Solving:
    params = list(PROBLEMS)
    param_names = ("problem",)
    timeout = 600

    @unit("seconds")
    def track_seconds_until_solved(self, problem: str) -> float:
        """At the best rate. A run that fails counts with all its steps."""
        return min(
            statistics.geometric_mean(seconds(problem, rate, seed, STUDY_RECIPE)[0] for seed in SEEDS) for rate in RATES
        )
