"""Which PyTorch module a network has. PyTorch is imported only once there is one."""

from collections.abc import Sequence
from functools import lru_cache, partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

from seqlab.arch.backends import Backend
from seqlab.arch.bodies.whole_sequence import WholeSequenceBody
from seqlab.datasets import Task
from seqlab.datasets.task import TaskInterface
from seqlab.errors import InputError
from seqlab.options import Options, Values
from seqlab.own.arguments import Argument, arguments_of
from seqlab.own.files import OWN_CODE, OwnClass, find_class, is_torch_module, register

if TYPE_CHECKING:
    from seqlab.own.experiments import Findings

SHARED = ("dropout", "init")  # arguments that mean what our settings of those names do, and get the same value
MOST_STEPS_TRIED = 1024


class ModuleSizes(NamedTuple):
    inputs: int
    hidden: int


class ModuleSpec(Options):
    """Its `arguments` are those of the module's constructor."""

    kind: Literal["module"] = "module"
    name: str  # of its class
    code: str  # and that class's fingerprint
    shared: tuple[Argument, ...] = ()
    inits: tuple[str, ...] = ()  # the values of its `init` argument to tune over, if its class lists any
    sees_padding: bool = False
    numbers_per_token: int = 0
    behaviour: str = ""  # a checksum of what it computes, and of the files that it reads

    @classmethod
    def of_class(cls, found: OwnClass) -> Self:
        arguments = arguments_of(found.make, after=2)
        shared = tuple(argument for argument in arguments if argument.name in SHARED)
        takes_init = any(argument.name == "init" for argument in shared)
        return cls(
            name=found.make.__name__,
            code=register(found),
            arguments=tuple(argument for argument in arguments if argument not in shared),
            shared=shared,
            inits=tuple(getattr(found.make, "inits", ())) if takes_init else (),
        )

    def shared_values(self) -> dict[str, Any]:
        return {argument.name: argument.value for argument in self.shared}

    def sharing(self, settings: Values) -> Self:
        return self.but(shared=tuple(argument.given(settings) for argument in self.shared))

    def with_class(self, given: Sequence[Any]) -> Self:
        """For a saved model, which holds no code: with the user's class again, which is among those `given`."""
        if not given:
            raise InputError(f"this model has a PyTorch module; give its class, as in --arch FILE.py:{self.name}")
        classes = [find_class(module, is_torch_module, "subclass of torch.nn.Module") for module in given]
        named = [found for found in classes if found.make.__name__ == self.name]
        if not named and len(classes) > 1:
            raise InputError(f"this model has the PyTorch module {self.name}, which is not among the classes given")
        return self.but(code=register((named or classes)[0]))

    def identity(self) -> object:
        return self.code, self.behaviour, version("torch")

    def module(self, sizes: ModuleSizes) -> Any:
        import torch

        from seqlab.arch.bodies.pytorch import call, own_errors

        with own_errors(f"{self.name}({sizes.inputs}, {sizes.hidden})"):
            module = OWN_CODE[self.code].make(*sizes, **self.argument_values(), **self.shared_values())
        if any(map(torch.nn.parameter.is_lazy, module.parameters())):  # they get their shapes from the first input
            call(module, torch.zeros(2, 2, sizes.inputs), sizes.hidden)
        return module

    def body(self, backend: Backend, sizes: ModuleSizes, task: TaskInterface) -> WholeSequenceBody:
        from seqlab.arch.bodies.pytorch import TorchBody

        return TorchBody(
            backend,
            partial(self.module, sizes),
            sizes.inputs,
            sizes.hidden,
            context=task.length if task.is_stream else None,
            sees_padding=self.sees_padding,
            numbers_per_token=self.numbers_per_token,
        )

    def refusal(self, sizes: ModuleSizes, task: Task) -> str | None:
        """Why it cannot have these sizes, say because its heads do not divide them; None if it can."""
        return _refusal(self, sizes, _steps(task))

    def examined(self, sizes: ModuleSizes, task: Task) -> Self:
        """With what experiments find, unless they find that it would cheat."""
        from seqlab.own.behaviour import behaviour_checksum

        behaviour = behaviour_checksum(partial(self.module, sizes), sizes.inputs, sizes.hidden, _steps(task))
        findings = _findings(self.but(behaviour=behaviour), sizes, _steps(task))
        if findings.mixes_sequences:
            raise InputError(
                f"{self.name}'s output for one sequence depends on the others in its batch. It is given "
                "(batch, time, features): does a layer lack batch_first=True?"
            )
        if task.predicts_its_inputs and findings.looks_ahead:
            raise InputError(
                f"{self.name} cannot be a language model, since it could read the token that it has to "
                f"predict: {findings.looks_ahead}"
            )
        return self.but(
            sees_padding=findings.sees_padding, numbers_per_token=findings.numbers_per_token, behaviour=behaviour
        )


def _steps(task: Task) -> int:
    steps = task.batch_shapes(1)[0][0]
    return steps if task.is_stream else min(steps, MOST_STEPS_TRIED)


@lru_cache(maxsize=1024)
def _refusal(spec: ModuleSpec, sizes: ModuleSizes, steps: int) -> str | None:
    import torch

    from seqlab.arch.bodies.pytorch import call, seeded

    try:
        with seeded(0), torch.no_grad():
            call(spec.module(sizes).eval(), torch.zeros(1, steps, sizes.inputs), sizes.hidden)
    except InputError as error:
        return str(error)
    return None


@lru_cache(maxsize=256)
def _findings(spec: ModuleSpec, sizes: ModuleSizes, steps: int) -> "Findings":
    from seqlab.arch.bodies.pytorch import seeded
    from seqlab.own.experiments import examine

    with seeded(0):
        return examine(spec.module(sizes), sizes.inputs, sizes.hidden, steps)
