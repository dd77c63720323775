"""PyTorch modules as researchers write them, some with the mistakes that they make."""

import numpy as np
import torch
from torch import nn


class Recurrent(nn.Module):
    def __init__(self, input_size, hidden_size, layers=1, batch_first=True, both_ways=False):
        super().__init__()
        width = hidden_size // 2 if both_ways else hidden_size
        self.lstm = nn.LSTM(input_size, width, layers, batch_first=batch_first, bidirectional=both_ways)

    def forward(self, x):
        return self.lstm(x)[0]


class Convolution(nn.Module):
    """With `leak`, it sees the next step, by a path that starts at zero. With `norm`, it has running statistics."""

    def __init__(self, input_size, hidden_size, leak=False, norm=False, dropout=0.0):
        super().__init__()
        self.convolution, self.dropout = nn.Conv1d(input_size, hidden_size, 2), nn.Dropout(dropout)
        self.norm = nn.BatchNorm1d(hidden_size) if norm else nn.Identity()
        self.leak = nn.Parameter(torch.zeros(1)) if leak else 0

    def forward(self, x):
        y = self.norm(self.convolution(nn.functional.pad(x.transpose(1, 2), (1, 0)))).transpose(1, 2)
        return self.dropout(y.tanh()) + self.leak * nn.functional.pad(y, (0, 0, 0, 1))[:, 1:]


class Attention(nn.Module):
    """It refuses sizes that its heads do not divide, and sequences longer than its table of positions."""

    def __init__(self, input_size, hidden_size, heads=4, longest=64):
        super().__init__()
        self.project, self.positions = nn.Linear(input_size, hidden_size), nn.Embedding(longest, hidden_size)
        self.attention = nn.MultiheadAttention(hidden_size, heads, batch_first=True)

    def forward(self, x):
        steps = x.shape[1]
        x = self.project(x) + self.positions(torch.arange(steps, device=x.device))
        future = torch.ones(steps, steps, dtype=torch.bool, device=x.device).triu(1)
        return x + self.attention(x, x, x, attn_mask=future)[0]


class Rotating(nn.Module):
    """Complex parameters."""

    def __init__(self, input_size, hidden_size):
        super().__init__()
        self.B = nn.Parameter(torch.randn(input_size, hidden_size, dtype=torch.cfloat))

    def forward(self, x):
        return (x.to(self.B.dtype) @ self.B * 1j).cumsum(1).real.tanh()


class Careless(Recurrent):
    def forward(self, x):
        return self.lstm(x)


class Reservoir(nn.Module):
    """It keeps what it draws in a plain attribute."""

    def __init__(self, input_size, hidden_size, with_numpy=False):
        super().__init__()
        shape = input_size, hidden_size
        self.W = torch.tensor(np.random.default_rng().normal(size=shape)).float() if with_numpy else torch.randn(shape)
        self.out = nn.Linear(hidden_size, hidden_size)

    def forward(self, x):
        return self.out((x @ self.W).tanh())
