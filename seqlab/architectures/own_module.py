"""A user's PyTorch module, between our input encoding and our head."""

from collections.abc import Sequence
from typing import Any, Self

from seqlab.arch import get_backend
from seqlab.arch.backends import Backend
from seqlab.arch.bodies.body import Body
from seqlab.architectures.module_spec import ModuleSizes, ModuleSpec
from seqlab.architectures.network import NetworkArchitecture
from seqlab.datasets import Task
from seqlab.datasets.task import TaskInterface
from seqlab.options import Reasons, Values


class OwnModule(NetworkArchitecture):
    summary = "a PyTorch module of your own"
    suggested = {"memory": {"learning_rate": 0.01}, "text": {"learning_rate": 0.01}, "word": {"learning_rate": 0.003}}

    spec: ModuleSpec

    @classmethod
    def of(cls, spec: ModuleSpec) -> Self:
        module_defaults = {key: value for key, value in spec.shared_values().items() if value is not None}
        return cls(spec=spec, arguments=spec.arguments).with_fields(module_defaults)

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.spec.name.lower()

    @property
    def label(self) -> str:  # type: ignore[override]
        return self.spec.name

    def with_arguments(self, values: Values) -> Self:
        return super().with_arguments(values).but(spec=self.spec.with_arguments(values))

    def with_classes(self, given: Sequence[Any]) -> Self:
        return self.but(spec=self.spec.with_class(given))

    def own_code(self) -> list[str]:
        return [self.spec.code]

    def identity(self) -> object:
        return self.spec.identity(), self.vectors_checksum

    def initialisations(self) -> dict[str, Values]:
        return {init: {} for init in self.spec.inits}

    def unused_on(self, task: Task) -> Reasons:
        about_init = (
            {} if "init" in self.spec.shared_values() else {"init": f"{self.label} initialises its own weights"}
        )
        return super().unused_on(task) | about_init

    def _with_settings(self) -> ModuleSpec:
        return self.spec.sharing({"dropout": self.dropout, "init": self.init})

    def _sizes(self, task: Task) -> ModuleSizes:
        return ModuleSizes(self.encoder(get_backend("numpy"), task).size, self.width)

    def body(self, backend: Backend, input_size: int, task: TaskInterface) -> Body:
        return self._with_settings().body(backend, ModuleSizes(input_size, self.width), task)

    def smallest(self) -> Self:
        return self  # a smaller one may not exist

    def refusal(self, task: Task) -> str | None:
        return self._with_settings().refusal(self._sizes(task), task)

    def completed(self, task: Task) -> Self:
        module = super().completed(task)
        return module.but(spec=module._with_settings().examined(module._sizes(task), task))
