"""A PyTorch module as a model's body. PyTorch is imported only once there is one.

The module's parameters live in the model's own buffer, so the encoder, the head and the optimiser are ours. Arrays
pass to and fro by DLPack, and so stay on the GPU if that is where they are.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from inspect import signature
from typing import Any

import numpy as np
import torch

from seqlab.arch.backends import Array, Backend
from seqlab.arch.bodies.body import Layout
from seqlab.arch.bodies.whole_sequence import WholeSequenceBody
from seqlab.arch.parameters import Parameter, matching
from seqlab.errors import InputError, blame

CPU = torch.device("cpu")
DLPACK_HOST = 1
SEED = ".seed"  # no tensor's name begins with a dot


@contextmanager
def seeded(seed: int, device: Any = CPU) -> Iterator[None]:
    """PyTorch's random numbers follow `seed` meanwhile, and afterwards go on as they were."""
    generator = torch.default_generator if device.type == "cpu" else torch.cuda.default_generators[device.index]
    state = generator.get_state()
    generator.manual_seed(seed)
    try:
        yield
    finally:
        generator.set_state(state)


@contextmanager
def own_errors(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate memory" in str(error):
            raise MemoryError(f"{name} ran out of memory; use a smaller length, batch or hidden size") from None
        raise InputError(f"{name} failed: {blame(error)}") from None


@contextmanager
def saved_bytes(sizes: dict[int, int]) -> Iterator[None]:
    """Note the size of each block of memory that autograd keeps for the backward pass, by its address."""

    def note(tensor: Any) -> Any:
        sizes[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        yield


def call(module: Any, x: Any, width: int, lengths: Any = None) -> Any:
    """The module's output for x (batch, time, features). It is told the lengths if it asks for them."""
    name = type(module).__name__
    with own_errors(name):
        if "lengths" in signature(module.forward).parameters:
            y = module(x, lengths=torch.full(x.shape[:1], x.shape[1]) if lengths is None else torch.as_tensor(lengths))
        else:
            y = module(x)
    expected = (*x.shape[:2], width)
    if not isinstance(y, torch.Tensor) or y.shape != expected:
        found = f"shape {tuple(y.shape)}" if isinstance(y, torch.Tensor) else f"a {type(y).__name__}"
        raise InputError(f"{name} returned {found}; expected one tensor (batch, time, hidden_size), here {expected}")
    return y


def real(tensor: Any) -> Any:
    """A complex number is two parameters."""
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def _is_matrix(tensor: Any) -> bool:
    """The authors of Mamba and its relatives mark their time constants with `_no_weight_decay`."""
    return sum(size > 1 for size in tensor.shape) > 1 and not getattr(tensor, "_no_weight_decay", False)


class TorchBody(WholeSequenceBody):
    """`make()` gives a module that maps (batch, time, input_size) to (batch, time, hidden_size).

    A module has no state to carry along a stream, so with `context` it reads one in windows of that many tokens,
    which overlap by half. One that `sees_padding` is given none: it reads the sequences of each length apart.
    """

    def __init__(
        self,
        backend: Backend,
        make: Callable[[], Any],
        input_size: int,
        hidden_size: int,
        *,
        context: int | None = None,
        sees_padding: bool = False,
        numbers_per_token: int = 0,
    ) -> None:
        super().__init__(backend, hidden_size)
        self.make = make
        self.input_size = input_size
        self.context = context
        self.sees_padding = sees_padding
        self.numbers_per_token = numbers_per_token
        self._saved = dict[int, int]()
        if backend.empty(1).__dlpack_device__()[0] != DLPACK_HOST and not torch.cuda.is_available():
            raise OSError("this PyTorch cannot use the GPU; install its CUDA build, or use the cpu back end")
        self.device = torch.from_dlpack(backend.empty(1)).device
        self._make(seed=0)
        self.named = {
            name: Parameter(1, real(tensor).numel(), is_bias=not _is_matrix(tensor))
            for name, tensor in self._learnt().items()
        }
        for name, tensor in self._learnt().items():
            if _is_matrix(tensor):
                self.named[name].matrix_shape = len(tensor), real(tensor[0]).numel()

    def _make(self, seed: int) -> None:
        self.seed = seed
        with seeded(seed):
            self.module = self.make().to(self.device)

    def _learnt(self) -> dict[str, Any]:
        return {name: tensor for name, tensor in self.module.named_parameters() if tensor.requires_grad}

    def _fixed(self) -> dict[str, Any]:
        learnt = {id(tensor) for tensor in self._learnt().values()}
        kept = self.module.state_dict(keep_vars=True)
        return {
            name: real(t.detach()) for name, t in kept.items() if isinstance(t, torch.Tensor) and id(t) not in learnt
        }

    def parameters(self) -> dict[str, Parameter]:
        return self.named

    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None) -> None:
        """The module initialises itself."""
        self._make(int(rng.integers(2**63)))
        for name, tensor in self._learnt().items():
            self.named[name].value[...] = real(tensor.detach()).cpu().numpy().reshape(1, -1)

    def statistics(self) -> dict[str, Array]:
        """With the seed of its construction, which brings back whatever the constructor drew and did not register."""
        fixed = {name: tensor.cpu().numpy().reshape(1, -1).copy() for name, tensor in self._fixed().items()}
        return fixed | {SEED: np.array([[self.seed]])}

    def set_statistics(self, statistics: Mapping[str, Array]) -> None:
        statistics = dict(statistics)
        if (seed := int(statistics.pop(SEED).item())) != self.seed:
            self._make(seed)
        fixed = self._fixed()
        for name, array in matching(statistics, {name: (1, tensor.numel()) for name, tensor in fixed.items()}).items():
            fixed[name].copy_(torch.tensor(array).view(fixed[name].shape))

    def repeats_after(self, layout: Layout) -> None:
        return None  # PyTorch's work cannot be recorded

    def state_size(self, steps: int) -> None:
        return None  # a module does not say what it carries

    def state_shape(self, batch: int) -> tuple[int, ...]:
        return (self.context or 1) - 1, batch, self.input_size  # a stream's latest inputs

    def numbers_held(self, steps: int, batch: int, answers: int) -> int:
        tokens = batch * (2 * (steps + self.context) if self.context else steps)
        return tokens * 2 * (self.numbers_per_token + self.input_size + self.output_size)

    def bytes_outside(self) -> int:
        """What autograd kept, and the module's own copy of its parameters and of their gradients."""
        weight_bytes = {tensor.untyped_storage().data_ptr(): 2 * tensor.nbytes for tensor in self._learnt().values()}
        return sum((self._saved | weight_bytes).values())

    def every_step(self, x: Array, layout: Layout, state: Array, rng: np.random.Generator | None) -> Array:
        self.learnt = self._learnt()
        with torch.no_grad():
            for name, tensor in self.learnt.items():
                real(tensor).copy_(torch.from_dlpack(self.named[name].value).view(real(tensor).shape))
        if self.module.training != (rng is not None):
            self.module.train(rng is not None)
        self.x = torch.from_dlpack(x).view(layout.steps, layout.batch, -1).to(torch.get_default_dtype(), copy=True)
        self.x.requires_grad_(layout.learning)

        weighing = saved_bytes(self._saved) if layout.learning and not self._saved else nullcontext()
        seed = 0 if rng is None else int(rng.integers(2**63))
        with torch.set_grad_enabled(layout.learning), seeded(seed, self.device), weighing:
            self.y = self._in_windows(layout, state) if self.context else self._whole(layout)
        y = self.buffers.get("y", len(x), self.output_size)
        torch.from_dlpack(y).view(self.y.shape).copy_(self.y.detach())
        return y

    def _whole(self, layout: Layout) -> Any:
        x = self.x.transpose(0, 1).contiguous()
        if layout.lengths is None or not self.sees_padding:
            return call(self.module, x, self.output_size, layout.lengths).transpose(0, 1)
        y = x.new_zeros(layout.batch, layout.steps, self.output_size)
        for length in np.unique(layout.lengths[layout.lengths > 0]).tolist():
            alike = np.flatnonzero(layout.lengths == length).tolist()
            y[alike, :length] = call(self.module, x[alike, :length], self.output_size)
        return y.transpose(0, 1)

    def _in_windows(self, layout: Layout, state: Array) -> Any:
        """Windows start at fixed places in the stream, so an answer does not depend on how the stream was cut."""
        assert self.context
        context = self.context
        stride = math.ceil(self.context / 2)
        remembered = len(state)
        places = layout.read + np.arange(layout.steps)
        windows = np.maximum(0, (places - context) // stride + 1)  # the earliest that each token is in
        starts = stride * np.arange(windows[0], windows[-1] + 1)

        history = self.x
        if remembered:
            history = torch.cat([torch.from_dlpack(state).to(self.x), self.x])
            torch.from_dlpack(state).copy_(history.detach()[-remembered:])
        # The last window may run past the end. Nothing earlier depends on what fills it.
        rows = np.minimum(starts[:, None] + np.arange(context) - layout.read + remembered, len(history) - 1)
        x = history[torch.from_numpy(rows)].transpose(1, 2).reshape(-1, context, self.input_size)
        y = call(self.module, x, self.output_size).reshape(len(starts), layout.batch, context, -1)
        return y[torch.from_numpy(windows - windows[0]), :, torch.from_numpy(places - stride * windows)]

    def every_step_back(self, dy: Array, dx: Array | None) -> None:
        wanted = [*self.learnt.values(), *([] if dx is None else [self.x])]
        outputs = [self.named[name].gradient for name in self.learnt] + ([] if dx is None else [dx])
        if wanted:
            pull = torch.from_dlpack(dy).view(self.y.shape).to(self.y)
            with own_errors(type(self.module).__name__):
                gradients = torch.autograd.grad(self.y, wanted, pull, materialize_grads=True)
            for out, gradient in zip(outputs, gradients):
                torch.from_dlpack(out).view(real(gradient).shape).copy_(real(gradient))
