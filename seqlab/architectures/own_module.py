"""A user's PyTorch module, between our input encoding and our head. PyTorch is imported only once there is one."""

from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, Self

from seqlab.arch import get_backend
from seqlab.arch.backends import Backend
from seqlab.arch.bodies.body import Body
from seqlab.architectures.network import NetworkArchitecture
from seqlab.architectures.own_name import NamedAfterClass
from seqlab.datasets import Task
from seqlab.datasets.task import TaskInterface
from seqlab.own.arguments import arguments_of
from seqlab.own.files import OWN_CODE, OwnClass, register
from seqlab.settings.options import Reasons, Values

if TYPE_CHECKING:
    from seqlab.own.experiments import Findings

SHARED = ("dropout", "init")  # arguments that mean what our settings of those names do, and get the same value
SIZES_TRIED = 64  # to meet a budget, when the module refuses some hidden sizes
MOST_STEPS_TRIED = 1024


class OwnModule(NamedAfterClass, NetworkArchitecture):  # type: ignore[override]
    summary = "a PyTorch module of your own"
    library = "PyTorch"
    suggested = {"memory": {"learning_rate": 0.01}, "text": {"learning_rate": 0.01}, "word": {"learning_rate": 0.003}}

    class_name: str
    code: str
    shared: tuple[str, ...] = ()
    inits: tuple[str, ...] = ()  # the values of its `init` argument to tune over, if its class lists any
    sees_padding: bool = False
    numbers_per_token: int = 0

    @classmethod
    def of(cls, found: OwnClass) -> Self:
        arguments = arguments_of(found.make, after=2)
        shared = {argument.name: argument.value for argument in arguments if argument.name in SHARED}
        module = cls(
            class_name=found.make.__name__,
            code=register(found),
            arguments=tuple(argument for argument in arguments if argument.name not in SHARED),
            shared=tuple(shared),
            inits=tuple(getattr(found.make, "inits", ())) if "init" in shared else (),
        )
        return module.with_fields({key: value for key, value in shared.items() if value is not None})

    def own_code(self) -> str:
        return self.code

    def identity(self) -> object:
        from importlib.metadata import version

        return self.code, version("torch"), self.vectors_checksum

    def initialisations(self) -> dict[str, Values]:
        return {init: {} for init in self.inits}

    def unused_on(self, task: Task) -> Reasons:
        own = {} if "init" in self.shared else {"init": f"{self.class_name} initialises its own weights"}
        return super().unused_on(task) | own

    def module(self, input_size: int) -> Any:
        import torch

        from seqlab.arch.bodies.pytorch import call, own_errors

        options = self.argument_values() | {key: getattr(self, key) for key in self.shared}
        with own_errors(f"{self.class_name}({input_size}, {self.hidden})"):
            module = OWN_CODE[self.code].make(input_size, self.hidden, **options)
        if any(map(torch.nn.parameter.is_lazy, module.parameters())):  # they get their shapes from the first input
            call(module, torch.zeros(2, 2, input_size), self.width)
        return module

    def body(self, backend: Backend, input_size: int, task: TaskInterface) -> Body:
        from seqlab.arch.bodies.pytorch import TorchBody

        return TorchBody(
            backend,
            partial(self.module, input_size),
            input_size,
            self.width,
            context=task.length if task.kind == "text" else None,
            sees_padding=self.sees_padding,
            numbers_per_token=self.numbers_per_token,
        )

    def smallest(self) -> Self:
        return self  # a smaller one may not exist

    def nearest_possible(self, hidden: int, task: Task) -> Self:
        """A module may refuse a size, say one that its heads do not divide."""
        refusals = []
        for size in range(hidden, hidden + SIZES_TRIED):
            sized = self.but(hidden=size)
            if (refusal := _refusal(sized, sized._input_size(task), _steps(task))) is None:
                return sized
            refusals.append(refusal)
        raise ValueError(refusals[-1])

    def _input_size(self, task: Task) -> int:
        return self.encoder(get_backend("numpy"), task).size

    def completed(self, task: Task) -> Self:
        module = super().completed(task)
        findings = _examined(module, module._input_size(task), _steps(task))
        if findings.mixes_sequences:
            raise ValueError(
                f"{self.class_name}'s output for one sequence depends on the others in its batch. It is given "
                "(batch, time, features): does a layer lack batch_first=True?"
            )
        if task.predicts_its_inputs and findings.looks_ahead:
            raise ValueError(
                f"{self.class_name} cannot be a language model, since it could read the token that it has to "
                f"predict: {findings.looks_ahead}"
            )
        return module.but(sees_padding=findings.sees_padding, numbers_per_token=findings.numbers_per_token)


def _steps(task: Task) -> int:
    steps = task.batch_shapes(1)[0][0]
    return steps if task.kind == "text" else min(steps, MOST_STEPS_TRIED)


@lru_cache(maxsize=1024)
def _refusal(architecture: OwnModule, input_size: int, steps: int) -> str | None:
    import torch

    from seqlab.arch.bodies.pytorch import call, seeded

    try:
        with seeded(0), torch.no_grad():
            call(architecture.module(input_size).eval(), torch.zeros(1, steps, input_size), architecture.width)
    except ValueError as error:
        return str(error)
    return None


@lru_cache(maxsize=256)
def _examined(architecture: OwnModule, input_size: int, steps: int) -> "Findings":
    from seqlab.arch.bodies.pytorch import seeded
    from seqlab.own.experiments import examine

    with seeded(0):
        return examine(architecture.module(input_size), input_size, architecture.width, steps)
