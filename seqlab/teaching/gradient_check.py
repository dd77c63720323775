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


class Trial:
    """A small random problem for a backward pass. Its arrays may be changed before it is tried."""

    def __init__(self, gated: bool, steps: int) -> None:
        rng = np.random.default_rng(steps)
        columns = len(LSTM_GATES) * HIDDEN if gated else HIDDEN
        self.gated = gated
        self.x = rng.normal(0, 0.6, (steps, BATCH, FEATURES))
        self.W = rng.normal(0, 0.6, (FEATURES, columns))
        self.U = rng.normal(0, 0.6, (HIDDEN, columns))
        self.b = rng.normal(0, 0.6, columns)
        self.first_h, self.first_c = rng.normal(0, 0.6, (2, BATCH, HIDDEN))
        self.dy = rng.normal(size=(steps, BATCH, HIDDEN))
        self.arrays = {"dx": self.x, "dW": self.W, "dU": self.U, "db": self.b}

    def _forward(self) -> tuple[Array, Any]:
        """The outputs, and what the backward pass is given."""
        if self.gated:
            return lstm.forward(self.x, self.first_h, self.first_c, self.W, self.U, self.b)
        states = rnn.forward(self.x, self.first_h, self.W, self.U, self.b)
        return states[1:], states

    def _loss(self) -> float:
        return float(np.sum(self._forward()[0] * self.dy))

    def gradients(self, backward: Callable[..., Any]) -> dict[str, Array]:
        shapes = {name: array.shape for name, array in self.arrays.items()}
        return named_results(backward(self.dy.copy(), self.x, self._forward()[1], self.W, self.U), shapes)

    def errors(self, backward: Callable[..., Any]) -> dict[str, Array]:
        """Where each of dx, dW, dU and db is wrong."""
        yours = self.gradients(backward)
        return {
            name: ~np.isclose(yours[name], finite_differences(self._loss, array), rtol=1e-5, atol=1e-6)
            for name, array in self.arrays.items()
        }


def _check_what_is_forgotten(backward: Callable[..., Any]) -> None:
    """With nothing to forget, the forget gate's gradient is 0 whatever slope it is given."""
    trial = Trial(gated=True, steps=1)
    trial.first_c[...] = 0
    by_gate = dict(zip(LSTM_GATES, np.split(trial.gradients(backward)["db"], len(LSTM_GATES))))
    require(
        not by_gate["forget gate"].any(),
        "The forget gate gets a gradient even when the earlier cell state is 0. Which step's c does f multiply?",
    )


def _check_direction(backward: Callable[..., Any], gated: bool) -> None:
    trial = Trial(gated, steps=3)
    trial.dy[1:] = 0
    require(
        not trial.gradients(backward)["dx"][1:].any(),
        "The first output's gradient reaches later inputs, which cannot have changed it. Does the loop run backwards?",
    )


def _check_one_step(errors: Mapping[str, Array], parts: Sequence[str]) -> None:
    wrong = [part for part, block in zip(parts, np.split(errors["db"], len(parts))) if block.any()]
    if wrong == list(LSTM_GATES[:3]):
        raise AssertionError(
            "On one step, only the output gate is right. The other three come from dc: look at how dh reaches it."
        )
    named = " and ".join(f"the {part}" for part in wrong)
    advice = (
        "its slope, and at what it multiplies" if len(parts) > 1 else "its slope, and at which state that is taken from"
    )
    require(not wrong, f"Even on one step, the gradient of {named} is wrong. Look at {advice}.")
    require(not errors["dW"].any(), "On one step, db is right and dW is not. What does W multiply?")
    require(not errors["dU"].any(), "On one step, db is right and dU is not. Which step's state does U multiply?")
    require(
        not errors["dx"].any(),
        "On one step, the weights' gradients are right and dx is not. Through which matrix does x act?",
    )


def check_bptt(backward: Callable[..., Any], gated: bool) -> None:
    """The checks go from the simplest case to the whole, so that the first failure points at one term."""
    if gated:
        _check_what_is_forgotten(backward)
    _check_one_step(Trial(gated, steps=1).errors(backward), LSTM_GATES if gated else ["pre-activation a"])
    _check_direction(backward, gated)
    unconnected = Trial(gated, steps=3)
    unconnected.U[...] = 0
    errors = unconnected.errors(backward)
    path = "the cell state c" if gated else "time, though with U = 0 nothing should pass that way"
    require(
        not errors["dx"].any(),
        f"One step is right, and three are not. Look at the gradient that goes back through {path}.",
    )
    for name in ("dW", "dU", "db"):
        require(
            not errors[name].any(), f"On three steps, dx is right and {name} is not. Does every step add its share?"
        )
    errors = Trial(gated, steps=6).errors(backward)
    require(
        not any(wrong.any() for wrong in errors.values()),
        "It is right while U = 0. Look at the gradient that goes back through U.",
    )
