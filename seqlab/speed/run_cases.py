"""The work that is timed for whole runs, and for one more token."""

import numpy as np

from seqlab.arch.backends import Array
from seqlab.settings.resolve import complete
from seqlab.settings.resolved import Settings
from seqlab.speed.cases import ADAM, Case
from seqlab.system.pool import ONE_THREAD


class RunsCase(Case):
    """Several seeds, as in a study, with Adam and clipping. Only seqlab builds its models and draws its batches."""

    kind = "runs"
    title = "Whole training runs on the adding task, on one core"
    axes = "lag, batch, hidden"
    peers = ("jax",)
    one_core = True
    environment = ONE_THREAD | {"XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false"}
    SEEDS, COMPARED = 4, 10  # the first losses of each run are compared; later ones drift apart by rounding
    STEPS_TIMES_LAG, FEWEST_STEPS = 6000, 10

    def settings(self, seed: int) -> Settings:
        lag, batch, hidden = self.shape
        sizes = {"length": lag, "batch": batch, "hidden": hidden, "layers": 1}
        training = ADAM | {"learning_rate": 0.001}
        steps = max(self.FEWEST_STEPS, self.STEPS_TIMES_LAG // lag)
        named = {"arch": self.arch, "task": "adding", "init": "uniform", "seed": seed, "steps": steps}
        return complete(named | sizes | training)


class TokenCase(Case):
    """A language model of characters reads one stream through the public API, and gives each step's probabilities."""

    kind, title, axes = "token", "One hundred more tokens of one stream", "parameters, window"
    TOKENS = 100

    @property
    def peers(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("torch", "onnxruntime") if self.arch in ("rnn", "lstm", "gru") else ("torch",)

    def settings(self) -> Settings:
        params, window = self.shape
        return complete({"arch": self.arch, "task": "pydoc", "params": params, "length": window, "batch": 1})

    def tokens(self) -> list[int]:
        return np.random.default_rng(0).integers(0, 50, self.TOKENS).tolist()

    def weights(self) -> dict[str, Array]:
        return self.settings().learner().weights()
