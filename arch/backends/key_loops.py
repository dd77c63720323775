"""Write one step of a matrix cell as loops over the keys, in any compiled back end's numbers.

A sum along the keys ends a loop, since what follows needs all of it. Values that vary along the keys are never stored
between loops, but worked out again; and all are written in the last loop, so a state can be updated in place.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from typing import Any

from seqlab.arch.compiler.matrix_parts import lines_along
from seqlab.arch.compiler.terms import OPERATIONS, Program
from seqlab.arch.functions import Number

type Numbers = list[Number]  # one value, for each of the columns or vectors that are worked on together
type Key = Any  # where a loop stands; None outside the loops
type Load = Callable[[str, Key], Numbers]
type Store = Callable[[str, Key, Numbers], None]


class KeyLoops(ABC):
    @abstractmethod
    def over_keys(self, body: Callable[[Key], list[Numbers]], sums: int) -> list[Numbers]:
        """Write a loop, and return the sums of what its body returns."""

    def settle(self, value: Number) -> Number:
        """Have the value worked out at this point of the code."""
        return value

    def write_step(self, program: Program, inputs_along: Collection[str], load: Load, store: Store) -> None:
        lines = program.lines
        along = lines_along(program, inputs_along.__contains__)
        levels: list[int] = []  # how many loops must end before each line
        for operation, *operands in lines:
            latest = max((levels[at] for at in operands if isinstance(at, int)), default=0)
            levels.append(latest + (operation == "sum_keys"))
        sums = [n for n, line in enumerate(lines) if line[0] == "sum_keys"]
        loops = max([0, *(levels[n] for n in sums), *(levels[n] + 1 for n in along)])
        outside: dict[int, Numbers] = {}

        def value(n: int, known: dict[int, Numbers], key: Key) -> Numbers:
            if n not in known:
                operation, *operands = lines[n]
                if operation == "input":
                    numbers = load(str(operands[0]), key)
                else:
                    given = {at: value(at, known, key) for at in operands if isinstance(at, int)}
                    numbers = [
                        OPERATIONS[str(operation)].apply(
                            *(given[at][i] if isinstance(at, int) else float(at) for at in operands)
                        )
                        for i in range(len(next(iter(given.values()))))
                    ]
                known[n] = [self.settle(number) for number in numbers]
            return known[n]

        def write_results(wanted: Collection[int], known: dict[int, Numbers], key: Key) -> None:
            results = [
                (name, value(at, known, key)) for name, at in program.results if isinstance(at, int) and at in wanted
            ]
            for name, numbers in results:
                store(name, key, numbers)

        def write_loop(level: int) -> None:
            for n in range(len(lines)):
                if n not in along and levels[n] <= level:
                    value(n, outside, None)
            ending = [n for n in sums if levels[n] == level + 1]

            def body(key: Key) -> list[Numbers]:
                known = dict(outside)
                terms = [value(int(lines[n][1]), known, key) for n in ending]
                if level == loops - 1:
                    write_results(along, known, key)
                return terms

            outside.update(zip(ending, self.over_keys(body, len(ending))))

        for level in range(loops):
            write_loop(level)
        write_results(set(range(len(lines))) - along, outside, None)
