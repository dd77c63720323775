"""The cases in seqlab."""

from typing import Any

from seqlab.arch import Recurrent
from seqlab.arch.cells import CELLS
from seqlab.speed.cases import LayerCase, StepCase, Variants
from seqlab.tasks import load_task
from seqlab.trainer import Trainer


def layer(case: LayerCase) -> Variants:
    weights, x, dy = case.arrays()
    network = Recurrent(CELLS[case.arch](), *case.shape[2:])
    network.load_state_dict(weights)

    def work() -> dict[str, Any]:
        y, _ = network.forward(x)
        return {"y": y, "dx": network.backward(dy)}

    return {"default": work}


def step(case: StepCase) -> Variants:
    settings = case.settings()
    trainer = Trainer(settings, load_task(settings))
    return {"default": lambda: {"loss": trainer.step()}}
