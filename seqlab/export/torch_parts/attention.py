import torch
import torch.nn.functional as F
from torch import Tensor

from seqlab.export.torch_parts.common import Dense, after_its_past
from seqlab.export.torch_parts.residual import Design, Mixer, angles


class Attention(Mixer):
    """A query sees the keys within `window` steps. The state holds the keys and values of the last `remembered`."""

    def __init__(
        self, width: int, design: Design, causal: bool = True, window: int | None = None, remembered: int = 0
    ) -> None:
        super().__init__()
        self.design = design
        self.causal = causal
        self.window = window
        self.remembered = remembered
        self.head_size = 2 * max(1, round(design.expansion * width / design.heads / 2))
        self.key_size = 2 * -(-design.keys(self.head_size) // 2)
        self.output_size = design.heads * self.head_size
        self.state_size = 1 + remembered * design.heads * (self.key_size + self.head_size)
        self.qkv = Dense(width, design.heads * (2 * self.key_size + self.head_size), design.biases)

    def advance(self, x: Tensor, state: Tensor) -> tuple[Tensor, list[Tensor]]:
        def by_head(rows: Tensor) -> Tensor:
            return rows.reshape(rows.shape[0], rows.shape[1], self.design.heads, -1)

        q, k, v = by_head(self.qkv(x)).split([self.key_size, self.key_size, self.head_size], dim=3)
        turns, read = angles(state[:, :1], x, self.key_size // 2)
        if self.design.positions == "rotary":
            cos, sin = (wave[:, :, None].to(q.dtype) for wave in (turns.cos(), turns.sin()))
            q, k = (torch.cat([a * cos - b * sin, a * sin + b * cos], 3) for a, b in (q.chunk(2, 3), k.chunk(2, 3)))
        history, past = after_its_past(torch.cat([k, v], dim=3).flatten(2), state[:, 1:], self.remembered)
        k, v = by_head(history).split([self.key_size, self.head_size], dim=3)

        places = torch.arange(history.shape[0], device=x.device) - self.remembered  # of the keys, among these steps
        distances = places[self.remembered :, None] - places
        seen = (places >= -state[:, :1])[:, None, None].expand(-1, 1, x.shape[0], -1)
        if self.causal:
            seen = seen & (distances >= 0)
        if self.window:
            seen = seen & (distances.abs() < self.window)
        q, k, v = (part.permute(1, 2, 0, 3) for part in (q, k, v))
        y = F.scaled_dot_product_attention(q, k, v, attn_mask=seen)
        return y.permute(2, 0, 1, 3).flatten(2), [read, *past]
