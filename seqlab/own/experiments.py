"""Find out by experiment what a PyTorch module's outputs depend on. Nothing is taken on trust."""

from typing import Any, NamedTuple

import torch

from seqlab.arch.bodies.pytorch import call, real, saved_bytes, seeded
from seqlab.errors import InputError

SEQUENCES, CUTS = 3, 6
SAME_SHAPE, OTHER_SHAPE = 1e-5, 1e-3  # rounding that is put up with, as a share of the outputs' spread
SHAKE = 0.05


class Findings(NamedTuple):
    mixes_sequences: bool  # one sequence's output depends on the others in its batch
    looks_ahead: str  # if a later input changes an earlier output: which, and when
    sees_padding: bool
    numbers_per_token: int  # that autograd keeps


def _differ(a: Any, b: Any, tolerance: float) -> bool:
    return bool((a - b).abs().max() > tolerance * b.abs().max())


class Subject:
    def __init__(self, module: Any, input_size: int, width: int, steps: int) -> None:
        self.module, self.width, self.steps = module, width, steps
        self.x, self.other = torch.randn(2, SEQUENCES, steps, input_size)
        # A path that starts with zero weights, as residual branches often do, would otherwise stay hidden.
        for tensor in module.parameters():
            if tensor.requires_grad:
                real(tensor.data).add_(SHAKE * torch.randn(real(tensor).shape))

    def output(self, x: Any, training: bool = False, lengths: Any = None) -> Any:
        self.module.train(training)
        statistics = {name: buffer.clone() for name, buffer in self.module.named_buffers()}
        with seeded(0), torch.no_grad():  # so that dropout falls the same way each time
            y = call(self.module, x.clone(), self.width, lengths)
            for name, buffer in self.module.named_buffers():
                if name in statistics and buffer.shape == statistics[name].shape:
                    buffer.copy_(statistics[name])
        return y

    def mixes_sequences(self) -> bool:
        y = self.output(self.x)
        for kept in (0, SEQUENCES - 1):
            x = self.other.clone()
            x[kept] = self.x[kept]
            if _differ(self.output(x)[kept], y[kept], SAME_SHAPE):
                return True
        return False

    def looks_ahead(self) -> str:
        cuts = {1, self.steps - 1, *torch.randint(1, max(2, self.steps), (CUTS,)).tolist()}
        for training, when in ((False, ""), (True, " in training, as a batch norm over time does")):
            y = self.output(self.x, training)
            for cut in sorted(cuts & set(range(1, self.steps))):
                x = torch.cat([self.x[:, :cut], 3 * self.other[:, cut:]], dim=1)
                if _differ(self.output(x, training)[:, :cut], y[:, :cut], SAME_SHAPE):
                    return f"changing its inputs from step {cut + 1} on changes its earlier outputs{when}"
        return ""

    def sees_padding(self) -> bool:
        lengths = torch.tensor([self.steps, (self.steps + 1) // 2, 1])
        real_steps = torch.arange(self.steps) < lengths[:, None]
        refilled = torch.where(real_steps[..., None], self.x, 3 * self.other)
        for training in (False, True):
            first, second = (self.output(x, training, lengths)[real_steps] for x in (self.x, refilled))
            if _differ(first, second, SAME_SHAPE):
                return True
        padded = self.output(self.x, lengths=lengths)
        for n, length in enumerate(lengths.tolist()):
            try:
                alone = self.output(self.x[n : n + 1, :length])[0]
            except InputError:  # it cannot read so short a sequence, so there is nothing to disagree with
                continue
            if _differ(padded[n, :length], alone, OTHER_SHAPE):
                return True
        return False

    def numbers_per_token(self) -> int:
        sizes: dict[int, int] = {}
        with saved_bytes(sizes), torch.enable_grad():
            call(self.module.train(), self.x.clone().requires_grad_(), self.width)
        for tensor in self.module.parameters():
            sizes.pop(tensor.untyped_storage().data_ptr(), None)
        return sum(sizes.values()) // (4 * SEQUENCES * self.steps)


def examine(module: Any, input_size: int, width: int, steps: int) -> Findings:
    """The module is used up."""
    with seeded(0):
        subject = Subject(module, input_size, width, steps)
        return Findings(
            mixes_sequences=subject.mixes_sequences(),
            looks_ahead=subject.looks_ahead(),
            sees_padding=subject.sees_padding(),
            numbers_per_token=subject.numbers_per_token(),
        )
