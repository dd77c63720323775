import torch
from torch import Tensor

from seqlab.export.torch_parts.common import Stateful


class Bag(Stateful):
    """The counts of the terms so far, or their TF-IDF. A term is a token, or (1 + previous) × vocabulary + token."""

    def __init__(self, vocabulary: int, terms: int, tfidf: bool, logarithmic: bool) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.tfidf = tfidf
        self.logarithmic = logarithmic
        self.state_size = 1 + terms
        self.register_buffer("terms", torch.arange(terms))
        self.register_buffer("idf", torch.ones(terms))

    def advance(self, ids: Tensor, state: Tensor) -> tuple[Tensor, list[Tensor]]:
        earlier = torch.cat([state[None, :, 0].long(), ids + 1])[:-1]  # 0 before the first token
        pairs = torch.where(earlier > 0, earlier * self.vocabulary + ids, -1)
        found = (ids[..., None] == self.terms) | (pairs[..., None] == self.terms)
        counts = bag = state[:, 1:] + found.to(state.dtype).cumsum(0)
        if self.logarithmic:
            bag = torch.where(counts > 0, 1 + counts.clamp(min=1).log(), counts)
        if self.tfidf:
            bag = bag * self.idf
            bag = bag / (bag * bag).sum(2, keepdim=True).sqrt().clamp(min=1e-12)
        return bag.to(self.idf.dtype), [ids[-1, :, None] + 1, counts[-1]]
