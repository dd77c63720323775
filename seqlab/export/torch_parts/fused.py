from torch import Tensor, nn

from seqlab.export.torch_parts.common import Stateful


class Fused(Stateful):
    """One layer of PyTorch's own RNN, GRU or LSTM."""

    def __init__(self, layer: nn.RNNBase) -> None:
        super().__init__()
        self.layer = layer
        self.is_lstm = isinstance(layer, nn.LSTM)
        self.state_size = (1 + self.is_lstm) * layer.hidden_size

    def advance(self, x: Tensor, state: Tensor) -> tuple[Tensor, list[Tensor]]:
        parts = [part.contiguous() for part in state[None].to(x.dtype).split(self.layer.hidden_size, dim=2)]
        y, after = self.layer(x, tuple(parts) if self.is_lstm else parts[0])
        return y, [part[0] for part in (after if self.is_lstm else [after])]
