"""Everything that decides the outcome of one run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from seqlab.arch.backend import BACKENDS
from seqlab.arch.cells.traced import Equations
from seqlab.arch.checks import known
from seqlab.arch.functions import ACTIVATIONS
from seqlab.arch.initialise import INITS
from seqlab.arch.optimisers import OPTIMISERS
from seqlab.arch.segments import RECOMPUTE_ABOVE
from seqlab.arch.transformer.positions import POSITIONS
from seqlab.datasets.language import UNITS
from seqlab.datasets.readers import KINDS, Hints

# The settings that say what the task is, rather than how it is learnt.
TASK_KEYS = (
    "task",
    "length",
    "unit",
    "symbols",
    "test_lengths",
    "horizon",
    "data",
    "valid_data",
    "test_data",
    "split_seed",
    *Hints.__annotations__,
)
SCHEDULES = ("constant", "cosine")

Name = Annotated[str, AfterValidator(str.lower)]
Size = Annotated[int, Field(ge=1, le=10**12)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, lt=1)]
Column = Annotated[str, BeforeValidator(str)]
File = Annotated[str, BeforeValidator(lambda path: str(path) if isinstance(path, Path) else path)]


def one_of(choices: Any, what: str) -> AfterValidator:
    return AfterValidator(lambda name: known(name.lower(), choices, what))


class Checked(BaseModel):
    """Frozen, and strict about its keys."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        if isinstance(values, dict):
            for key in values:
                known(key, cls.model_fields, "setting")
        return values

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Settings(Checked):
    """The values here are the last resort: `defaults.toml` has those that suit each architecture and task."""

    FILES: ClassVar[frozenset[str]] = frozenset({"data", "valid_data", "test_data", "vectors"})

    arch: Name = Field(description="an architecture, or file.py:Class")
    task: Name | None = Field(None, description="a task, a corpus or file.py:Class; or give data")
    length: Size = Field(50, description="the lag; for text the steps of truncated BPTT; for a series the window")
    symbols: Size | None = Field(None, description="how many symbols to copy, or pairs to recall")
    unit: Annotated[str, one_of(UNITS, "unit")] | None = Field(
        None, description="what to predict of a text: char or word"
    )
    test_lengths: tuple[Size, ...] = Field((), description="other lags at which to score the trained model")
    horizon: Size = Field(1, description="how many steps ahead a series is forecast")
    seed: int = Field(0, ge=0, description="fixes the initial weights, the batches and dropout")
    backend: Annotated[str, one_of(BACKENDS, "back end")] = Field("cpu", description=", ".join(BACKENDS))

    data: File | None = Field(None, description="a file of your own")
    valid_data: File | None = Field(None, description="your own validation split")
    test_data: File | None = Field(None, description="your own test split")
    split_seed: int = Field(0, ge=0, description="fixes which examples are held out")
    kind: Annotated[str, one_of(KINDS, "kind")] | None = Field(None, description="the file's job: " + ", ".join(KINDS))
    text_column: Column | None = Field(None, description="a name, or a number from 1")
    label_column: Column | None = Field(None, description="the labels, tags or targets, or the series to forecast")
    header: bool | None = Field(None, description="whether the first row names the columns")
    decimal: Literal[".", ","] | None = Field(None, description="the decimal mark")

    hidden: Size | None = Field(None, description="units in a layer; or give params")
    params: Size | None = Field(None, description="a budget of parameters, which sets the hidden size")
    layers: int = Field(1, ge=1, le=1000, description="hidden layers")
    bidirectional: bool = Field(False, description="let each step depend on later ones too")
    activation: Annotated[str, one_of(ACTIVATIONS, "activation")] = Field(
        "tanh", description="of an FFNN or RNN: tanh, sigmoid or relu"
    )
    window: Size = Field(20, description="inputs that an FFNN sees")
    bag: Annotated[str, one_of(("counts", "tfidf"), "bag")] | None = Field(
        None, description="how an FFNN classifier reads: counts or tfidf"
    )
    readout: Annotated[str, one_of(("last", "pooled"), "readout")] | None = Field(
        None, description="what a classifier reads: the last state, or all pooled"
    )
    ahead: int = Field(0, ge=0, le=100, description="following words that a tagger sees")
    embedding: Size | None = Field(None, description="size of a token's learnt vector; without it, tokens are one-hot")
    vectors: File | None = Field(None, description="embeddings to start from: a saved model or a word-vector text file")
    tied: bool = Field(False, description="use the embeddings as the softmax's weights too")
    heads: int = Field(4, ge=1, le=256, description="a Transformer's heads of attention")
    positions: Annotated[str, one_of(POSITIONS, "kind of positions")] = Field(
        "rotary", description=", ".join(POSITIONS)
    )
    attention: bool = Field(True, description="whether a decoder looks back at the source")
    pointer: bool = Field(False, description="whether a decoder can copy words from the source")
    beam: int = Field(1, ge=1, le=100, description="beginnings that a decoder keeps; 1 is greedy")
    classes: int = Field(0, ge=0, description="classes of a two-level softmax; 0 is the full softmax")
    order: int = Field(5, ge=1, le=20, description="of the n-gram model")
    init: Annotated[str, one_of(INITS, "initialisation")] = Field("uniform", description=", ".join(INITS))

    steps: Size = Field(2000, description="most training steps; or give epochs")
    epochs: Size | None = Field(None, description="passes over the training data, which sets the steps")
    batch: Size = Field(32, description="sequences in a batch")
    optimiser: Annotated[str, one_of(OPTIMISERS, "optimiser")] = Field("adam", description=", ".join(OPTIMISERS))
    learning_rate: float = Field(0.001, gt=0, allow_inf_nan=False, description="at its highest")
    schedule: Annotated[str, one_of(SCHEDULES, "schedule")] = Field(
        "constant", description="of the learning rate: constant, or cosine down to 0"
    )
    momentum: Share = Field(0.9, description="SGD's momentum, or Adam's β₁")
    clip: Amount = Field(1.0, description="largest gradient norm; 0 turns clipping off")
    l1: Amount = Field(0.0, description="penalty on the weights' sizes")
    l2: Amount = Field(0.0, description="penalty on half the weights' squares")
    decay: Amount = Field(0.0, description="weight decay apart from the loss, as in AdamW")
    dropout: Share = Field(0.0, description="share of embeddings and layer outputs dropped in training")
    recompute_above: int = Field(
        RECOMPUTE_ABOVE, ge=0, description="bytes of activations from which BPTT recomputes them"
    )
    check_every: Size | None = Field(None, description="steps between validation scores")

    # Filled in from a user's own class.
    cell: Equations | None = None
    task_code: str | None = None


@contextmanager
def one_line_errors(prefix: str = "") -> Iterator[None]:
    """Turn pydantic's report into one line that names the first wrong key."""
    try:
        yield
    except ValidationError as report:
        error = report.errors()[0]
        key = ".".join(str(part) for part in error["loc"] if "[" not in str(part))
        if error["type"] == "value_error":
            message = str(error["ctx"]["error"])
        elif error["type"] == "missing":
            message = f"{key} is missing"
        else:
            message = f"{key}: {error['msg'].removeprefix('Input ').lower()}, not {error['input']!r}"
        raise ValueError(prefix + message) from None
