"""Check a backward pass against finite differences, and say which term is wrong."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from seqlab.arch.backends import Array
from seqlab.arch.plain import lstm, rnn

NUDGE = 1e-6
BATCH, FEATURES, HIDDEN = 2, 3, 5
LSTM_GATES = ("input gate", "forget gate", "candidate", "output gate")


def finite_differences(loss: Callable[[], float], array: Array) -> Array:
    """The slope of `loss` for each number of `array`, which is nudged in place."""
    slopes = np.zeros_like(array)
    for place in np.ndindex(array.shape):
        kept = array[place]
        array[place] = kept + NUDGE
        above = loss()
        array[place] = kept - NUDGE
        slopes[place] = (above - loss()) / (2 * NUDGE)
        array[place] = kept
    return slopes


def agree(yours: Any, right: Any, tolerance: float = 1e-5) -> bool:
    return np.shape(yours) == np.shape(right) and bool(np.allclose(yours, right, rtol=tolerance, atol=tolerance / 10))


def require(holds: Any, hint: str) -> None:
    if not holds:
        raise AssertionError(hint)


def named_results(results: Any, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Array]:
    require(
        isinstance(results, tuple | list) and len(results) == len(shapes), f"Return {', '.join(shapes)}, in that order."
    )
    for (name, shape), result in zip(shapes.items(), results):
        require(np.shape(result) == shape, f"{name} has shape {np.shape(result)}, and should have {shape}.")
    return dict(zip(shapes, map(np.asarray, results)))


def _errors(backward: Callable[..., Any], gated: bool, steps: int, recurrent: bool = True) -> dict[str, Array]:
    """Where each of dx, dW, dU and db is wrong. Without `recurrent`, U is 0."""
    rng, columns = np.random.default_rng(steps), len(LSTM_GATES) * HIDDEN if gated else HIDDEN
    x, W, U, b = (
        rng.normal(0, 0.6, shape)
        for shape in ((steps, BATCH, FEATURES), (FEATURES, columns), (HIDDEN, columns), columns)
    )
    (h, c), dy = rng.normal(0, 0.6, (2, BATCH, HIDDEN)), rng.normal(size=(steps, BATCH, HIDDEN))
    if not recurrent:
        U[...] = 0

    def forward() -> tuple[Array, Any]:
        if gated:
            return lstm.forward(x, h, c, W, U, b)
        states = rnn.forward(x, h, W, U, b)
        return states[1:], states

    arrays = {"dx": x, "dW": W, "dU": U, "db": b}
    right = {
        name: finite_differences(lambda: float(np.sum(forward()[0] * dy)), array) for name, array in arrays.items()
    }
    yours = named_results(backward(dy, x, forward()[1], W, U), {name: array.shape for name, array in arrays.items()})
    return {name: ~np.isclose(yours[name], right[name], rtol=1e-5, atol=1e-6) for name in arrays}


def _check_one_step(errors: Mapping[str, Array], parts: Sequence[str]) -> None:
    wrong = [part for part, block in zip(parts, np.split(errors["db"], len(parts))) if block.any()]
    if wrong == list(LSTM_GATES[:3]):
        raise AssertionError(
            "On one step, only the output gate is right. The other three come from dc: look at how dh reaches it."
        )
    named = " and ".join(f"the {part}" for part in wrong)
    require(not wrong, f"Even on one step, the gradient of {named} is wrong. Look at its slope.")
    require(not errors["dW"].any(), "On one step, db is right and dW is not. What does W multiply?")
    require(not errors["dU"].any(), "On one step, db is right and dU is not. Which step's state does U multiply?")
    require(
        not errors["dx"].any(),
        "On one step, the weights' gradients are right and dx is not. Through which matrix does x act?",
    )


def check_bptt(backward: Callable[..., Any], gated: bool) -> None:
    """From the simplest case to the whole, so that the first failure points at one term."""
    _check_one_step(_errors(backward, gated, steps=1), LSTM_GATES if gated else ["pre-activation a"])
    errors = _errors(backward, gated, steps=3, recurrent=False)
    path = "the cell state c" if gated else "time, though with U = 0 nothing should pass that way"
    require(
        not errors["dx"].any(),
        f"One step is right, and three are not. Look at the gradient that goes back through {path}.",
    )
    for name in ("dW", "dU", "db"):
        require(
            not errors[name].any(), f"On three steps, dx is right and {name} is not. Does every step add its share?"
        )
    errors = _errors(backward, gated, steps=6)
    require(
        not any(own.any() for own in errors.values()),
        "It is right while U = 0. Look at the gradient that goes back through U.",
    )
