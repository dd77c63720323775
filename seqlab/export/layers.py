"""Each of seqlab's layers as the code that builds it in PyTorch, with its weights under PyTorch's names."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any, NamedTuple

import numpy as np

from seqlab.arch.backends import Array
from seqlab.arch.bodies import residual, tcn
from seqlab.arch.bodies.recurrent import RecurrentBody
from seqlab.arch.bodies.window import WindowBody
from seqlab.arch.cells import ElmanCell, GRUCell, LSTMCell
from seqlab.arch.cells.design import MixerDesign
from seqlab.arch.compiler.matrix_equations import bias_name
from seqlab.arch.functions import ACTIVATIONS
from seqlab.arch.mixers.attention import SelfAttention
from seqlab.arch.mixers.convolution import ConvolutionMixer
from seqlab.arch.mixers.matrix import MatrixMixer
from seqlab.arch.mixers.recurrent import RecurrentMixer
from seqlab.arch.parameters import prefixed
from seqlab.arch.parts.dense import Dense
from seqlab.arch.torch_names import TorchNames
from seqlab.errors import InputError
from seqlab.export.step_code import cell_class, class_name, rule_class

Weights = dict[str, Array]
REMEMBERED_LENGTHS = 2  # of the training length, that attention with no window keeps from one call to the next
IN_THE_CLASS = ("not_convolved", "from_values")  # fields of a design that a rule's SOURCES stand for


class Layer(NamedTuple):
    code: str
    weights: Weights = {}


def in_turn(layers: list[Layer]) -> Layer:
    lines = "".join(f"    {layer.code},\n".replace("\n ", "\n     ").replace("\n)", "\n    )") for layer in layers)
    weights = {f"layers.{n}.{name}": array for n, layer in enumerate(layers) for name, array in layer.weights.items()}
    return Layer(f"InTurn(\n{lines})", weights)


def dense_weights(layer: Dense) -> Weights:
    return {"weight": layer.weights.T} | ({"bias": layer.b.value[0]} if layer.b.size else {})


def dense(layer: Dense) -> list[Layer]:
    inputs, outputs = layer.W.shape
    activation = [Layer(f"Activation({layer.activation!r})")] if layer.activation else []
    return [Layer(f"Dense({inputs}, {outputs})", dense_weights(layer)), *activation]


def _projection(projection: Any) -> Weights:
    layers = [projection.narrow, projection.dense] if projection.narrow else [projection.dense]
    return {f"{n}.{name}": array for n, layer in enumerate(layers) for name, array in dense_weights(layer).items()}


def _rows(part: Any) -> Weights:
    return {name: parameter.value[0] for name, parameter in part.parameters().items()}


def _taps(convolution: Any) -> Weights:
    return {"weights": convolution.weights.value.reshape(-1, convolution.channels)} if convolution else {}


class Translator:
    """It gathers the classes that it writes, and notes what the model can do a step at a time."""

    def __init__(self, length: int, lag: int | None) -> None:
        """`lag` is that of chrono initialisation, if the model began with it."""
        self.length, self.lag = length, lag
        self.classes: dict[str, str] = {}  # by name, the source of each
        self.loops = self.reads_ahead = False
        self.memory: int | None = None  # the steps after which calls that go on from a state differ from one whole call
        self.layer = ""  # the code of the first layer, at any `width`

    def body(self, body: Any) -> list[Layer]:
        if isinstance(body, RecurrentBody):
            return self._recurrent(body)
        if isinstance(body, residual.ResidualBody):
            return self._residual(body)
        if isinstance(body, tcn.TCNBody):
            return [*map(self._tcn_block, body.blocks), *(dense(body.projection) if body.projection else [])]
        if isinstance(body, WindowBody):
            window = [Layer(f"Window({body.input_size}, {body.window})")] if body.window > 1 else []
            return [*window, *(part for layer in body.layers for part in dense(layer))]
        raise InputError(f"a model with a {type(body).__name__} cannot be exported: it has no traced equations")

    def _class(self, name: str, write: Any) -> str:
        """Two cells of one name may differ."""
        name = class_name(name)
        while self.classes.setdefault(name, write(name)) != write(name):
            name += "2"
        self.loops = True
        return name

    def _direction(self, direction: Any, inputs: Any, width: Any) -> Layer:
        cell, (W, U, b, V) = direction.cell, direction.weights
        V = V.reshape(len(U), len(cell.matrices) * len(U))
        fused = {LSTMCell: "nn.LSTM({}, {})", GRUCell: "nn.GRU({}, {})"}.get(type(cell))
        for name in ("tanh", "relu"):
            if type(cell) is ElmanCell and cell.activation == ACTIVATIONS[name]:
                fused = f"nn.RNN({{}}, {{}}, nonlinearity={name!r})"
        if fused:
            named = TorchNames(direction).weights().items()
            weights = {f"layer.{name.removesuffix(direction.name)}l0": array for name, array in named}
            return Layer(f"Fused({fused.format(inputs, width)})", weights)
        name = getattr(getattr(cell, "equations", None), "name", type(cell).__name__)
        name = self._class(name, lambda name: cell_class(name, cell))
        lag = f", lag={self.lag}" if self.lag else ""
        return Layer(f"{name}({inputs}, {width}{lag})", {"W": W, "U": U, "V": V, "b": b.reshape(len(cell.biased), -1)})

    def _recurrent(self, body: Any) -> list[Layer]:
        layers = []
        stack = body.stack
        self.layer = self._direction(stack.directions[0], "width", "width").code
        for directions in stack.layers:
            first, *second = (
                self._direction(direction, direction.learnt[0].shape[0], stack.hidden_size) for direction in directions
            )
            for back in second:
                weights = prefixed("forwards", first.weights) | prefixed("backwards", back.weights)
                first = Layer(f"BothWays({first.code}, {back.code})", weights)
                self.reads_ahead = True
            layers.append(first)
        return layers + (dense(body.output) if getattr(body, "output", None) else [])

    def _tcn_block(self, block: tcn.Block) -> Layer:
        first = block.convolutions[0]
        weights = prefixed("shortcut", dense_weights(block.shortcut) if block.shortcut else {})
        for place, convolution in zip((1, 3), block.convolutions):
            length = {"length": convolution.weight_norm.length.value[0]} if convolution.weight_norm else {}
            weights |= prefixed(f"branch.layers.{place}", dense_weights(convolution.dense) | length)
        design = f"kernel={first.kernel}, dilation={first.dilation}, weight_norm={bool(first.weight_norm)}"
        self.layer = self.layer or f"TCNBlock(width, width, {design})"
        return Layer(f"TCNBlock({first.input_size}, {first.dense.W.shape[1]}, {design})", weights)

    def _residual(self, body: residual.ResidualBody) -> list[Layer]:
        width = body.output_size
        branches = sum(len(block.norms) for block in body.blocks)
        layers = dense(body.projection) if body.projection else []
        layers += [Layer(f"Positions({width}, period={body.period})")] if body.adds_positions else []
        for block in body.blocks:
            mixer = self._mixer(block.mixing.mixer)
            arguments = f"{self._design(block)}, {mixer.code}"
            self.layer = self.layer or f"Block(width, {arguments})"
            weights = prefixed("mixer", mixer.weights) | self._around_the_mixer(block)
            layers.append(Layer(f"Block({width}, {arguments}, branches={branches})", weights))
        return [
            *layers,
            Layer(f"Norm({width}, centred={body.norm.centred}, bias={body.norm.centred})", _rows(body.norm)),
        ]

    def _design(self, block: residual.Block) -> str:
        """A constant of the file, so that it is easy to find and to change."""
        usual = {field.name: field.default for field in fields(MixerDesign)}
        usual |= {"block_norm": "rms", "feed_forward": "swiglu", "biases": False, "lag": None}
        given = asdict(block.mixing.mixer.design) | {
            "block_norm": "layer" if block.norms[0].centred else "rms",
            "feed_forward": "relu" if block.ffnn and block.ffnn.kind.matrices == 1 else "swiglu",
            "biases": bool(block.mixing.output.b.size),
            "lag": self.lag,
        }
        changed = [
            f"    {key}={value!r},\n" for key, value in given.items() if value != usual[key] and key not in IN_THE_CLASS
        ]
        name = "DESIGN"
        code = f"Design(\n{''.join(changed)})" if changed else "Design()"
        while self.classes.setdefault(name, f"{name} = {code}") != f"{name} = {code}":
            name = f"DESIGN_{len(self.classes)}"
        return name

    def _around_the_mixer(self, block: residual.Block) -> Weights:
        mixing = block.mixing
        named: dict[str, Mapping[str, Array]] = {f"norms.{n}": _rows(norm) for n, norm in enumerate(block.norms)}
        named |= {"convolution": _taps(mixing.convolution), "out": dense_weights(mixing.output)}
        if mixing.gate:
            named["gate"] = _projection(mixing.gate.projection)
        if norm := mixing.norm_before_gate or mixing.norm_after_gate:
            gains = np.concatenate([part.gain.value for part in norm.norms])
            named["output_norm"] = {"gain": gains if norm.kind == "group" else gains[0]}
        if block.ffnn:
            named |= {"widen": dense_weights(block.ffnn.widen), "narrow": dense_weights(block.ffnn.narrow)}
        weights = {f"{part}.{name}": array for part, arrays in named.items() for name, array in arrays.items()}
        return weights | ({"skip": mixing.skip.weight.value[0]} if mixing.skip else {})

    def _mixer(self, mixer: Any) -> Layer:
        """Its code makes one from a width and a design."""
        if isinstance(mixer, MatrixMixer):
            return self._rule(mixer)
        if isinstance(mixer, SelfAttention):
            remembered = (mixer.window - 1 if mixer.window else REMEMBERED_LENGTHS * self.length) * mixer.causal
            self.reads_ahead |= not mixer.causal
            self.memory = self.memory if mixer.window else remembered + 1
            code = f"partial(Attention, causal={mixer.causal}, window={mixer.window}, remembered={remembered})"
            return Layer(code, prefixed("qkv", dense_weights(mixer.projection)))
        size = "design.expansion * width"
        if isinstance(mixer, RecurrentMixer):
            layer = self._direction(mixer.stack.directions[0], "width", size)
            return Layer(f"lambda width, design: LayerMixer({layer.code}, {size})", prefixed("layer", layer.weights))
        if isinstance(mixer, ConvolutionMixer):
            code = f"InTurn(Dense(width, {size}, design.biases), short_convolution({size}, design))"
            weights = prefixed("layer.layers.0", dense_weights(mixer.dense))
            weights |= prefixed("layer.layers.1", _taps(mixer.convolution))
            return Layer(f"lambda width, design: LayerMixer({code}, {size}, convolves=True)", weights)
        raise InputError(
            "a hybrid with a PyTorch module among its mixers cannot be exported: it has no traced equations"
        )

    def _rule(self, mixer: MatrixMixer) -> Layer:
        rule = mixer.cell
        columns = mixer.sizes.columns(mixer.equations.weights)
        sources = {gate: group for gate, (group, _) in mixer.places.items()}
        started = tuple(gate for gate in sources if gate in rule.initial or gate in rule.chrono)
        weights = prefixed("widen", dense_weights(mixer.convolved.dense))
        weights |= prefixed("convolution", _taps(mixer.convolved.convolution))
        for group, projection in mixer.projections.items():
            weights |= prefixed(f"projections.{group}", _projection(projection))
        for n, (name, kind) in enumerate(
            [*rule.weights, *((bias_name(gate), dict(rule.gates)[gate]) for gate in started)]
        ):
            shape = mixer.sizes.shape(kind)
            weights[f"learnt.{n}"] = (
                mixer.weights.value[0, columns[name]].reshape(shape) if name in columns else np.zeros(shape)
            )
        return Layer(self._class(rule.name, lambda name: rule_class(name, rule, sources, started)), weights)
