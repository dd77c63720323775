"""What stands around a mixer in its residual block."""

from dataclasses import dataclass

from seqlab.arch.checks import known
from seqlab.errors import InputError

OUTPUT_GATES = ("none", "silu", "sigmoid")
NORMS = ("none", "head", "group", "gated")
POSITIONS = ("none", "rotary", "sinusoidal")
OUTPUT_GATE = "output_gate"  # its name in `low_rank`
WIDTH_TO_RANK = 16  # as in Mamba


@dataclass(frozen=True, kw_only=True)
class MixerDesign:
    """`docs/reference/architectures.md` explains each field. A setting of the same name replaces it."""

    heads: int = 2
    expansion: int = 1  # values of all heads, as a multiple of the block's width
    key_size: int = 0  # of a head; 0 leaves it to key_ratio
    key_ratio: float = 1.0  # a head's keys, as a share of its values
    convolution: int = 0  # taps of a short causal convolution; 0 is none
    convolution_bias: bool = False
    output_gate: str = "none"
    norm: str = "none"  # of the output
    positions: str = "none"
    widening: int = 4  # of the block's FFNN; 0 is none
    rank: int | str = 0  # of the low-rank projections; 0 is a sixteenth of the width, and "head" is a head's values
    up_projection: bool = False  # widen and convolve the input first, and let it skip past the cell, as in xLSTM

    # Each of these names some of a matrix cell's gates.
    not_convolved: tuple[str, ...] = ()  # the convolution passes over them, as it does over single numbers
    from_values: tuple[str, ...] = ()  # projected from what was convolved, not from the input
    shared: tuple[str, ...] = ()  # the same for all heads
    low_rank: tuple[str, ...] = ()  # projected through a narrow layer
    zero_weights: tuple[str, ...] = ()  # their weights start at 0, so that at first only their bias counts

    def __post_init__(self) -> None:
        known(self.output_gate, OUTPUT_GATES, "output gate")
        known(self.norm, NORMS, "output norm")
        known(self.positions, POSITIONS, "kind of positions")
        least = {"heads": 1, "expansion": 1, "key_size": 0, "convolution": 0, "widening": 0}
        if self.rank != "head":
            least["rank"] = 0
        for name, smallest in least.items():
            if not isinstance(value := getattr(self, name), int) or value < smallest:
                raise InputError(f"a design's {name} must be a whole number of at least {smallest}, not {value!r}")
        if not self.key_ratio > 0:
            raise InputError(f"a design's key_ratio must be above 0, not {self.key_ratio!r}")
        for name in ("not_convolved", "from_values", "shared", "low_rank", "zero_weights"):
            if not isinstance(gates := getattr(self, name), tuple):
                raise InputError(f'a design\'s {name} must be a tuple of gates, such as ("k",), not {gates!r}')

    def head_size(self, width: int) -> int:
        """How many values a head has, in a block of this width."""
        return max(1, round(self.expansion * width / self.heads))

    def keys(self, head_size: int) -> int:
        return self.key_size or max(1, round(self.key_ratio * head_size))

    def rank_at(self, width: int) -> int:
        if self.rank == "head":
            return self.head_size(width)
        return int(self.rank) or -(-width // WIDTH_TO_RANK)
