"""The cases in seqlab."""

from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np

from seqlab.arch import Adam, Recurrent, get_backend
from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.cells import CELLS
from seqlab.arch.turns import Turns
from seqlab.jobs.token_stream import Stream
from seqlab.learners.descent import NetworkLearner
from seqlab.settings.resolved import Settings
from seqlab.speed import cases
from seqlab.speed.cases import Variants
from seqlab.speed.matrix_cases import ScanCase
from seqlab.speed.run_cases import RunsCase, TokenCase


def ready_network(case: cases.LayerCase, backend: Backend | None = None) -> tuple[Recurrent, Array, Array]:
    weights, x, dy = case.arrays()
    network = Recurrent(CELLS[case.arch](), case.shape[2], case.shape[3], backend=backend or case.backend)
    network.load_state_dict(weights)
    buffers = Buffers(network.backend)
    return network, buffers.copy("x", x), buffers.copy("dy", dy)  # on a GPU, both sides' data are there already


def both_ways(network: Recurrent, x: Array, dy: Array, lengths: Array | None = None) -> Variants:
    def work() -> dict[str, Any]:
        y, _ = network.forward(x, lengths=lengths)
        dx = network.backward(dy)
        network.backend.synchronise()
        return {"y": y, "dx": dx}

    return {"default": work}


def layer(case: cases.LayerCase) -> Variants:
    return both_ways(*ready_network(case))


busy = workqueue = crowded = layer


def ragged(case: cases.RaggedCase) -> Variants:
    return both_ways(*ready_network(case), case.lengths())


def vanishing(case: cases.VanishingCase) -> Variants:
    network, x, dy = ready_network(case)
    dy[:-1] = 0
    return both_ways(network, x, dy)


def forward(case: cases.ForwardCase) -> Variants:
    network, x, _ = ready_network(case)
    return {"default": lambda: {"y": network.forward(x)[0]}}


def inference(case: cases.InferenceCase) -> Variants:
    network, x, _ = ready_network(case)

    def work() -> dict[str, Any]:
        state = None
        for step in x[:, None]:
            y, state = network.forward(step, state)
        return {"y": y[0]}

    return {"default": work}


def step(case: cases.StepCase) -> Variants:
    learner = case.settings().learner()
    return {"default": lambda: {"loss": float(learner.advance(1)[0])}}


blocks = step


def runs(case: RunsCase) -> Variants:
    all_settings = [case.settings(seed) for seed in range(case.SEEDS)]

    def losses_of(settings: Settings) -> list[float]:
        learner = settings.learner()
        losses = list[float]()
        while not learner.finished:
            losses += learner.advance(settings.training.steps - learner.steps)
        return losses

    return {
        "default": lambda: {"losses": np.array([losses_of(settings)[: case.COMPARED] for settings in all_settings])}
    }


def token(case: TokenCase) -> Variants:
    learner = case.settings().learner()
    tokens = case.tokens()
    assert isinstance(learner, NetworkLearner)
    stream = Stream(learner.model, learner.task.codec, Turns())
    return {"default": lambda: {"p": [stream.step(token) for token in tokens][-1]}}


def scan(case: ScanCase) -> Variants:
    backend = get_backend(case.backend)
    gates, dy, weights = case.arrays()
    steps, batch = case.shape[:2]
    buffers = Buffers(backend)
    recurrence = backend.scan(case.equations, case.sizes, reverse=False)
    z = [buffers.copy(name, gate.reshape(steps * batch, -1)) for name, gate in gates.items()]
    dy = buffers.copy("dy", dy.reshape(steps * batch, -1))
    weights = buffers.copy("weights", weights)
    y, d_weights, *dz = (backend.empty(*array.shape) for array in (dy, weights, *z))
    state = backend.empty(batch, case.sizes.total(case.equations.states))

    def work() -> dict[str, Any]:
        state.fill(0)
        recurrence.forward(z, weights, None, state, y, learning=True)
        state.fill(0)
        recurrence.backward(dy, state, dz, d_weights)
        backend.synchronise()
        results = dict(zip(("y", *gates), (y, *dz)))
        return {
            name: rows.reshape(steps, batch, case.sizes.heads, -1).transpose(1, 2, 0, 3)
            for name, rows in results.items()
        }

    return {"default": work}


def ffnn(case: cases.FfnnCase) -> Variants:
    model = case.model(case.backend)
    batch = case.batch()
    optimiser = Adam(model.parameters, clip=1.0)

    def work() -> dict[str, Any]:
        loss = model.learn(batch)
        optimiser.step(case.RATE)
        return {"loss": float(loss)}

    return {"default": work}


def epoch(case: cases.EpochCase) -> Variants:
    settings = case.settings()
    task = settings.load_task()
    learner = settings.learner()
    assert isinstance(learner, NetworkLearner)

    def work() -> dict[str, Any]:
        batches = islice(task.train_batches(settings.training.batch, settings.seed), case.STEPS)
        losses = [learner.step(batch) for batch in batches]
        learner.model.backend.synchronise()
        return {"losses": np.array(losses[: case.COMPARED])}

    return {"default": work}


models = long_text = epoch


def sgemm(case: cases.ProductCase) -> Variants:
    backend = get_backend("cpu")
    a = case.matrix()
    out = np.empty_like(a)

    def work() -> dict[str, Any]:
        backend.matmul(a, a, out)
        return {"y": out}

    return {"default": work}


def peak_bytes(case: cases.Case, make: Callable[[Any], Variants], variant: str = "default") -> int:
    make(case)[variant]()  # so that the compiler's memory does not count
    return get_backend(case.backend).peak_bytes(lambda: make(case)[variant], lambda work: work())
