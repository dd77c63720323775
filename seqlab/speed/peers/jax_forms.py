"""JAX's spelling of what the matrix cells and their blocks need."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

import jax
import jax.numpy as jnp

from seqlab.speed.peers.matrix_blocks import Layers
from seqlab.speed.peers.matrix_forms import Library


def _scan(step: Callable[..., Any], state: Any, inputs: list[Any]) -> Any:
    return jax.lax.scan(jax.checkpoint(step), state, inputs)[1]


def _solve(system: Any, right: Any) -> Any:
    """(I + N)⁻¹ = (I − N)(I + N²)(I + N⁴)…, since JAX's batched triangular solve can deadlock on two cores."""
    size = system.shape[-1]
    power = jnp.eye(size) - system
    inverse = jnp.eye(size) + power
    for _ in range((size - 1).bit_length() - 1):
        power = power @ power
        inverse = inverse + inverse @ power
    return inverse @ right


def _rms_norm(x: Any, gain: Any) -> Any:
    return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5) * gain


def _convolve(x: Any, taps: Any) -> Any:
    padded = jnp.pad(x, ((0, 0), (len(taps) - 1, 0), (0, 0)))
    return sum(tap * padded[:, n : n + x.shape[1]] for n, tap in enumerate(taps))


JAX = Library(jnp, _scan, _solve, jax.nn.softplus, jax.nn.sigmoid, jax.nn.silu, jax.nn.elu, jax.lax.associative_scan)
JAX_LAYERS = Layers(
    linear=jnp.matmul,
    rms_norm=_rms_norm,
    convolve=_convolve,
    split=lambda x, sizes: jnp.split(x, list(accumulate(sizes[:-1])), -1),
)
