"""Cells, layers, models and optimisers, with their own backward passes."""

from seqlab.arch.layers import GRU, LSTM, RNN, Recurrent

__all__ = ["GRU", "LSTM", "RNN", "Recurrent"]
