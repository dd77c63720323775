"""A whole saved model as PyTorch layers: from the data's own units, through the body, to the answers."""

from typing import Any

import numpy as np

from seqlab.arch import Model
from seqlab.arch.baselines import linear
from seqlab.arch.parameters import prefixed
from seqlab.arch.parts.bag import Bag
from seqlab.arch.parts.class_softmax import ClassSoftmaxHead
from seqlab.arch.parts.encoders import Embedding, OneHot
from seqlab.datasets import Batch
from seqlab.datasets.jobs.series import WINDOW_SCALE, SeriesCodec
from seqlab.datasets.task import NO_TARGETS, TaskInterface
from seqlab.errors import InputError
from seqlab.export.layers import Layer, Translator, dense, dense_weights, in_turn


def _rescale(scale: Any, shift: Any) -> Layer:
    return Layer(f"Rescale({len(scale)})", {"scale": np.array(scale), "shift": np.array(shift)})


def _bag(vocabulary: int, terms: Any, idf: Any, logarithmic: bool) -> Layer:
    weights = {"terms": np.asarray(terms, np.int64), "idf": np.ones(len(terms)) if idf is None else np.asarray(idf)}
    return Layer(f"Bag({vocabulary}, {len(terms)}, tfidf={idf is not None}, logarithmic={logarithmic})", weights)


def _encoder(encoder: Any, task: TaskInterface) -> list[Layer]:
    if isinstance(encoder, Bag):
        vocabulary = encoder.layer.W.shape[0]
        return [_bag(vocabulary, np.arange(vocabulary), task.codec.idf, logarithmic=False), *dense(encoder.layer)]
    if isinstance(encoder, Embedding):
        sizes = f"{encoder.vocabulary}, {encoder.E.shape[1]}, deviation={encoder.deviation:.3g}, ahead={encoder.ahead}"
        return [Layer(f"Embedding({sizes})", {"weight": encoder.E.value})]
    return [Layer(f"OneHot({encoder.vocabulary})")] if isinstance(encoder, OneHot) else []


def _head(head: Any) -> list[Layer]:
    if not isinstance(head, ClassSoftmaxHead):
        return dense(head.dense)
    size = head.top.dense.W.shape[0]
    W, b = np.zeros((head.outputs, size)), np.zeros(head.outputs)
    for n, within in head.within.items():
        W[head.bins[n]], b[head.bins[n]] = dense_weights(within.dense).values()
    weights = prefixed("classes", dense_weights(head.top.dense)) | {"words.weight": W, "words.bias": b}
    weights["members"] = np.equal.outer(np.arange(len(head.bins)), head.class_of).astype(float)
    return [Layer(f"ClassSoftmax({size}, {head.outputs}, classes={len(head.bins)})", weights)]


def _network(model: Model, task: TaskInterface, translator: Translator) -> list[Layer]:
    layers = [*_encoder(model.encoder, task), *translator.body(model.body)]
    is_bag = isinstance(model.encoder, Bag)
    translator.loops |= is_bag
    translator.reads_ahead |= bool(getattr(model.encoder, "ahead", 0))
    if model.readout == "pooled" and not is_bag:
        layers.append(Layer(f"MeanSoFar({model.body.output_size})"))
    if model.readout == "last" and layers and layers[-1].code.startswith("BothWays"):
        layers.append(Layer("BothEnds()"))
    layers += _head(model.head)
    return layers + [Layer("TwoLogits()")] * (task.loss == "sigmoid" and bool(getattr(task.codec, "labels", None)))


def _linear(W: Any, b: Any) -> Layer:
    return Layer(f"Dense({len(W)}, {len(b)})", {"weight": W.T, "bias": b})


def _on_a_window(model: Any, task: TaskInterface, translator: Translator) -> Layer:
    if isinstance(model, Model):
        network = in_turn(_network(model, task, translator))
        return Layer(f"LastOfEach({network.code})", prefixed("network", network.weights))
    # Both baselines are linear in the window, so their weights can be read off their answers.
    size = task.length * task.features
    inputs = np.vstack([np.zeros(size), np.eye(size)]).reshape(-1, task.length, task.features).swapaxes(0, 1)
    answers = model.predict(Batch(inputs, NO_TARGETS))
    layer = _linear(answers[1:] - answers[0], answers[0])
    return Layer(f"nn.Sequential(Flat(), {layer.code})", prefixed("1", layer.weights))


def _forecaster(model: Any, task: TaskInterface, translator: Translator, series: str | None) -> Layer:
    codec: SeriesCodec = task.codec
    if codec.series_scales and series not in codec.series_scales:
        some = ", ".join(map(repr, list(codec.series_scales)[:5]))
        raise InputError(f"this model has a scale for each of its series; name one with --series, such as {some}")
    network = _on_a_window(model, task, translator)
    scales = np.array(codec.series_scales.get(series or "", codec.scales))
    least, most = np.transpose(codec.ranges or [(0, 1)] * len(scales))
    translator.loops = True
    translator.reads_ahead = False
    translator.memory = None  # each window is read whole
    buffers = {"scales": scales, "window_scales": WINDOW_SCALE / scales, "least": least, "most": most}
    buffers["keeps_sign"] = 1.0 * (least[codec.targets] == 0) * codec.keeps_sign
    arguments = {
        "length": codec.length,
        "columns": len(scales),
        "marks": sum(map(len, codec.layout.categories.values())),
        "targets": codec.targets,
        "levels": bool(codec.ranges),
        "flags": codec.flags_missing,
    }
    listed = ", ".join(f"{key}={value!r}" for key, value in arguments.items())
    return Layer(f"Forecaster({network.code}, {listed})", prefixed("network", network.weights) | buffers)


def whole_model(name: str, model: Any, task: TaskInterface, translator: Translator, series: str | None) -> Layer:
    if not isinstance(model, Model | linear.Linear | linear.Seasonal):
        why = "it searches for its output word by word" if task.needs_decoder else "it is no network, nor linear"
        raise InputError(f"this {name} cannot be exported: {why}")
    if series is not None and not getattr(task.codec, "series_scales", None):
        raise InputError("--series would do nothing: this model did not learn from several series")
    if task.kind == "forecasting":
        return _forecaster(model, task, translator, series)
    layers = []
    if task.reads == "sequences" and task.codec:
        layers.append(_rescale(1 / np.array(task.codec.scales), -np.array(task.codec.means) / task.codec.scales))
    if isinstance(model, Model):
        layers += _network(model, task, translator)
    elif isinstance(model, linear.TextLogistic):
        layers.append(_bag(model.vocabulary, model.tables["terms"], model.tables["idf"], logarithmic=True))
        layers.append(_linear(model.tables["W"], model.tables["b"]))
        translator.loops = True
    else:
        layers += [Layer(f"Stretched({task.length})"), _linear(model.tables["W"], model.tables["b"])]
        translator.reads_ahead = True
    if target := getattr(task.codec, "target", None):
        layers.append(_rescale([target.scale], [target.mean]))
    return in_turn(layers)
