"""The one residual model. The Transformer, Mamba and the rest differ in their mixers and what surrounds those."""

import bisect
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import Field

from seqlab.arch import Cell, Embedding, MixerDesign, get_backend
from seqlab.arch.backends import Backend, Buffers
from seqlab.arch.bodies.residual import BLOCK_NORMS, BlockDesign, ResidualBody
from seqlab.arch.cells.design import NORMS, OUTPUT_GATES, POSITIONS
from seqlab.arch.initialise import inits_for
from seqlab.arch.mixers.attention import SelfAttention
from seqlab.arch.mixers.convolution import ConvolutionMixer
from seqlab.arch.mixers.matrix import MatrixMixer
from seqlab.arch.mixers.mixer import Mixer
from seqlab.arch.mixers.module import ModuleMixer
from seqlab.arch.mixers.recurrent import RecurrentMixer
from seqlab.arch.parts.encoders import Encoder
from seqlab.arch.parts.feed_forward import FEED_FORWARDS
from seqlab.architectures.cell_spec import CellSpec
from seqlab.architectures.mixer_specs import CONVOLUTION, MixerSpec, is_attention, matrix_cell_of, usual_design
from seqlab.architectures.module_spec import ModuleSizes, ModuleSpec
from seqlab.architectures.network import Bidirectional, Layers, NetworkArchitecture
from seqlab.datasets import Task
from seqlab.datasets.task import TaskInterface
from seqlab.errors import InputError
from seqlab.options import Reasons, Size, Values, one_of

MOST_TAPS, MOST_KEYS = 64, 1024
STATE_TOLERANCE = 0.25  # the share by which a state may miss its budget
EMBEDDING_DEVIATION = 0.02
RESTART = "restart_every"  # the argument by which a cell asks how often to clear its state
DESIGN_SETTINGS = (
    "heads",
    "expansion",
    "key_size",
    "convolution",
    "output_gate",
    "norm",
    "positions",
    "widening",
    "rank",
)


def _applies(setting: str, value: Any, spec: MixerSpec) -> bool:
    """Whether a setting of the design means anything to this mixer."""
    cell = matrix_cell_of(spec)
    if setting == "heads":
        return is_attention(spec) or bool(cell and cell.has_heads)
    if setting == "key_size":
        return is_attention(spec) or bool(cell and cell.has_keys)
    if setting == "rank":
        return bool(usual_design(spec).low_rank)
    return is_attention(spec) or (setting, value) != ("positions", "rotary")


class ResidualArchitecture(NetworkArchitecture):
    """A setting of the design that is left out is as in each mixer's own paper."""

    rates_below_usual = 2  # at the optimiser's usual rate, about half of its seeds stay on a plateau for good
    suggested = {
        "memory": {"learning_rate": 0.005},
        "mqar": {"learning_rate": 0.003},
        "text": {"learning_rate": 0.01},
        "word": {"learning_rate": 0.002},
        "classification": {"learning_rate": 0.002, "layers": 1, "dropout": 0.3, "bidirectional": True},
        "tagging": {"learning_rate": 0.003, "dropout": 0.2, "ahead": 2, "bidirectional": True},
        "forecasting": {"layers": 1},
        "translation": {"learning_rate": 0.005, "layers": 1},
    }

    layers: Layers = 2  # to find what followed a token takes two rounds of attention
    bidirectional: Bidirectional = False
    block_norm: Annotated[str, one_of(BLOCK_NORMS, "norm")] = Field(
        "rms", description="before each branch: rms or layer"
    )
    feed_forward: Annotated[str, one_of(FEED_FORWARDS, "kind of FFNN")] = Field(
        "swiglu", description="a block's FFNN: swiglu or relu"
    )
    biases: bool = Field(False, description="give every projection in a block a bias")
    state: Size | None = Field(None, description="a budget of numbers for a matrix state, which sets the key size")

    heads: int | None = Field(None, ge=1, le=256, description="heads of attention or of a matrix state")
    expansion: int | None = Field(None, ge=1, le=64, description="a mixer's values, as a multiple of the block's width")
    key_size: int | None = Field(None, ge=1, le=MOST_KEYS, description="keys of a head: the rows of its state")
    convolution: int | None = Field(None, ge=0, le=MOST_TAPS, description="taps of a mixer's short convolution, or 0")
    output_gate: Annotated[str, one_of(OUTPUT_GATES, "output gate")] | None = Field(
        None, description="on a mixer's output: " + ", ".join(OUTPUT_GATES)
    )
    norm: Annotated[str, one_of(NORMS, "output norm")] | None = Field(
        None, description="of a mixer's output: " + ", ".join(NORMS)
    )
    positions: Annotated[str, one_of(POSITIONS, "kind of positions")] | None = Field(
        None, description=", ".join(POSITIONS)
    )
    widening: int | None = Field(None, ge=0, le=64, description="a block's FFNN, as a multiple of its width; 0 is none")
    rank: int | None = Field(None, ge=1, le=MOST_KEYS, description="of a design's low-rank projections")

    specs: tuple[MixerSpec, ...]  # which the blocks take in turn
    designs: tuple[MixerDesign, ...] = ()  # of each, once completed, so that a saved model depends on no default
    always_projects: bool = False  # even an embedding that is as wide as the blocks

    def with_arguments(self, values: Values) -> Self:
        specs = tuple(spec.with_arguments(values) for spec in self.specs)
        arguments = {argument.name: argument for spec in reversed(specs) for argument in spec.arguments}
        return self.but(specs=specs, arguments=tuple(arguments.values()))

    def arguments_for(self, task: Task) -> Values:
        """A cell that cannot forget sees as much of a stream as attention does."""
        return {RESTART: task.length} if task.is_stream and RESTART in self.argument_values() else {}

    def with_classes(self, given: Sequence[Any]) -> Self:
        if not self.own_code():
            return super().with_classes(given)
        specs = (spec.with_class(given) if isinstance(spec, ModuleSpec) else spec for spec in self.specs)
        return self.but(specs=tuple(specs))

    def own_code(self) -> list[str]:
        return [spec.code for spec in self.specs if isinstance(spec, ModuleSpec)]

    def identity(self) -> object:
        return super().identity(), [spec.identity() for spec in self.specs]

    def defaults_for(self, profile: str) -> Values:
        return {"embedding": None}  # the embedding is the residual stream, and so as wide as the blocks

    def _designed(self) -> list[tuple[MixerSpec, MixerDesign]]:
        if self.designs:
            return list(zip(self.specs, self.designs))
        given = {key: value for key in DESIGN_SETTINGS if (value := getattr(self, key)) is not None}
        designed = []
        for spec in self.specs:
            changes = {key: value for key, value in given.items() if _applies(key, value, spec)}
            if self.state and is_attention(spec):
                changes.pop("key_size", None)  # which was chosen for the matrix states
            designed.append((spec, replace(usual_design(spec), **changes)))
        return designed

    def _in_turn(self) -> list[tuple[MixerSpec, MixerDesign]]:
        """Each block's mixer and design."""
        designed = self._designed()
        return [designed[depth % len(designed)] for depth in range(self.layers)]

    def unused_as_set(self) -> Reasons:
        idle = [
            key for key in DESIGN_SETTINGS if not any(_applies(key, getattr(self, key), spec) for spec in self.specs)
        ]
        if not any(map(is_attention, self.specs)):
            idle.append("bidirectional")
        if not any(cell.has_keys for cell in map(matrix_cell_of, self.specs) if cell):
            idle.append("state")
        names = ", ".join(spec.name for spec in self.specs)
        reasons = dict.fromkeys(idle, f"it means nothing to {names}")
        if not any(design.widening for _, design in self._designed()):
            reasons["feed_forward"] = "these blocks have no FFNN; give widening for one"
        return reasons

    def encoder(self, backend: Backend, task: TaskInterface) -> Encoder:
        if task.vocabulary is None:
            return super().encoder(backend, task)
        size = self.width if self.tied else self.embedding or self.width
        # Small vectors would be drowned by a projection's bias, or by positions that are added to them.
        adds_positions = any(design.positions == "sinusoidal" for _, design in self._designed())
        is_small = size == self.width and not self.ahead and not adds_positions
        deviation = EMBEDDING_DEVIATION if is_small else None
        return Embedding(backend, task.vocabulary, size, ahead=self.ahead, tied=self.tied, deviation=deviation)

    def attention_window(self, spec: MixerSpec, task: TaskInterface) -> int | None:
        return task.length if task.is_stream else None

    def _module_sizes(self, design: MixerDesign) -> ModuleSizes:
        return ModuleSizes(self.width, design.expansion * self.width)

    def _mixer(self, spec: MixerSpec, design: MixerDesign, task: TaskInterface, scratch: Buffers) -> Mixer:
        backend = scratch.backend
        if cell := matrix_cell_of(spec):
            return MatrixMixer(backend, self.width, design, cell, bias=self.biases)
        if isinstance(spec, CellSpec):
            recurrent = spec.cell()
            assert isinstance(recurrent, Cell)
            return RecurrentMixer(backend, self.width, design, recurrent)
        if isinstance(spec, ModuleSpec):
            return ModuleMixer(design, spec.body(backend, self._module_sizes(design), task))
        if spec.name == CONVOLUTION:
            return ConvolutionMixer(backend, self.width, design, bias=self.biases)
        return SelfAttention(
            backend,
            self.width,
            design,
            scratch,
            bias=self.biases,
            causal=not self.bidirectional,
            window=self.attention_window(spec, task),
            stream=task.is_stream,
        )

    def body(self, backend: Backend, input_size: int, task: TaskInterface) -> ResidualBody:
        scratch = Buffers(backend)
        return ResidualBody(
            backend,
            input_size,
            self.width,
            [self._mixer(spec, design, task, scratch) for spec, design in self._in_turn()],
            BlockDesign(self.block_norm, self.feed_forward, self.biases, self.dropout),
            input_projection=self.always_projects or task.vocabulary is None or input_size != self.width,
            period=task.length if task.is_stream else None,
        )

    def _matrix_state(self) -> int:
        """How many numbers its matrix cells carry, with their convolutions."""
        backend = get_backend("numpy")
        cells = [(matrix_cell_of(spec), design) for spec, design in self._in_turn()]
        return sum(MatrixMixer(backend, self.width, design, cell, bias=True).carried for cell, design in cells if cell)

    def at_width(self, hidden: int, task: Task) -> Self:
        network = self.but(hidden=hidden)
        budget = self.state
        if not budget:
            return network

        def numbers(key_size: int) -> int:
            return network.but(key_size=key_size)._matrix_state()

        above = bisect.bisect_left(range(MOST_KEYS), budget, lo=1, key=numbers)
        return network.but(key_size=min(max(above - 1, 1), above, key=lambda keys: abs(numbers(keys) - budget)))

    def refusal(self, task: Task) -> str | None:
        for spec, design in self._designed():
            if isinstance(spec, ModuleSpec) and (refusal := spec.refusal(self._module_sizes(design), task)):
                return refusal
        return None

    def completed(self, task: Task) -> Self:
        dropout = {"dropout": self.dropout}
        specs = tuple(spec.sharing(dropout) if isinstance(spec, ModuleSpec) else spec for spec in self.specs)
        network = super(ResidualArchitecture, self.but(specs=specs)).completed(task)
        if self.state and abs((numbers := network._matrix_state()) - self.state) > STATE_TOLERANCE * self.state:
            raise InputError(
                f"state = {self.state:,} is out of reach: the nearest that {self.name} has at hidden = "
                f"{network.hidden} is {numbers:,}; change state, or the model's size"
            )
        specs = tuple(
            spec.examined(network._module_sizes(design), task) if isinstance(spec, ModuleSpec) else spec
            for spec, design in network._designed()
        )
        return network.but(specs=specs, designs=tuple(design for _, design in network._designed()))

    def smallest(self) -> Self:
        """A matrix cell is compiled for the size of its heads, so that has to stay."""
        return self.but(vectors=None)

    def initialisations(self) -> dict[str, Values]:
        allowed: dict[str, Values] = {init: {} for init in inits_for(None)}
        for spec in self.specs:
            if isinstance(spec, CellSpec):
                for init in inits_for(spec.cell()):
                    allowed[init] = {**allowed.get(init, {}), **spec.init_arguments().get(init, {})}
        return allowed

    def distinct_initialisations(self) -> list[str]:
        """Orthogonal matrices matter little where none of them is recurrent."""
        cells = [spec.cell() for spec in self.specs if isinstance(spec, CellSpec)]
        recurrent = any(isinstance(cell, Cell) and cell.state_gates for cell in cells)
        return [init for init in self.initialisations() if recurrent or init not in ("orthogonal", "identity")]
