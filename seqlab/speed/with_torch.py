"""The cases in PyTorch, with its fused layers and optimiser, denormals flushed, and each thread count worth trying."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from seqlab.arch.backend import Array
from seqlab.speed.cases import LayerCase, StepCase, Variants, Work
from seqlab.tasks import load_task

LAYERS = {"rnn": torch.nn.RNN, "lstm": torch.nn.LSTM, "gru": torch.nn.GRU}
THREADS = sorted({1, max(1, torch.get_num_threads() // 2), torch.get_num_threads()})

torch.set_flush_denormal(True)  # before any thread starts, so that all inherit it


def _on_each_thread_count(make_work: Callable[[], Work]) -> Variants:
    def run(threads: int, work: Work) -> Any:
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        return work()

    return {f"threads={threads}": partial(run, threads, make_work()) for threads in THREADS}


def _network(arch: str, weights: dict[str, Array]) -> Any:
    network = LAYERS[arch](weights["weight_ih_l0"].shape[1], weights["weight_hh_l0"].shape[1])
    network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    return network


def layer(case: LayerCase) -> Variants:
    weights, *arrays = case.arrays()
    network, (x, dy) = _network(case.arch, weights), map(torch.from_numpy, arrays)
    wanted = [x.requires_grad_(), *network.parameters()]

    def work() -> dict[str, Any]:
        y, _ = network(x)
        return {"y": y.detach(), "dx": torch.autograd.grad(y, wanted, dy)[0]}

    return _on_each_thread_count(lambda: work)


def step(case: StepCase) -> Variants:
    settings, (weights, *head) = case.settings(), case.initial_weights()

    def make_work() -> Work:
        network, (W, b) = _network(case.arch, weights), (torch.tensor(array, requires_grad=True) for array in head)
        parameters = [*network.parameters(), W, b]
        optimiser = torch.optim.Adam(parameters, settings.learning_rate, fused=True)
        batches = load_task(settings).train_batches(settings.batch, settings.seed)

        def work() -> dict[str, Any]:
            batch = next(batches)
            y, _ = network(torch.from_numpy(batch.inputs))
            loss = torch.nn.functional.mse_loss(torch.addmm(b, y[-1], W)[:, 0], torch.from_numpy(batch.targets))
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(parameters, settings.clip, foreach=True)
            optimiser.step()
            return {"loss": loss.item()}

        return work

    return _on_each_thread_count(make_work)
