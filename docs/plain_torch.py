"""Three models in plain PyTorch, with none of seqlab's layers: a second opinion where ours disagree with a paper."""

from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.parametrizations import weight_norm


class PlainTCN(nn.Module):
    """Bai, Kolter and Koltun (2018)."""

    def __init__(self, input_size: int, hidden_size: int, layers: int = 4, kernel: int = 3, dropout: float = 0) -> None:
        super().__init__()

        def convolution(inputs: int, dilation: int) -> list[nn.Module]:
            filters = weight_norm(nn.Conv1d(inputs, hidden_size, kernel, dilation=dilation))
            return [nn.ZeroPad1d(((kernel - 1) * dilation, 0)), filters, nn.ReLU(), nn.Dropout(dropout)]

        self.branches = nn.ModuleList()
        self.shortcuts = nn.ModuleList()
        for depth in range(layers):
            inputs = hidden_size if depth else input_size
            self.branches.append(nn.Sequential(*convolution(inputs, 2**depth), *convolution(hidden_size, 2**depth)))
            self.shortcuts.append(nn.Identity() if inputs == hidden_size else nn.Conv1d(inputs, hidden_size, 1))

    def forward(self, x: Tensor) -> Tensor:
        x = x.transpose(1, 2)
        for branch, shortcut in zip(self.branches, self.shortcuts):
            x = (branch(x) + shortcut(x)).relu()
        return x.transpose(1, 2)


class PlainTransformer(nn.Module):
    """PyTorch's own encoder, with no mask and no positions."""

    def __init__(self, input_size: int, hidden_size: int, layers: int = 2) -> None:
        super().__init__()
        self.widen = nn.Linear(input_size, hidden_size)
        self.blocks = nn.Sequential(
            *(nn.TransformerEncoderLayer(hidden_size, 2, 4 * hidden_size, 0, batch_first=True) for _ in range(layers))
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.blocks(self.widen(x))


class PlainLinearAttention(nn.Module):
    """One head, as a mixer: a short convolution, and then Katharopoulos et al. (2020) in its quadratic form."""

    def __init__(self, input_size: int, hidden_size: int, keys: int = 16) -> None:
        super().__init__()
        self.sizes = [keys, keys, hidden_size]
        channels = sum(self.sizes)
        self.project = nn.Linear(input_size, channels, bias=False)
        self.convolve = nn.Sequential(
            nn.ZeroPad1d((3, 0)), nn.Conv1d(channels, channels, 4, groups=channels), nn.SiLU()
        )

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.convolve(self.project(x).transpose(1, 2)).transpose(1, 2).split(self.sizes, dim=2)
        weights = ((functional.elu(q) + 1) @ (functional.elu(k) + 1).transpose(1, 2)).tril()
        return weights @ v / (weights.sum(2, keepdim=True) + 1e-6)
