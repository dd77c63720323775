"""Residual blocks around a matrix cell, for PyTorch and JAX, on weights under seqlab's names."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from seqlab.arch.mixers.matrix import MatrixMixer
from seqlab.peers.matrix_forms import Library, recurrence
from seqlab.speed.matrix_cases import weights_by_name


class Layers(NamedTuple):
    """Each library's own fused forms, on arrays (batch, time, features)."""

    linear: Callable[[Any, Any, Any], Any]
    relu: Callable[[Any], Any]
    layer_norm: Callable[[Any, Any, Any], Any]
    rms_norm: Callable[[Any, Any], Any]
    convolve: Callable[[Any, Any, Any], Any]  # causally, each channel alone, by (taps, channels)
    split: Callable[[Any, list[int]], Any]  # the last axis, into these sizes


class BlocksPeer(NamedTuple):
    library: Library
    layers: Layers
    arch: str
    ours: MatrixMixer  # only for its sizes and for where each gate's columns lie
    chunk: int

    def dense(self, w: Mapping[str, Any], name: str, x: Any) -> Any:
        return self.layers.linear(x, w[f"{name}.W"], w[f"{name}.b"][0])

    def norm(self, w: Mapping[str, Any], name: str, x: Any) -> Any:
        return self.layers.layer_norm(x, w[f"{name}.gain"][0], w[f"{name}.bias"][0])

    def gates(self, w: Mapping[str, Any], name: str, x: Any) -> dict[str, Any]:
        ours, groups = self.ours, {"convolved": self.dense(w, f"{name}.projection", x)}
        if ours.design.convolution:
            taps = w[f"{name}.taps.weights"].reshape(ours.design.convolution + 1, -1)
            groups["convolved"] = self.library.silu(self.layers.convolve(groups["convolved"], taps[:-1], taps[-1]))
        for group in ours.layers:
            source = {"plain": x, "narrowed": groups.get("narrow")}.get(group, groups["convolved"])
            groups[group] = self.dense(w, f"{name}.{group}_gates", source)
        z = {}
        for group, values in groups.items():
            if own := {gate: at.stop - at.start for gate, (home, at) in ours.places.items() if home == group}:
                for gate, part in zip(own, self.layers.split(values, list(own.values()))):
                    z[gate] = part.reshape(*x.shape[:2], ours.sizes.heads, -1).swapaxes(1, 2)
        return z | weights_by_name(ours.equations.weights, ours.sizes, w[f"{name}.cell"])

    def mix(self, w: Mapping[str, Any], name: str, x: Any) -> Any:
        design = self.ours.design
        y = recurrence(self.library, self.arch, self.chunk, self.gates(w, name, x)).swapaxes(1, 2)
        if design.norm == "head":
            y = self.layers.rms_norm(y, w[f"{name}.output_norm.gain"][0])
        y = y.reshape(*x.shape[:2], -1)
        if design.gate != "none":
            y = y * getattr(self.library, design.gate)(self.dense(w, f"{name}.gate", x))
        if design.norm == "gated":
            y = self.layers.rms_norm(y, w[f"{name}.output_norm.gain"][0])
        return self.dense(w, f"{name}.out", y)

    def logits(self, w: Mapping[str, Any], ids: Any, answers: int) -> Any:
        """From token ids (batch, time), for the last steps: (answers × batch, classes)."""
        x = self.dense(w, "body.in", w["encoder.E"][ids])
        for name in (key.removesuffix(".cell") for key in sorted(w) if key.endswith(".cell")):
            x = x + self.mix(w, name, self.norm(w, f"{name}.norm0", x))
            wide = self.layers.relu(self.dense(w, f"{name}.widen", self.norm(w, f"{name}.norm1", x)))
            x = x + self.dense(w, f"{name}.narrow", wide)
        last = self.norm(w, "body.norm", x[:, -answers:]).swapaxes(0, 1)
        return self.dense(w, "head", last.reshape(-1, x.shape[2]))
