"""The contract between a recurrent cell, which is one step of arithmetic, and the back ends, which do the rest."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from seqlab.arch.functions import Number

type Parts = Sequence[Number]  # values in the order of one of the cell's lists of names


class Named(SimpleNamespace):
    """Values under the letters that the equations use: `z.f`, `before.c`."""


# A range to draw from evenly; or a function of `draw.uniform`, from 0 to 1, and `draw.index`, which counts from 1.
type Start = tuple[float, float] | Callable[[Named], Number]


class Cell(ABC):
    """One step for one unit. It knows nothing of time, batches or matrix products.

    A gate's pre-activation is z = x W + h U + b, with the terms that it is listed for.
    """

    label: str  # of a built-in cell, with a summary for `seqlab list`. A user's goes by its class's name
    summary: str
    input_gates: tuple[str, ...]  # gates with a term x W
    state_gates: tuple[str, ...]  # gates with a term h U
    states: tuple[str, ...] = ("h",)  # carried to the next step; h, the output, comes first
    unit_weights: tuple[str, ...] = ()  # learnt numbers, one a unit, that `step` finds beside the gates in z
    matrices: tuple[str, ...] = ()  # learnt (hidden, hidden) matrices for a product within the step: m @ z.V
    forget_gate: str | None = None  # forget-bias and chrono initialisation open this gate
    write_gate: str | None = None  # and chrono initialisation closes this one
    initial: Mapping[str, Start] = {}  # a unit weight or a gate's bias → where it starts
    limits: Mapping[str, tuple[float, float]] = {}  # → the range that it is put back into after every update
    meanings: Mapping[str, str] = {}  # words for its letters, which `explain` shows
    init_arguments: Mapping[str, Mapping[str, Any]] = {}  # an initialisation → constructor arguments that suit it
    reductions: tuple[str, ...] = ()  # the step's products and means, which tracing finds (`traced.py`)

    @abstractmethod
    def step(self, z: Named, before: Named) -> Named:
        """Return the new states, and any other values that `step_back` needs."""

    def step_back(self, now: Named, before: Named, d: Named) -> tuple[Named, Named]:
        """Given what `step` returned and the gradient `d` of each new state, return the gradients of z and `before`.

        The path from `before.h` through h U is the back end's to add. A state that is left out gets 0.
        A cell that leaves this method out gets it derived (`derivative.py`).
        """
        raise NotImplementedError

    def __eq__(self, other: object) -> bool:
        """Cells of one class with the same settings have the same equations, and so share compiled code."""
        return isinstance(other, Cell) and (type(self), self._settings()) == (type(other), other._settings())

    def __hash__(self) -> int:
        return hash(type(self))

    def _settings(self) -> dict[str, object]:
        derived = {name for name, member in vars(Cell).items() if isinstance(member, cached_property)}
        return {name: value for name, value in vars(self).items() if name not in derived}

    @cached_property
    def gates(self) -> tuple[str, ...]:
        """Every gate, ordered so that those that read x lie together, and so do those that read h."""
        input_only = [gate for gate in self.input_gates if gate not in self.state_gates]
        both = [gate for gate in self.input_gates if gate in self.state_gates]
        return (*input_only, *both, *(gate for gate in self.state_gates if gate not in both))

    @cached_property
    def reading_input(self) -> tuple[str, ...]:
        return tuple(gate for gate in self.gates if gate in self.input_gates)

    @cached_property
    def reading_state(self) -> tuple[str, ...]:
        return tuple(gate for gate in self.gates if gate in self.state_gates)

    @cached_property
    def biased(self) -> tuple[str, ...]:
        """The order of the bias vector. A unit weight is a gate with nothing but its bias."""
        return self.gates + self.unit_weights

    @cached_property
    def kept(self) -> tuple[str, ...]:
        """What a step leaves behind for BPTT, states first."""
        now = self.step(Named(**dict.fromkeys(self.biased, 0.5)), Named(**dict.fromkeys(self.states, 0.5)))
        return self.states + tuple(name for name in vars(now) if name not in self.states)

    def preactivations(self, from_input: Parts, from_state: Parts, bias: Parts) -> dict[str, Number]:
        z = dict(zip(self.biased, bias))
        for gate, term in (*zip(self.reading_input, from_input), *zip(self.reading_state, from_state)):
            z[gate] = z[gate] + term
        return z

    def advance(self, from_input: Parts, from_state: Parts, bias: Parts, before: Parts) -> list[Parts]:
        """`step` as back ends call it: [x W, h U, b, old states] → [kept values]."""
        now = self.step(Named(**self.preactivations(from_input, from_state, bias)), _named(self.states, before))
        return [[getattr(now, name) for name in self.kept]]

    def backpropagate(self, now: Parts, before: Parts, d_now: Parts, d_output: Parts) -> list[Parts]:
        """`step_back` as back ends call it: [kept values, old states, d new states, d y] → [d z, d old states]."""
        d = _named(self.states, d_now)
        d.h = d.h + d_output[0]  # h is both the next step's state and this step's output
        dz, d_before = self.step_back(_named(self.kept, now), _named(self.states, before), d)
        return [[getattr(dz, name) for name in self.biased], [getattr(d_before, name, 0.0) for name in self.states]]


def _named(names: Sequence[str], parts: Parts) -> Named:
    return Named(**dict(zip(names, parts)))
