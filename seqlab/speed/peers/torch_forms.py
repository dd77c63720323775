"""PyTorch's spelling of what the matrix cells and their blocks need."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from seqlab.speed.peers.matrix_blocks import Layers
from seqlab.speed.peers.matrix_forms import Library


def _scan(step: Callable[..., Any], state: Any, inputs: list[Any]) -> Any:
    outputs = []
    for now in zip(*(x.unbind() for x in inputs)):
        state, output = step(state, now)
        outputs.append(output)
    return torch.stack(outputs)


def _solve(system: Any, right: Any) -> Any:
    return torch.linalg.solve_triangular(system, right, upper=False, unitriangular=True)


def _convolve(x: Any, taps: Any) -> Any:
    padded = functional.pad(x.mT, (len(taps) - 1, 0))
    return functional.conv1d(padded, taps.T[:, None], groups=x.shape[2]).mT


TORCH = Library(torch, _scan, _solve, functional.softplus, torch.sigmoid, functional.silu, functional.elu)
TORCH_LAYERS = Layers(
    linear=lambda x, W: functional.linear(x, W.T),
    rms_norm=lambda x, gain: functional.rms_norm(x, gain.shape, gain, 1e-5),
    convolve=_convolve,
    split=lambda x, sizes: x.split(sizes, -1),
)
