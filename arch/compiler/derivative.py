"""The backward step of a cell, derived from its forward step by the chain rule, last line first."""

from seqlab.arch.compiler.terms import OPERATIONS, Program, Recorder, operand_value
from seqlab.arch.functions import Number


def differentiate(forward: Program) -> tuple[Program, Program]:
    """`forward` maps z.gate and before.state to the new states. Returns it with more results, and the way back.

    The way back reads now.result, before.state and d.state, and gives the gradient of each of forward's inputs.
    """
    # What the way back may read without computing it: the new states, the gates, and the results of expensive
    # functions, unless those are of a new state. A value is kept only if it is read.
    names = {at: name for name, at in reversed(forward.results) if isinstance(at, int)}
    of_states = set(names)
    for n, (operation, *operands) in enumerate(forward.lines):
        is_gate = operation == "input" and str(operands[0]).startswith("z.")
        if is_gate or (operation != "input" and OPERATIONS[str(operation)].expensive and operands[0] not in of_states):
            names.setdefault(n, f"_{n}")

    recorder = Recorder()
    values = list[Number]()
    for n, (operation, *operands) in enumerate(forward.lines):
        if n in names or operation == "input":
            values.append(recorder.input(f"now.{names[n]}" if n in names else str(operands[0])))
        else:
            values.append(OPERATIONS[str(operation)].apply(*(operand_value(values, at) for at in operands)))

    d: dict[int | str, Number] = {}

    def add(at: int | str, gradient: Number) -> None:
        d[at] = d[at] + gradient if at in d else gradient

    for state, at in forward.results:
        add(at, recorder.input(f"d.{state}"))
    gradients = {}
    for n, (operation, *operands) in reversed(list(enumerate(forward.lines))):
        if n in d and operation == "input":
            gradients[str(operands[0])] = d[n]
        elif n in d:
            pulled = OPERATIONS[str(operation)].pull_back(
                d[n], values[n], *(operand_value(values, at) for at in operands)
            )
            for at, gradient in zip(operands, pulled):
                if gradient is not None:
                    add(at, gradient)

    backward = recorder.program(gradients)
    results_of_step = dict(forward.results)
    read = [
        (name, n) for n, name in names.items() if f"now.{name}" in backward.inputs() and name not in results_of_step
    ]
    return forward._replace(results=(*forward.results, *read)), backward
