"""The cases in seqlab."""

from itertools import islice
from typing import Any

from seqlab.arch import Recurrent
from seqlab.arch.backend import Buffers
from seqlab.arch.cells import CELLS
from seqlab.speed.cases import EpochCase, LayerCase, StepCase, Variants
from seqlab.tasks import load_task
from seqlab.trainer import Trainer


def layer(case: LayerCase) -> Variants:
    weights, x, dy = case.arrays()
    network = Recurrent(CELLS[case.arch](), *case.shape[2:], backend=case.backend)
    network.load_state_dict(weights)
    buffers = Buffers(network.backend)
    x, dy = buffers.copy("x", x), buffers.copy("dy", dy)  # on a GPU, both sides' data are there already

    def work() -> dict[str, Any]:
        y, _ = network.forward(x)
        dx = network.backward(dy)
        network.backend.synchronise()
        return {"y": y, "dx": dx}

    return {"default": work}


def step(case: StepCase) -> Variants:
    settings = case.settings()
    trainer = Trainer(settings, load_task(settings))
    return {"default": lambda: {"loss": float(trainer.step())}}


def epoch(case: EpochCase) -> Variants:
    settings = case.settings()
    task = load_task(settings)
    trainer = Trainer(settings, task)
    loss = trainer.model.learn(next(trainer.batches))  # without dropout, so that peers can match it

    def work() -> dict[str, Any]:
        for batch in islice(task.train_batches(settings.batch, settings.seed), case.STEPS):
            trainer.step(batch)
        return {"loss": loss}

    return {"default": work}
