import torch
import torch.nn.functional as F
from torch import Tensor, nn


class OneHot(nn.Module):
    def __init__(self, vocabulary: int) -> None:
        super().__init__()
        self.register_buffer("table", torch.eye(vocabulary), persistent=False)

    def forward(self, ids: Tensor) -> Tensor:
        return F.embedding(ids, self.table)


class Embedding(nn.Embedding):
    """With `ahead`, the vectors of so many following tokens stand beside each. The last row is for past the end."""

    def __init__(self, vocabulary: int, size: int, deviation: float, ahead: int = 0) -> None:
        super().__init__(vocabulary + bool(ahead), size)
        nn.init.normal_(self.weight, std=deviation)
        self.ahead = ahead

    def forward(self, ids: Tensor) -> Tensor:
        if not self.ahead:
            return super().forward(ids)
        beyond = torch.full_like(ids[:1], self.num_embeddings - 1)
        vectors = super().forward(torch.cat([ids, *[beyond] * self.ahead]))
        return torch.cat([vectors[n : n - self.ahead or None] for n in range(1 + self.ahead)], dim=2)
