"""A whole body, with its convolutions, norms and projections, as a PyTorch module that runs seqlab's kernels."""

import threading
from typing import Any

import numpy as np
import torch

from seqlab.arch.bodies.body import Body, Layout
from seqlab.errors import InputError

_one_at_a_time = threading.RLock()


class TorchBody(torch.nn.Module):
    """Called as `y = body(x)`, on (time, batch, features). Its parameters are the body's own, not copies."""

    def __init__(self, body: Body, input_size: int) -> None:
        super().__init__()
        self.body, self.input_size = body, input_size
        self.learnt = {name.replace(".", "_"): part for name, part in body.parameters().items() if part.size}
        for name, parameter in self.learnt.items():
            self.register_parameter(name, torch.nn.Parameter(torch.from_numpy(parameter.value)))

    def forward(self, x: Any) -> Any:
        weights = [getattr(self, name) for name in self.learnt]
        if any(weight.data_ptr() != part.value.ctypes.data for weight, part in zip(weights, self.learnt.values())):
            raise InputError("a body from as_torch cannot be moved, cast or given other weights; seqlab export can")
        if torch.jit.is_tracing() or x.ndim != 3 or x.shape[2] != self.input_size:
            raise InputError(f"a body from as_torch takes (time, batch, {self.input_size}), and cannot be traced")
        return _Through.apply(self, x.to(weights[0].dtype), *weights)

    def run(self, x: Any) -> Any:
        steps, batch, size = x.shape
        rows = np.array(x.detach().numpy().reshape(-1, size), order="C")
        state = np.zeros(self.body.state_shape(batch), rows.dtype)
        return torch.tensor(self.body.forward(rows, Layout(steps, batch), state, None)).reshape(steps, batch, -1)


class _Through(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, module: TorchBody, x: Any, *weights: Any) -> Any:
        context.module = module
        context.save_for_backward(x, *weights)
        with _one_at_a_time:
            return module.run(x)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, dy: Any) -> Any:
        module, (x, *_) = context.module, context.saved_tensors
        dx = torch.empty(x.shape, dtype=x.dtype)
        with _one_at_a_time:
            module.run(x)  # a body remembers only its latest pass
            module.body.backward(np.array(dy.flatten(0, 1).numpy(), order="C"), dx.flatten(0, 1).numpy())
            return None, dx, *(torch.tensor(part.gradient) for part in module.learnt.values())
