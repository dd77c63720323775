"""Checks on a traced step: that it uses all that it declares, and that its gradient is right."""

from collections.abc import Callable, Collection, Mapping

import numpy as np

from seqlab.arch.compiler.terms import Program
from seqlab.arch.functions import Number
from seqlab.errors import InputError

POINTS = 200  # at which a gradient is checked
NUDGE = 1e-6  # of a finite difference
STEEPEST = 100  # slope that a finite difference is trusted to find


def inputs_reaching_the_output(step: Program, sources: Mapping[str, str]) -> set[str]:
    """The inputs that h depends on, now or at a later step. `sources` names the result that an input comes from."""
    results = {"h"}
    while True:
        inputs = set(step.only(results).inputs())
        further = {sources[name] for name in inputs if name in sources}
        if further <= results:
            return inputs
        results |= further


def check_all_used(cell_name: str, declared: Collection[str], used: Collection[str]) -> None:
    """An idle gate would be counted as parameters, and so shrink the model that a budget buys."""
    for name in declared:
        if name not in used:
            letter = name.partition(".")[2]
            raise InputError(f"{cell_name}'s output never depends on z.{letter}; use it in step, or do not declare it")


def check_gradients(
    cell_name: str, loss: Callable[[], Number], inputs: Mapping[str, Number], gradients: Mapping[str, Number]
) -> None:
    """Compare `gradients` with finite differences of `loss`, which has a value for each point.

    Points where the equations are undefined or extreme are left out.
    """
    for name, value in inputs.items():
        value += NUDGE
        above = loss()
        value -= 2 * NUDGE
        expected = (above - loss()) / (2 * NUDGE)
        value += NUDGE
        usable = np.abs(expected) < STEEPEST
        if not usable.any() or not np.isclose(gradients[name], expected, 1e-4, 1e-5)[usable].all():
            raise InputError(f"{cell_name}'s gradient for {name} does not match finite differences")
