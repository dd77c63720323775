"""Language models in PyTorch, a token at a time. Each function takes a token's vector, and keeps its own state."""

import itertools
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.nn import functional

from seqlab.arch import functions
from seqlab.arch.cells import MATRIX_CELLS
from seqlab.arch.compiler.matrix_equations import KEY_SIZE
from seqlab.speed.cases import recurrent_weights
from seqlab.speed.matrix_cases import weights_and_mixer
from seqlab.speed.peers.matrix_blocks import BlocksPeer
from seqlab.speed.peers.torch_forms import TORCH, TORCH_LAYERS
from seqlab.speed.run_cases import TokenCase

Step = Callable[[Any], Any]

# So that a matrix cell's equations run on tensors.
for _name in ("sigmoid", "tanh", "relu", "exp", "log", "sqrt", "sin", "cos"):
    getattr(functions, _name).register(torch.Tensor, getattr(torch, _name))
functions.softplus.register(torch.Tensor, functional.softplus)
functions.maximum.register(torch.Tensor, torch.clamp_min)
functions.sum_keys.register(torch.Tensor, lambda x: x.sum(-2, keepdim=True))


def _recurrent(case: TokenCase, w: Mapping[str, Any]) -> Step:
    layer = recurrent_weights(case.settings())[0]
    cell = getattr(torch.nn, f"{case.arch.upper()}Cell")(len(w["body.l0.W"]), len(w["body.l0.U"]))
    cell.load_state_dict({name.removesuffix("_l0"): torch.from_numpy(array) for name, array in layer.items()})
    state = None

    def step(x: Any) -> Any:
        nonlocal state
        state = cell(x, state)
        return state[0] if isinstance(state, tuple) else state

    return step


def _tcn(case: TokenCase, w: Mapping[str, Any]) -> Step:
    used = case.settings().used()

    def convolution(name: str, dilation: int) -> Step:
        W = torch._weight_norm(w[f"{name}.W"], w[f"{name}.length"], 1)
        reach = (used["kernel"] - 1) * dilation
        past = deque([torch.zeros(1, len(W) // used["kernel"])] * reach, maxlen=reach + 1)

        def step(x: Any) -> Any:
            past.append(x)
            return torch.addmm(w[f"{name}.b"], torch.cat(list(past)[::dilation], 1), W).relu()

        return step

    blocks = [[convolution(f"body.l{depth}.conv{n}", 2**depth) for n in (0, 1)] for depth in range(used["layers"])]

    def step(x: Any) -> Any:
        for depth, (first, second) in enumerate(blocks):
            name = f"body.l{depth}.shortcut"
            branch = second(first(x))
            x = (branch + (torch.addmm(w[f"{name}.b"], x, w[f"{name}.W"]) if f"{name}.W" in w else x)).relu()
        return x

    return step


def _norm(w: Mapping[str, Any], name: str, x: Any) -> Any:
    return TORCH_LAYERS.rms_norm(x, w[f"{name}.gain"][0])


def _transformer(case: TokenCase, w: Mapping[str, Any]) -> Step:
    window = case.shape[1]
    heads = 2
    names = ["body.l0", "body.l1"]
    positions = itertools.count()
    size = len(w["body.l0.out.W"]) // heads
    frequencies = 10_000 ** -(torch.arange(0, size, 2) / size)
    caches = torch.zeros(2, 2, 1, heads, window, size)

    def step(x: Any) -> Any:
        position = next(positions)
        cos = (position * frequencies).cos()
        sin = (position * frequencies).sin()
        for name, (keys, values) in zip(names, caches):
            qkv = (_norm(w, f"{name}.norm0", x) @ w[f"{name}.qkv.W"]).view(heads, 3, size)
            a, b = qkv[:, :2].chunk(2, -1)
            q, k = torch.cat([a * cos - b * sin, a * sin + b * cos], -1).unbind(1)
            keys[0, :, position % window] = k
            values[0, :, position % window] = qkv[:, 2]
            seen = keys[:, :, : position + 1], values[:, :, : position + 1]
            x = x + functional.scaled_dot_product_attention(q[None, :, None], *seen).view(1, -1) @ w[f"{name}.out.W"]
            gate, value = (_norm(w, f"{name}.norm1", x) @ w[f"{name}.widen.W"]).chunk(2, -1)
            x = x + (functional.silu(gate) * value) @ w[f"{name}.narrow.W"]
        return _norm(w, "body.norm", x)

    return step


def _matrix_blocks(case: TokenCase, w: Mapping[str, Any]) -> Step:
    """The two blocks take turns, so each one's state is the oldest in a queue."""
    mixer = weights_and_mixer(case.settings())[1]
    positions = itertools.count()
    equations, sizes = mixer.cell, mixer.sizes
    states = deque([{name: torch.zeros(sizes.shape(kind)) for name, kind in equations.states}] * 2)
    pasts = deque([torch.zeros(1, max(1, mixer.design.convolution), mixer.convolved.output_size)] * 2)

    def convolve(x: Any, taps: Any) -> Any:
        pasts.append(torch.cat([pasts.popleft()[:, 1:], x], 1))
        return (pasts[-1] * taps).sum(1, keepdim=True)

    def recur(z: Mapping[str, Any]) -> Any:
        inputs = {f"before.{name}": value for name, value in states.popleft().items()} | {KEY_SIZE: sizes.keys}
        for group, declared in (("gate", equations.gates), ("weight", equations.weights)):
            inputs |= {f"{group}.{name}": z[name].reshape(sizes.shape(kind)) for name, kind in declared}
        states.append(equations.step.run(inputs))
        return states[-1].pop("h")[None]

    peer = BlocksPeer(TORCH, TORCH_LAYERS._replace(convolve=convolve), mixer, recur)
    return lambda x: _norm(w, "body.norm", peer.features(w, x[None], next(positions), period=case.shape[1])[0])


def stream_of(case: TokenCase) -> Callable[[int], Any]:
    w = {name: torch.from_numpy(array) for name, array in case.weights().items()}
    makers = {"tcn": _tcn, "transformer": _transformer} | dict.fromkeys(MATRIX_CELLS, _matrix_blocks)
    body = makers.get(case.arch, _recurrent)(case, w)
    return lambda token: torch.addmm(w["head.b"], body(w["encoder.E"][token : token + 1]), w["head.W"])[0].softmax(0)
