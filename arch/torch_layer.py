"""One of our recurrent layers as a PyTorch module. Tensors and arrays share their memory, so nothing is copied."""

import copy
import threading
from typing import Any

import numpy as np
import torch

from seqlab.arch.layers import Recurrent, State
from seqlab.errors import InputError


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
        self.names = {
            "_".join(name.split(".")[::-1]): name
            for name, parameter in layer.parameters.named.items()
            if parameter.size
        }
        for name, weight in zip(self.names, self.weights_of(layer)):
            self.register_parameter(name, torch.nn.Parameter(weight))
        self._stand_in: Recurrent | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Copying gives the parameters memory of their own, so point them at the copied layer's."""
        super().__setstate__(state)
        for name, weight in zip(self.names, self.weights_of(self.layer)):
            parameter = self._parameters.get(name)
            if parameter is not None and (parameter.dtype, parameter.device) == (weight.dtype, weight.device):
                parameter.data = weight.copy_(parameter.detach())

    def weights_of(self, layer: Recurrent) -> list[Any]:
        return [torch.from_dlpack(layer.parameters.named[name].value) for name in self.names.values()]

    def forward(self, x: Any, state: Any = None, lengths: Any = None) -> tuple[Any, Any]:
        if torch.jit.is_tracing() or torch.compiler.is_exporting():
            raise InputError("a layer from as_torch runs outside PyTorch, so it cannot be traced or exported")
        weights = [getattr(self, name) for name in self.names]
        layers = self.weights_of(self.layer)[0]
        inputs = [x, *(() if state is None else _parts(state))]
        if torch.is_autocast_enabled(x.device.type):
            inputs = [tensor.to(layers.dtype) for tensor in inputs]
        for name, tensor in (*zip(self.names, weights), ("x", inputs[0])):
            if (tensor.dtype, tensor.device) != (layers.dtype, layers.device):
                raise InputError(
                    f"{name} is {tensor.dtype} on {tensor.device}, and the layer computes in {layers.dtype} on "
                    f'{layers.device}. Its back end decides that: "cpu" and "cuda" are float32, and "numpy" is float64'
                )
        lengths = None if lengths is None else np.array(torch.as_tensor(lengths).cpu().numpy())
        y, *final = _Through.apply(self, lengths, inputs[0], *weights, *inputs[1:])
        return y, _whole(final)

    def array(self, tensor: Any) -> Any:
        if tensor.is_cuda:
            import cupy

            return cupy.from_dlpack(tensor.detach())
        return tensor.detach().numpy()

    def layer_with(self, weights: tuple[Any, ...]) -> Recurrent:
        """Weights from elsewhere, as under `functional_call` or `parametrize`, go into a stand-in for the layer."""
        if all(ours.data_ptr() == weight.data_ptr() for ours, weight in zip(self.weights_of(self.layer), weights)):
            return self.layer
        self._stand_in = self._stand_in or copy.deepcopy(self.layer)
        for ours, weight in zip(self.weights_of(self._stand_in), weights):
            ours.copy_(weight.detach())
        return self._stand_in

    def run(self, lengths: Any, x: Any, *tensors: Any) -> tuple[Recurrent, Any, State]:
        layer = self.layer_with(tensors[: len(self.names)])
        layer.parameters.keep_within_limits()
        state = _whole([self.array(part) for part in tensors[len(self.names) :]])
        return layer, *layer.forward_in_place(self.array(x), state, lengths)


_one_at_a_time = threading.RLock()


class _Through(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, module: TorchLayer, lengths: Any, x: Any, *tensors: Any) -> Any:
        with _one_at_a_time:
            context.layer, y, state = module.run(lengths, x, *tensors)
            context.module = module
            context.lengths = lengths
            context.forward_pass = context.layer.forward_passes
        context.save_for_backward(x, *tensors)
        return tuple(torch.from_dlpack(array) for array in (y, *_parts(state)))

    @staticmethod
    def backward(context: Any, dy: Any, *d_state: Any) -> Any:
        if torch.is_grad_enabled():
            raise InputError("a layer from as_torch has no second derivative, so it cannot take create_graph=True")
        module, layer, tensors = context.module, context.layer, context.saved_tensors
        with _one_at_a_time:
            if layer.forward_passes != context.forward_pass:  # a layer remembers only its latest pass
                layer, _, _ = module.run(context.lengths, *tensors)
            layer.take_turn()
            dx = layer.backward(module.array(dy), _whole([module.array(part) for part in d_state]))
            d_weights = [layer.parameters.named[name].gradient.copy() for name in module.names.values()]
            d_initial = _parts(layer.state_grad()) if len(tensors) > 1 + len(d_weights) else ()
        return None, None, *(torch.from_dlpack(array) for array in (dx, *d_weights, *d_initial))
