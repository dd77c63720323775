"""One of our recurrent layers as a PyTorch module. Tensors and arrays share their memory, so nothing is copied."""

import threading
from typing import Any

import numpy as np
import torch

from seqlab.arch.layers import Recurrent, State


def _parts(state: State) -> tuple[Any, ...]:
    return tuple(state) if isinstance(state, tuple | list) else (state,)


def _whole(parts: Any) -> State:
    return None if not parts else parts[0] if len(parts) == 1 else tuple(parts)


class TorchLayer(torch.nn.Module):
    """Called as `nn.LSTM` is: (x, state=None, lengths=None) → (y, state), with x (time, batch, features).

    Its parameters are the layer's own, as W_l0, U_l0, b_l0 and so on. An optimiser's steps change the layer too.
    """

    def __init__(self, layer: Recurrent) -> None:
        super().__init__()
        self.layer = layer
        self.names = {"_".join(name.split(".")[::-1]): name for name, own in layer.parameters.named.items() if own.size}
        for name, ours in self.names.items():
            self.register_parameter(name, torch.nn.Parameter(torch.from_dlpack(layer.parameters.named[ours].value)))

    def forward(self, x: Any, state: Any = None, lengths: Any = None) -> tuple[Any, Any]:
        weights = [getattr(self, name) for name in self.names]
        if (x.dtype, x.device) != (weights[0].dtype, weights[0].device):
            raise ValueError(
                f"x is {x.dtype} on {x.device}, and the layer is {weights[0].dtype} on {weights[0].device}"
            )
        lengths = None if lengths is None else np.array(torch.as_tensor(lengths).cpu().numpy())
        y, *final = _Through.apply(self, lengths, x, *weights, *(() if state is None else _parts(state)))
        return y, _whole(final)

    def array(self, tensor: Any) -> Any:
        if tensor.is_cuda:
            import cupy

            return cupy.from_dlpack(tensor.detach())
        return tensor.detach().numpy()

    def run(self, lengths: Any, x: Any, *tensors: Any) -> tuple[Any, State]:
        layer = self.layer
        for ours, weight in zip(self.names.values(), tensors):
            own = torch.from_dlpack(layer.parameters.named[ours].value)
            if own.data_ptr() != weight.data_ptr():  # as after a deep copy, or under torch.func
                own.copy_(weight.detach())
        layer.parameters.keep_within_limits()
        state = _whole([self.array(part) for part in tensors[len(self.names) :]])
        return layer.forward_in_place(self.array(x), state, lengths)


_one_at_a_time = threading.RLock()


class _Through(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, module: TorchLayer, lengths: Any, x: Any, *tensors: Any) -> Any:
        with _one_at_a_time:
            y, state = module.run(lengths, x, *tensors)
            context.module, context.lengths, context.forward_pass = module, lengths, module.layer.forward_passes
        context.save_for_backward(x, *tensors)
        return tuple(torch.from_dlpack(array) for array in (y, *_parts(state)))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, dy: Any, *d_state: Any) -> Any:
        module, layer, tensors = context.module, context.module.layer, context.saved_tensors
        with _one_at_a_time:
            if layer.forward_passes != context.forward_pass:  # a layer remembers only its latest pass
                module.run(context.lengths, *tensors)
            layer.take_turn()
            dx = layer.backward(module.array(dy), _whole([module.array(part) for part in d_state]))
            d_weights = [layer.parameters.named[name].gradient.copy() for name in module.names.values()]
            d_initial = _parts(layer.state_grad()) if len(tensors) > 1 + len(d_weights) else ()
        return None, None, *(torch.from_dlpack(array) for array in (dx, *d_weights, *d_initial))
