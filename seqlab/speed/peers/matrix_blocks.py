"""Residual blocks around a matrix cell, for PyTorch and JAX, on weights under seqlab's names."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from seqlab.arch.mixers.matrix import MatrixMixer
from seqlab.arch.parts.positions import Waves
from seqlab.speed.matrix_cases import weights_by_name
from seqlab.speed.peers.matrix_forms import Library


class Layers(NamedTuple):
    """Each library's own fused forms, on arrays (batch, time, features)."""

    linear: Callable[[Any, Any], Any]
    rms_norm: Callable[[Any, Any], Any]
    convolve: Callable[[Any, Any], Any]  # causally, each channel alone, by (taps, channels)
    split: Callable[[Any, list[int]], Any]  # the last axis, into these sizes


class BlocksPeer(NamedTuple):
    library: Library
    layers: Layers
    ours: MatrixMixer  # only for its design, its sizes and where each gate's columns lie
    recur: Callable[[Mapping[str, Any]], Any]  # from the gates and weights to the output

    def dense(self, w: Mapping[str, Any], name: str, x: Any) -> Any:
        if f"{name}.narrow.W" in w:
            x = self.layers.linear(x, w[f"{name}.narrow.W"])
        y = self.layers.linear(x, w[f"{name}.W"])
        return y + w[f"{name}.b"][0] if f"{name}.b" in w else y

    def norm(self, w: Mapping[str, Any], name: str, x: Any) -> Any:
        return self.layers.rms_norm(x, w[f"{name}.gain"][0])

    def sources(self, w: Mapping[str, Any], name: str, x: Any) -> dict[str, Any]:
        widened = convolved = self.dense(w, f"{name}.projection", x)
        if count := self.ours.design.convolution:
            weights = w[f"{name}.taps.weights"].reshape(-1, widened.shape[-1])
            convolved = self.layers.convolve(widened, weights[:count])
            convolved = self.library.silu(convolved + weights[count] if len(weights) > count else convolved)
        return {"input": x, "widened": widened, "convolved": convolved}

    def gates(self, w: Mapping[str, Any], name: str, sources: Mapping[str, Any]) -> dict[str, Any]:
        ours = self.ours
        groups = {"direct": sources["convolved"]}
        for group in ours.projections:
            groups[group] = self.dense(w, f"{name}.from_{group}", sources[group.removesuffix("_low_rank")])
        z = weights_by_name(ours.equations.weights, ours.sizes, w[f"{name}.cell"])
        for group, values in groups.items():
            if widths := {gate: at.stop - at.start for gate, (home, at) in ours.places.items() if home == group}:
                for gate, part in zip(widths, self.layers.split(values, list(widths.values()))):
                    heads = 1 if gate in ours.shared else ours.sizes.heads
                    part = part.reshape(*part.shape[:2], heads, -1).swapaxes(1, 2)
                    part = part + z[f"{gate} bias"] if gate in ours.biased else part
                    z[gate] = self.library.xp.broadcast_to(part, (len(part), ours.sizes.heads, *part.shape[2:]))
        return z

    def mix(self, w: Mapping[str, Any], name: str, x: Any) -> Any:
        design = self.ours.design
        xp = self.library.xp
        sources = self.sources(w, name, x)
        y = self.recur(self.gates(w, name, sources)).swapaxes(1, 2)
        if design.norm == "head":
            y = self.norm(w, f"{name}.output_norm", y)
        if design.norm == "group":
            gains = xp.concatenate([w[f"{name}.output_norm.head{head}.gain"] for head in range(design.heads)])
            y = self.layers.rms_norm(y - y.mean(-1)[..., None], xp.ones_like(gains[0])) * gains
        y = y.reshape(*x.shape[:2], -1)
        if design.up_projection:
            y = y + w[f"{name}.skip.weight"][0] * sources["convolved"]
        if design.output_gate != "none":
            y = y * getattr(self.library, design.output_gate)(self.dense(w, f"{name}.gate", x))
        if design.norm == "gated":
            y = self.norm(w, f"{name}.output_norm", y)
        return self.dense(w, f"{name}.out", y)

    def features(self, w: Mapping[str, Any], x: Any, read: int = 0, period: int | None = None) -> Any:
        """From the residual stream's start to its end, before the last norm."""
        if self.ours.design.positions == "sinusoidal":
            waves = Waves(self.ours.backend, x.shape[1], x.shape[2], period)
            waves.seek(read)
            x = x + self.library.xp.asarray(waves.table[:, : x.shape[2]].astype("float32"))
        for name in (key.removesuffix(".cell") for key in sorted(w) if key.endswith(".cell")):
            x = x + self.mix(w, name, self.norm(w, f"{name}.norm0", x))
            if f"{name}.widen.W" in w:
                both = self.dense(w, f"{name}.widen", self.norm(w, f"{name}.norm1", x))
                gate, value = self.layers.split(both, [both.shape[-1] // 2] * 2)
                x = x + self.layers.linear(self.library.silu(gate) * value, w[f"{name}.narrow.W"])
        return x

    def logits(self, w: Mapping[str, Any], ids: Any, answers: int) -> Any:
        """From token ids (batch, time), for the last steps: (answers × batch, classes)."""
        x = self.features(w, w["encoder.E"][ids])
        last = self.norm(w, "body.norm", x[:, -answers:]).swapaxes(0, 1)
        return self.dense(w, "head", last.reshape(-1, x.shape[2]))
