"""What a model costs once it is in use: the size of its file, and the time for one answer."""

import time
from contextlib import suppress

import numpy as np

from seqlab.errors import InputError
from seqlab.learners.learner import Learner
from seqlab.saved.checkpoint import checkpoint_bytes
from seqlab.settings.resolved import Settings

CALLS = 9  # of which the fastest counts, since other runs share the machine


def serving_costs(settings: Settings, learner: Learner) -> dict[str, float]:
    costs: dict[str, float] = {}
    with suppress(InputError):  # a module that cannot be saved
        costs["file_bytes"] = len(checkpoint_bytes(settings, learner, calibrated=False))
    if (example := learner.task.one_example()) is not None:
        times = []
        for _ in range(CALLS):
            started = time.perf_counter()
            with np.errstate(all="ignore"):
                learner.evaluate(example)
            times.append(time.perf_counter() - started)
        costs["latency_seconds"] = min(times)
    return costs
