"""Validation scores after a short run, as errors: asv takes a rise for a regression."""

from typing import Any

import seqlab
from seqlab.architectures import ARCHITECTURES

from .common import unit


def _suited_to(kind: str) -> list[str]:
    return [name for name, architecture in ARCHITECTURES.items() if kind in (architecture.jobs or [kind])]


def _if_network(arch: str, **settings: Any) -> dict[str, Any]:
    return settings if ARCHITECTURES[arch].is_network else {}


class Memory:
    params = _suited_to("memory")
    param_names = ("arch",)

    @unit("share wrong")
    def track_order_error(self, arch: str) -> float:
        return 1 - (seqlab.train(arch, "order", length=50, steps=200).valid_score or 0)


class Text:
    params = _suited_to("text")
    param_names = ("arch",)

    @unit("bits per character")
    def track_bits(self, arch: str) -> float | None:
        return seqlab.train(arch, "pydoc", **_if_network(arch, params=30_000, steps=100)).valid_score


class Tagging:
    params = ("rnn-lu", "hmm", "majority")
    param_names = ("arch",)

    @unit("1 - F1")
    def track_atis_error(self, arch: str) -> float:
        return 1 - (seqlab.train(arch, "atis", **_if_network(arch, steps=200)).valid_score or 0)


class Translation:
    params = ("seq2seq", "attention", "pointer")
    param_names = ("arch",)

    @unit("share wrong")
    def track_reversal_error(self, arch: str) -> float:
        return 1 - (seqlab.train(arch, "reversal", length=8, hidden=32, steps=200).valid_score or 0)
