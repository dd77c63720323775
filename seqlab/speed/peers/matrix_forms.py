"""The matrix cells as PyTorch and JAX users write them: step by step, and as products over chunks of steps.

They share no code with ours, so the tests compare against them too. Arrays are (batch, heads, time, size).
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple


def chunk_sizes(arch: str, steps: int, compiled: bool) -> list[int]:
    """The chunk sizes worth racing. One step pays only where the loop is compiled, or the form has no products."""
    if arch in ("mamba", "lru"):
        return [1, math.gcd(steps, 32)]
    return [*([1] if compiled else []), *(chunk for chunk in (16, 32, 64, 128) if steps % chunk == 0)]


class Library(NamedTuple):
    """What the two spell differently."""

    xp: Any
    scan: Callable[..., Any]  # (step, state, inputs) → outputs, along the first axis
    solve: Callable[[Any, Any], Any]  # a lower triangular system with ones on its diagonal
    softplus: Callable[[Any], Any]
    sigmoid: Callable[[Any], Any]
    silu: Callable[[Any], Any]
    elu: Callable[[Any], Any]
    associative_scan: Callable[..., Any] | None = None


def _over_time(library: Library, step: Callable[..., Any], state: Any, inputs: list[Any]) -> Any:
    xp = library.xp
    return xp.moveaxis(library.scan(step, state, [xp.moveaxis(x, 2, 0) for x in inputs]), 0, 2)


def _stepwise(library: Library, q: Any, k: Any, v: Any, log_a: Any, beta: Any) -> Any:
    xp = library.xp

    def step(S: Any, now: Any) -> tuple[Any, Any]:
        q, k, v, *more = now
        if log_a is not None:
            S = S * xp.exp(more[0])[..., None]
        if beta is not None:
            v = more[-1] * (v - (k[..., None] * S).sum(-2))
        S = S + k[..., None] * v[..., None, :]
        return S, (q[..., None] * S).sum(-2)

    S = xp.zeros((*q.shape[:2], q.shape[3], v.shape[3]), dtype=q.dtype)
    return _over_time(library, step, S, [x for x in (q, k, v, log_a, beta) if x is not None])


def _chunked(library: Library, chunk: int, q: Any, k: Any, v: Any, log_a: Any, beta: Any) -> Any:
    """Attention within each chunk, and a state from one to the next (Yang et al., 2024 and 2025)."""
    xp = library.xp
    shape = v.shape
    q, k, v, log_a, beta = (
        x if x is None else x.reshape(*shape[:2], -1, chunk, x.shape[3]) for x in (q, k, v, log_a, beta)
    )
    weights = lower = xp.tril(xp.ones((chunk, chunk), dtype=q.dtype))
    reading = q
    writing = k
    within = k
    kept = xp.ones_like(q[..., :1, :1])
    if log_a is not None:
        log_a = xp.cumsum(log_a, 3)
        reading, writing = q * xp.exp(log_a), k * xp.exp(log_a[..., -1:, :] - log_a)
        kept = xp.exp(log_a[..., -1:, :]).mT
        if log_a.shape[-1] == 1:
            weights = xp.exp((log_a - log_a.mT) * lower) * lower
        else:
            q = reading
            within = k * xp.exp(-log_a)
    scores = (q @ within.mT) * weights
    S = xp.zeros((*shape[:2], k.shape[-1], shape[3]), dtype=q.dtype)
    if beta is None:
        states = _over_time(library, lambda S, now: (now[0] * S + now[1], S), S, [kept, writing.mT @ v])
        return (reading @ states + scores @ v).reshape(shape)

    system = xp.tril(beta * (k @ k.mT) * weights, -1) + xp.eye(chunk, dtype=q.dtype)
    solved = library.solve(system, xp.concatenate([beta * v, beta * (k if log_a is None else k * xp.exp(log_a))], -1))

    def step(S: Any, now: Any) -> tuple[Any, Any]:
        reading, scores, v, erased, writing, kept = now
        corrected = v - erased @ S
        return kept * S + writing.mT @ corrected, reading @ S + scores @ corrected

    parts = [reading, scores, solved[..., : shape[3]], solved[..., shape[3] :], writing, kept]
    return _over_time(library, step, S, parts).reshape(shape)


def _diagonal(library: Library, chunk: int, a: Any, b: Any) -> Any:
    """Every s(t) = a(t) s(t − 1) + b(t): by a parallel scan, or by a loop within all chunks and one across them."""
    xp = library.xp
    shape = b.shape
    if library.associative_scan:
        a = xp.broadcast_to(a, shape)
        return library.associative_scan(lambda x, y: (x[0] * y[0], x[1] * y[0] + y[1]), (a, b), axis=2)[1]

    def step(s: Any, now: Any) -> tuple[Any, Any]:
        return (after := now[0] * s + now[1]), after

    a, b = (xp.broadcast_to(x, shape).reshape(shape[0] * shape[1], -1, chunk, *shape[3:]) for x in (a, b))
    within = _over_time(library, step, xp.zeros_like(b[:, :, 0]), [a, b])
    decays = xp.cumprod(a, 2)
    ends = [x[None, :, :, -1] for x in (decays, within)]
    starts = _over_time(library, lambda s, now: (now[0] * s + now[1], s), xp.zeros_like(ends[0][:, :, 0]), ends)
    return (within + decays * starts[0, :, :, None]).reshape(shape)


def _mamba(library: Library, chunk: int, z: Mapping[str, Any]) -> Any:
    xp = library.xp
    dt = library.softplus(z["dt"])
    A = -library.xp.exp(z["log_A"])

    def step(S: Any, now: Any) -> tuple[Any, Any]:
        dt, x, B, C = now
        S = xp.exp(dt[..., None, :] * A[:, :, 0]) * S + B[..., None] * (dt * x)[..., None, :]
        return S, (C[..., None] * S).sum(-2)

    if chunk == 1:
        S = xp.zeros((*dt.shape[:2], *A.shape[3:]), dtype=dt.dtype)
        return _over_time(library, step, S, [dt, z["x"], z["B"], z["C"]]) + z["D"] * z["x"]
    states = _diagonal(library, chunk, xp.exp(dt[..., None, :] * A), z["B"][..., None] * (dt * z["x"])[..., None, :])
    return (z["C"][..., None] * states).sum(-2) + z["D"] * z["x"]


def _lru(library: Library, chunk: int, z: Mapping[str, Any]) -> Any:
    xp = library.xp
    turn = xp.exp(-xp.exp(z["nu"]) + 1j * xp.exp(z["log_theta"]))
    inputs = xp.sqrt(1 - xp.abs(turn) ** 2 + 1e-7) * (z["real"] + 1j * z["imaginary"])

    def step(s: Any, now: Any) -> tuple[Any, Any]:
        return (after := turn[:, :, 0] * s + now[0]), after

    if chunk == 1:
        states = _over_time(library, step, xp.zeros_like(inputs[:, :, 0]), [inputs])
    else:
        states = _diagonal(library, chunk, turn, inputs)
    return (states * (z["c_real"] + 1j * z["c_imaginary"])).real


def recurrence(library: Library, arch: str, chunk: int, z: Mapping[str, Any], largest_beta: float = 1) -> Any:
    """The output from the gates and weights in `z`, where a weight has one step. A `chunk` of 1 is step by step."""
    xp, softplus = library.xp, library.softplus
    if arch in ("mamba", "lru"):
        return (_mamba if arch == "mamba" else _lru)(library, chunk, z)

    def attend(q: Any, k: Any, v: Any, log_a: Any = None, beta: Any = None) -> Any:
        return (
            _stepwise(library, q, k, v, log_a, beta) if chunk == 1 else _chunked(library, chunk, q, k, v, log_a, beta)
        )

    if arch == "mamba2":
        dt = softplus(z["dt"])
        return attend(z["C"], z["B"], dt * z["x"], -xp.exp(z["log_A"]) * dt) + z["D"] * z["x"]
    q, k, v, scale = z["q"], z["k"], z["v"], 1 / math.sqrt(z["k"].shape[-1])
    if arch == "gla":
        return attend(q * scale, k, v, -softplus(-z["a"]) / 16)
    if arch in ("deltanet", "gated-deltanet"):
        q, k = (x / xp.sqrt((x * x).sum(-1)[..., None] + 1e-6) for x in (q, k))
        log_a = -xp.exp(z["log_A"]) * softplus(z["dt"]) if arch == "gated-deltanet" else None
        return attend(q * scale, k, v, log_a, largest_beta * library.sigmoid(z["beta"]))

    v = xp.concatenate([v, xp.ones_like(v[..., :1])], -1)  # whose read is the normaliser
    if arch == "linear-attention":
        found = attend(library.elu(q) + 1, library.elu(k) + 1, v)
        return found[..., :-1] / (found[..., -1:] + 1e-6)
    if arch == "mlstm":  # spared its stabiliser
        found = attend(q, k * (scale * xp.exp(z["i"])), v, -softplus(-z["f"]))
        return found[..., :-1] / xp.clip(xp.abs(found[..., -1:]), 1, None)
    raise NotImplementedError(f"there is no peer for {arch}")
