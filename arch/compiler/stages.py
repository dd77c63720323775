"""The step of a cell with products or means inside it, cut into stages of plain arithmetic between them."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from seqlab.arch.cells.cell import Parts
from seqlab.arch.compiler.terms import Program, reduction_name
from seqlab.arch.compiler.traced import TracedCell


class Stage(NamedTuple):
    reductions: range  # its places among `Stages.order`
    forward: Callable[..., Any]  # gives their operands
    backward: Callable[..., Any]  # gives the gradients of their results


class Stages(NamedTuple):
    """Forwards, every function takes [x W, h U, b, old states, results of reductions, live].

    Backwards: [kept values, old states, d new states, d y, d operands of reductions, live]. `live` is 0 on padding.
    """

    order: list[int]  # of the reductions, so that each stage's lie together
    stages: list[Stage]
    advance: Callable[..., Any]  # → [kept values]
    backpropagate: Callable[..., Any]  # → [d z, d old states]


def _named(group: str, names: Sequence[str], parts: Parts) -> dict[str, Any]:
    return {f"{group}.{name}": part for name, part in zip(names, parts)}


def _depths(cell: TracedCell) -> list[int]:
    """How many reductions each one must wait for, one after another."""
    depths: list[int] = []
    for name in cell.reduction_names:
        needs = cell.equations.forward.only([name]).inputs()
        depths.append(
            max((depth + 1 for n, depth in enumerate(depths) if f"z.{reduction_name(n)}" in needs), default=0)
        )
    return depths


@cache
def stages_of(cell: TracedCell) -> Stages:
    forward = cell.equations.forward
    backward = cell.equations.backward
    depths = _depths(cell)
    order = sorted(range(len(depths)), key=depths.__getitem__)
    reductions = [reduction_name(n) for n in order]

    def run_forward(program: Program, *given: Parts) -> dict[str, Any]:
        from_input, from_state, bias, before, reduced, _ = given
        z = {f"z.{gate}": value for gate, value in cell.preactivations(from_input, from_state, bias).items()}
        return program.run(z | _named("before", cell.states, before) | _named("z", reductions, reduced))

    def run_backward(program: Program, *given: Parts) -> dict[str, Any]:
        now, before, d_now, (d_output,), d_operands, (live,) = given
        d = [live * gradient for gradient in (d_now[0] + d_output, *d_now[1:])]
        inputs = _named("now", cell.kept, now) | _named("before", cell.states, before)
        return program.run(inputs | _named("d", cell.states, d) | _named("d", reductions, d_operands))

    def stage(depth: int) -> Stage:
        places = [place for place, n in enumerate(order) if depths[n] == depth]
        operands = [reductions[place] for place in places]
        results = [f"z.{reductions[place]}" for place in places]

        def write_operands(*given: Parts) -> list[Parts]:
            found = run_forward(forward.only(operands), *given)
            return [[found[name] for name in operands]]

        def write_gradients(*given: Parts) -> list[Parts]:
            found = run_backward(backward.only(results), *given)
            return [[found.get(name, 0.0) for name in results]]

        return Stage(range(places[0], places[-1] + 1), write_operands, write_gradients)

    def advance(*given: Parts) -> list[Parts]:
        now = run_forward(forward, *given)
        before = given[3]
        (live,) = given[5]
        states = [live * now[name] + (1 - live) * old for name, old in zip(cell.states, before)]
        return [[*states, *(now[name] for name in cell.kept[len(states) :])]]

    def backpropagate(*given: Parts) -> list[Parts]:
        found = run_backward(backward, *given)
        d_now = given[2]
        (live,) = given[5]
        d_before = [found.get(f"before.{name}", 0.0) + (1 - live) * d for name, d in zip(cell.states, d_now)]
        return [[found.get(f"z.{gate}", 0.0) for gate in cell.biased], d_before]

    return Stages(order, [stage(depth) for depth in range(max(depths) + 1)], advance, backpropagate)
