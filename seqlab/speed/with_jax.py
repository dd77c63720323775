"""The cases in JAX: a `lax.scan` under one `jit`, rolled and unrolled."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, repeat
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import sigmoid

from seqlab.speed import cases
from seqlab.speed.cases import Variants, Work
from seqlab.speed.matrix_cases import BlocksCase, ScanCase, weights_and_mixer
from seqlab.speed.peers.jax_forms import JAX, JAX_LAYERS
from seqlab.speed.peers.matrix_blocks import BlocksPeer
from seqlab.speed.peers.matrix_forms import chunk_sizes, recurrence
from seqlab.speed.run_cases import RunsCase

UNROLLS = (1, 4)


def _rnn(from_input: Any, from_state: Any, h: Any) -> Any:
    return (jnp.tanh(from_input + from_state),)


def _gru(from_input: Any, from_state: Any, h: Any) -> Any:
    xr, xu, xn = jnp.split(from_input, 3, axis=1)
    hr, hu, hn = jnp.split(from_state, 3, axis=1)
    u = sigmoid(xu + hu)
    return (u * h + (1 - u) * jnp.tanh(xn + sigmoid(xr + hr) * hn),)


def _lstm(from_input: Any, from_state: Any, h: Any, c: Any) -> Any:
    i, f, g, o = jnp.split(from_input + from_state, 4, axis=1)
    c = sigmoid(f) * c + sigmoid(i) * jnp.tanh(g)
    return sigmoid(o) * jnp.tanh(c), c


CELLS: dict[str, tuple[Any, int]] = {"rnn": (_rnn, 1), "gru": (_gru, 1), "lstm": (_lstm, 2)}  # and how many states


def _scan(arch: str, unroll: int, weights: Any, x: Any, start: Any = None) -> tuple[Any, Any]:
    """The final state, and every step's output."""
    cell, states = CELLS[arch]
    U = weights["weight_hh_l0"].T
    bias = weights["bias_ih_l0"]
    apart = arch == "gru"  # the others add both biases outside the loop

    def advance(state: Any, from_input: Any) -> Any:
        state = cell(from_input, state[0] @ U + weights["bias_hh_l0"] if apart else state[0] @ U, *state)
        return state, state[0]

    from_inputs = x @ weights["weight_ih_l0"].T + (bias if apart else bias + weights["bias_hh_l0"])
    return jax.lax.scan(advance, start or (jnp.zeros((x.shape[1], len(U))),) * states, from_inputs, unroll=unroll)


def layer(case: cases.LayerCase) -> Variants:
    arrays = jax.device_put(case.arrays())

    @partial(jax.jit, static_argnums=0)
    def both_ways(unroll: int, weights: Any, x: Any, dy: Any) -> Any:
        y, pull_back = jax.vjp(lambda weights, x: _scan(case.arch, unroll, weights, x)[1], weights, x)
        d_weights, dx = pull_back(dy)
        return {"y": y, "dx": dx, **d_weights}

    return {f"unroll={n}": partial(lambda n: jax.block_until_ready(both_ways(n, *arrays)), n) for n in UNROLLS}


def forward(case: cases.ForwardCase) -> Variants:
    weights, x, _ = jax.device_put(case.arrays())
    run = jax.jit(lambda unroll, weights, x: {"y": _scan(case.arch, unroll, weights, x)[1]}, static_argnums=0)
    return {f"unroll={n}": partial(lambda n: jax.block_until_ready(run(n, weights, x)), n) for n in UNROLLS}


def inference(case: cases.InferenceCase) -> Variants:
    weights, x, _ = case.arrays()
    steps = jax.device_put(list(x[:, None]))
    start = (jnp.zeros((x.shape[1], case.shape[3])),) * CELLS[case.arch][1]
    advance = jax.jit(lambda state, step: _scan(case.arch, 1, weights, step, state)[0])  # the weights are constants

    def work() -> dict[str, Any]:
        state = start
        for step in steps:
            state = jax.block_until_ready(advance(state, step))  # a caller needs each output before the next input
        return {"y": state[0]}

    return {"default": work}


def _learn(loss_of: Callable[..., Any], rate: float, state: Any, batch: tuple[Any, ...]) -> Any:
    """The loss, its gradient, clipping at 1 and Adam."""
    parameters, m, v, t = state
    loss, g = jax.value_and_grad(loss_of)(parameters, *batch)
    clipping = jnp.minimum(1, 1 / jnp.sqrt(sum(jnp.sum(part**2) for part in jax.tree.leaves(g))))
    m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * clipping * g, m, g)
    v = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * (clipping * g) ** 2, v, g)
    size, v_scale = rate / (1 - 0.9**t), 1 / (1 - 0.999**t)
    parameters = jax.tree.map(lambda w, m, v: w - size * m / (jnp.sqrt(v * v_scale) + 1e-8), parameters, m, v)
    return (parameters, m, v, t + 1), loss


def _first_state(initial: Any) -> Any:
    m, v = (jax.tree.map(jnp.zeros_like, initial) for _ in range(2))
    return jax.tree.map(jnp.array, initial), m, v, jnp.float32(1)


def _training(loss_of: Callable[..., Any], initial: Any, rate: float, batches: Iterator[tuple[Any, ...]]) -> Work:
    """A step under one `jit`."""
    learn = jax.jit(partial(_learn, loss_of, rate), donate_argnums=0)
    state = _first_state(initial)

    def work() -> dict[str, Any]:
        nonlocal state
        state, loss = learn(state, next(batches))
        return {"loss": float(loss)}

    work.compiled = lambda: learn.lower(state, next(batches)).compile()  # type: ignore[attr-defined]
    return work


def _recurrent_loss(arch: str, unroll: int, parameters: Any, x: Any, targets: Any) -> Any:
    weights, W, b = parameters
    second = weights["bias_hh_l0"]  # where it only adds to the first bias, seqlab learns their sum
    learnt = jnp.arange(len(second)) >= (2 * len(W) if arch == "gru" else len(second))
    weights = weights | {"bias_hh_l0": jnp.where(learnt, second, jax.lax.stop_gradient(second))}
    return jnp.mean(((_scan(arch, unroll, weights, x)[0][0] @ W + b)[:, 0] - targets) ** 2)


def _blocks_loss(peer: BlocksPeer, w: Any, x: Any, targets: Any) -> Any:
    last = peer.features(w, peer.dense(w, "body.in", x.swapaxes(0, 1)))[:, -1]
    return jnp.mean((peer.dense(w, "head", peer.norm(w, "body.norm", last))[:, 0] - targets) ** 2)


def runs(case: RunsCase) -> Variants:
    """Each run's whole loop is one `scan`. The seeds are mapped by `vmap`, or taken in turn if that is faster."""
    all_settings = [case.settings(seed) for seed in range(case.SEEDS)]
    training = all_settings[0].training
    task = all_settings[0].load_task()
    initial: list[Any]
    if case.arch in CELLS:
        initial = list(map(cases.recurrent_weights, all_settings))
        losses = {f"unroll={n}": partial(_recurrent_loss, case.arch, n) for n in UNROLLS}
    else:
        initial, (mixer, *_) = map(list, zip(*map(weights_and_mixer, all_settings)))
        chunks = [1, *[chunk for chunk in range(8, 33) if task.length % chunk == 0][-2:]]
        peers = {n: BlocksPeer(JAX, JAX_LAYERS, mixer, partial(recurrence, JAX, case.arch, n)) for n in chunks}
        losses = {f"chunk={n}": partial(_blocks_loss, peer) for n, peer in peers.items()}

    def stacked(trees: Any) -> Any:
        return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)

    streams = (islice(task.train_batches(training.batch, settings.seed), training.steps) for settings in all_settings)
    given = jax.device_put(
        (stacked(initial), stacked([stacked([batch[:2] for batch in stream]) for stream in streams]))
    )

    def make_work(loss_of: Callable[..., Any], mapped: bool) -> Work:
        def train(one: Any) -> Any:
            return jax.lax.scan(partial(_learn, loss_of, training.learning_rate), _first_state(one[0]), one[1])[1]

        train_all = jax.jit(jax.vmap(train) if mapped else partial(jax.lax.map, train))
        return lambda: {"losses": np.asarray(train_all(given))[:, : case.COMPARED]}

    return {f"{name}, {mapped=}": make_work(loss, mapped) for name, loss in losses.items() for mapped in (True, False)}


def step(case: cases.StepCase) -> Variants:
    settings = case.settings()
    initial = cases.recurrent_weights(case.settings())

    def batches() -> Iterator[tuple[Any, ...]]:
        return (batch[:2] for batch in settings.load_task().train_batches(settings.training.batch, settings.seed))

    return {
        f"unroll={n}": _training(
            partial(_recurrent_loss, case.arch, n), initial, settings.training.learning_rate, batches()
        )
        for n in UNROLLS
    }


def scan(case: ScanCase) -> Variants:
    arrays = jax.device_put(case.for_peers())

    @partial(jax.jit, static_argnums=0)
    def both_ways(chunk: int, z: Any, dy: Any) -> Any:
        y, pull_back = jax.vjp(partial(recurrence, JAX, case.arch, chunk), z)
        return {"y": y, **pull_back(dy)[0]}

    chunks = chunk_sizes(case.arch, case.shape[0], compiled=True)
    return {f"chunk={n}": partial(lambda n: jax.block_until_ready(both_ways(n, *arrays)), n) for n in chunks}


def blocks(case: BlocksCase) -> Variants:
    settings = case.settings()
    weights, mixer = weights_and_mixer(case.settings())

    def make_work(chunk: int) -> Work:
        def loss_of(w: Any, inputs: Any, targets: Any) -> Any:
            logits = BlocksPeer(JAX, JAX_LAYERS, mixer, partial(recurrence, JAX, case.arch, chunk)).logits(
                w, inputs.T, case.ANSWERS
            )
            return -jnp.take_along_axis(jax.nn.log_softmax(logits), targets[:, None], 1).mean()

        batches = settings.load_task().train_batches(settings.training.batch, settings.seed)
        return _training(loss_of, weights, settings.training.learning_rate, (batch[:2] for batch in batches))

    return {f"chunk={chunk}": make_work(chunk) for chunk in chunk_sizes(case.arch, case.shape[0], compiled=True)[:3]}


def ffnn(case: cases.FfnnCase) -> Variants:
    inputs, targets, *_ = case.batch()
    sparse = case.arch == "sparse"
    x = [part.reshape(len(targets), -1) for part in (inputs.indices, inputs.data)] if sparse else inputs[0]

    def loss_of(parameters: Any, x: Any, targets: Any) -> Any:
        W1, b1, W2, b2, W3, b3 = parameters
        first = jnp.einsum("bwh,bw->bh", W1[x[0]], x[1]) if sparse else x @ W1
        log_p = jax.nn.log_softmax(jnp.tanh(jnp.tanh(first + b1) @ W2 + b2) @ W3 + b3)
        return -jnp.take_along_axis(log_p, targets[:, None], 1).mean()

    return {"default": _training(loss_of, case.weights(), case.RATE, repeat(jax.device_put((x, targets))))}


def sgemm(case: cases.ProductCase) -> Variants:
    a = jax.device_put(case.matrix())
    return {"default": lambda: {"y": (a @ a).block_until_ready()}}


def peak_bytes(case: cases.Case, make: Callable[[Any], Any], variant: str) -> int:
    """What XLA plans for the step."""
    plan = make(case)[variant].compiled().memory_analysis()
    return plan.argument_size_in_bytes + plan.temp_size_in_bytes + plan.output_size_in_bytes - plan.alias_size_in_bytes
