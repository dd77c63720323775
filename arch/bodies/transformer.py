"""The Transformer (Vaswani et al., 2017): residual blocks whose mixer is attention, with the norm before each part."""

from seqlab.arch.backends import Backend, Buffers
from seqlab.arch.bodies.residual import ResidualBody
from seqlab.arch.cells.matrix import MixerDesign
from seqlab.arch.checks import known, positive
from seqlab.arch.mixers.attention import SelfAttention
from seqlab.arch.parts.positions import POSITIONS


class TransformerBody(ResidualBody):
    """With `context`, it reads an endless stream: a layer sees that many tokens, and keeps keys and values."""

    def __init__(
        self,
        backend: Backend,
        input_size: int,
        hidden_size: int,
        num_layers: int = 2,
        heads: int = 4,
        causal: bool = True,
        positions: str = "rotary",
        context: int | None = None,
        dropout: float = 0.0,
    ) -> None:
        positive(num_layers=num_layers, heads=heads)
        rotary = known(positions, POSITIONS, "kind of positions") == "rotary"
        design, scratch = MixerDesign(heads=heads), Buffers(backend)
        mixers = [
            SelfAttention(
                backend, hidden_size, design, scratch, causal=causal, rotary=rotary, window=context, stream=True
            )
            for _ in range(num_layers)
        ]
        waves = positions == "sinusoidal"
        super().__init__(backend, input_size, hidden_size, mixers, dropout=dropout, waves=waves, period=context)
