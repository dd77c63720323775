"""The cases in JAX: a `lax.scan` under one `jit`, rolled and unrolled."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.nn import sigmoid

from seqlab.speed.cases import LayerCase, StepCase, Variants, Work
from seqlab.tasks import load_task

UNROLLS = (1, 4)


def _rnn(from_input: Any, from_state: Any, h: Any) -> Any:
    return (jnp.tanh(from_input + from_state),)


def _gru(from_input: Any, from_state: Any, h: Any) -> Any:
    (xr, xu, xn), (hr, hu, hn) = jnp.split(from_input, 3, axis=1), jnp.split(from_state, 3, axis=1)
    u = sigmoid(xu + hu)
    return (u * h + (1 - u) * jnp.tanh(xn + sigmoid(xr + hr) * hn),)


def _lstm(from_input: Any, from_state: Any, h: Any, c: Any) -> Any:
    i, f, g, o = jnp.split(from_input + from_state, 4, axis=1)
    c = sigmoid(f) * c + sigmoid(i) * jnp.tanh(g)
    return sigmoid(o) * jnp.tanh(c), c


CELLS: dict[str, tuple[Any, int]] = {"rnn": (_rnn, 1), "gru": (_gru, 1), "lstm": (_lstm, 2)}  # and how many states


def _scan(arch: str, unroll: int, weights: Any, x: Any) -> tuple[Any, Any]:
    """The final state, and every step's output."""
    cell, states = CELLS[arch]
    U, bias = weights["weight_hh_l0"].T, weights["bias_ih_l0"]
    apart = arch == "gru"  # the others add both biases outside the loop

    def advance(state: Any, from_input: Any) -> Any:
        state = cell(from_input, state[0] @ U + weights["bias_hh_l0"] if apart else state[0] @ U, *state)
        return state, state[0]

    from_inputs = x @ weights["weight_ih_l0"].T + (bias if apart else bias + weights["bias_hh_l0"])
    return jax.lax.scan(advance, (jnp.zeros((x.shape[1], len(U))),) * states, from_inputs, unroll=unroll)


def layer(case: LayerCase) -> Variants:
    arrays = jax.device_put(case.arrays())

    @partial(jax.jit, static_argnums=0)
    def both_ways(unroll: int, weights: Any, x: Any, dy: Any) -> Any:
        y, pull_back = jax.vjp(lambda weights, x: _scan(case.arch, unroll, weights, x)[1], weights, x)
        d_weights, dx = pull_back(dy)
        return {"y": y, "dx": dx, **d_weights}

    return {f"unroll={n}": partial(lambda n: jax.block_until_ready(both_ways(n, *arrays)), n) for n in UNROLLS}


def step(case: StepCase) -> Variants:
    settings, initial = case.settings(), case.initial_weights()

    def loss_of(parameters: Any, unroll: int, x: Any, targets: Any) -> Any:
        weights, W, b = parameters
        return jnp.mean(((_scan(case.arch, unroll, weights, x)[0][0] @ W + b)[:, 0] - targets) ** 2)

    @partial(jax.jit, static_argnums=0, donate_argnums=1)
    def learn(unroll: int, state: Any, x: Any, targets: Any) -> Any:
        parameters, m, v, t = state
        loss, g = jax.value_and_grad(loss_of)(parameters, unroll, x, targets)
        clipping = jnp.minimum(1, settings.clip / jnp.sqrt(sum(jnp.sum(part**2) for part in jax.tree.leaves(g))))
        m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * clipping * g, m, g)
        v = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * (clipping * g) ** 2, v, g)
        rate, v_scale = settings.learning_rate / (1 - 0.9**t), 1 / (1 - 0.999**t)
        parameters = jax.tree.map(lambda w, m, v: w - rate * m / (jnp.sqrt(v * v_scale) + 1e-8), parameters, m, v)
        return (parameters, m, v, t + 1), loss

    def make_work(unroll: int) -> Work:
        m, v = (jax.tree.map(jnp.zeros_like, initial) for _ in range(2))
        state = jax.tree.map(jnp.array, initial), m, v, jnp.float32(1)
        batches = load_task(settings).train_batches(settings.batch, settings.seed)

        def work() -> dict[str, Any]:
            nonlocal state
            batch = next(batches)
            state, loss = learn(unroll, state, batch.inputs, batch.targets)
            return {"loss": float(loss)}

        return work

    return {f"unroll={unroll}": make_work(unroll) for unroll in UNROLLS}
