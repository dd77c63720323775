"""Residual blocks with mixers of the user's choice, taken in turn. Several mixers make a hybrid."""

from typing import Self

from pydantic import Field

from seqlab.architectures.mixer_specs import MIXERS, SLIDING, MixerSpec, find_mixer
from seqlab.architectures.residual import ResidualArchitecture
from seqlab.datasets import Task
from seqlab.datasets.task import TaskInterface
from seqlab.errors import InputError
from seqlab.options import Reasons, Size, Values

USUAL_MIXERS = ("gated-deltanet", SLIDING)


class Blocks(ResidualArchitecture):
    name = "blocks"
    label = "Blocks"
    summary = "residual blocks with any mixers in turn: attention, a convolution, any cell or module, or a hybrid"

    mixers: tuple[str, ...] = Field(USUAL_MIXERS, description=f"a list of file.py:Class, {', '.join(MIXERS)}")
    layers: int = Field(0, ge=0, le=1000, description="hidden layers, or blocks")
    window: Size = Field(16, description="how many of the latest inputs it sees")

    specs: tuple[MixerSpec, ...] = tuple(map(find_mixer, USUAL_MIXERS))

    def with_arguments(self, values: Values) -> Self:
        """The mixers decide which arguments there are. A user's goes by its class's name from here on."""
        if "mixers" not in values:
            return super().with_arguments(values)
        given = values["mixers"]
        given = [name.strip() for name in given.split(",")] if isinstance(given, str) else given
        if not isinstance(given, list | tuple) or not given:
            raise InputError(f"mixers must be a list of at least one mixer, not {given!r}")
        specs = tuple(map(find_mixer, given))
        for spec, mixer in zip(specs, given):
            is_namesake = spec.name in MIXERS and str(mixer).lower() != spec.name
            if is_namesake or any(other.name == spec.name and other != spec for other in specs):
                raise InputError(f"two different mixers are named {spec.name}; rename one class")
        return super(Blocks, self.but(specs=specs, mixers=tuple(spec.name for spec in specs))).with_arguments(values)

    def with_fields(self, values: Values) -> Self:
        return super().with_fields({**values, "mixers": self.mixers})

    def completed(self, task: Task) -> Self:
        if 0 < self.layers < len(self.mixers):
            raise InputError(f"layers = {self.layers} leaves out some of the {len(self.mixers)} mixers")
        return super(Blocks, self.but(layers=self.layers or max(2, len(self.mixers)))).completed(task)

    def suggested_for(self, profile: str, alone: bool) -> Values:
        suggested = super().suggested_for(profile, alone)
        return {key: value for key, value in suggested.items() if key != "layers" or len(self.mixers) == 1}

    def attention_window(self, spec: MixerSpec, task: TaskInterface) -> int | None:
        return self.window if spec.name == SLIDING else super().attention_window(spec, task)

    def unused_as_set(self) -> Reasons:
        window = {} if SLIDING in self.mixers else {"window": f"it means nothing to {', '.join(self.mixers)}"}
        return super().unused_as_set() | window
