import torch
from torch import Tensor, nn

from seqlab.export.torch_parts.common import Stateful, pieces


class LastOfEach(nn.Module):
    """Runs a network over whole windows, and keeps its last answer."""

    def __init__(self, network: Stateful) -> None:
        super().__init__()
        self.network = network

    def forward(self, windows: Tensor) -> Tensor:
        return self.network(windows)[0][-1]


class Flat(nn.Module):
    """A window as one row."""

    def forward(self, windows: Tensor) -> Tensor:
        return windows.transpose(0, 1).flatten(1)


class Forecaster(Stateful):
    """From rows in their own units to forecasts: every target one step ahead, then two steps ahead, and so on.

    A row has the columns, with NaN where one is missing, and then a 0 or 1 for each value of each category. The
    network reads a window of them relative to the last, so the state is that window.
    """

    def __init__(
        self,
        network: nn.Module,
        *,
        length: int,
        columns: int,
        marks: int,
        targets: list[int],
        levels: bool,
        flags: bool,
    ) -> None:
        super().__init__()
        self.network, self.length, self.columns = network, length, columns
        self.targets, self.levels, self.flags = targets, levels, flags
        self.row_size = columns + marks + flags * columns
        self.state_size = 1 + length * self.row_size
        for name in ("scales", "window_scales", "least", "most"):
            self.register_buffer(name, torch.ones(columns))
        self.register_buffer("keeps_sign", torch.zeros(len(targets)))

    def advance(self, x: Tensor, state: Tensor) -> tuple[Tensor, list[Tensor]]:
        started, window = pieces(state, [1, self.state_size - 1])
        window = window.reshape(-1, self.length, self.row_size)
        windows = []
        for row in x.to(state.dtype).unbind():
            values, marks = row[:, : self.columns], row[:, self.columns :]
            is_missing = values != values
            row = torch.cat([torch.where(is_missing, window[:, -1, : self.columns], values), marks], dim=1)
            row = torch.cat([row, is_missing.to(row.dtype)], dim=1) if self.flags else row
            # Before its first row, a series is taken to have been constant.
            window = torch.where(started[..., None] > 0, torch.cat([window[:, 1:], row[:, None]], 1), row[:, None])
            started = torch.ones_like(started)
            windows.append(window)
        return self.forecasts(torch.cat(windows)).reshape(x.shape[0], x.shape[1], -1), [started, window.flatten(1)]

    def forecasts(self, windows: Tensor) -> Tensor:
        values, marks = windows[..., : self.columns], windows[..., self.columns :]
        last = values[:, -1:]
        inputs = [(values - last) * self.window_scales]
        if self.levels:
            span = torch.where(self.most > self.least, self.most - self.least, 1)
            inputs += [((2 * last - self.least - self.most) / span).clamp(-1, 1).expand_as(values), marks]
        changes = self.network(torch.cat(inputs, dim=2).transpose(0, 1).to(self.scales.dtype))
        changes = changes.reshape(windows.shape[0], -1, len(self.targets)) * self.scales[self.targets]
        found = last[..., self.targets] + changes
        return torch.where(self.keeps_sign > 0, found.clamp(min=0), found)
