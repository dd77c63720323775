"""Cells, layers, models and optimisers, with their own backward passes."""

from seqlab.arch.backends import get_backend
from seqlab.arch.bodies.deep_rnn import DeepTransitionBody
from seqlab.arch.bodies.recurrent import RecurrentBody
from seqlab.arch.bodies.window import WindowBody
from seqlab.arch.cells import Cell, MatrixCell, Named
from seqlab.arch.cells.design import MixerDesign
from seqlab.arch.cells.matrix import KEYS, MATRIX, NUMBER, VALUES, outer, read, unit_length
from seqlab.arch.functions import (
    cos,
    exp,
    layer_norm,
    log,
    maximum,
    mean,
    minimum,
    relu,
    sigmoid,
    silu,
    sin,
    softplus,
    sqrt,
    sum_keys,
    tanh,
)
from seqlab.arch.layers import GRU, LSTM, RNN, Recurrent, as_torch
from seqlab.arch.models.model import Model
from seqlab.arch.models.seq2seq import EncoderDecoder
from seqlab.arch.optimisers import SGD, SOAP, Adam, Muon
from seqlab.arch.parts.bag import Bag
from seqlab.arch.parts.class_softmax import ClassSoftmaxHead
from seqlab.arch.parts.encoders import Embedding, Features, OneHot
from seqlab.arch.parts.heads import SigmoidHead, SoftmaxHead, SquaredErrorHead

__all__ = [
    "GRU",
    "KEYS",
    "LSTM",
    "MATRIX",
    "NUMBER",
    "RNN",
    "SGD",
    "SOAP",
    "VALUES",
    "Adam",
    "Bag",
    "Cell",
    "ClassSoftmaxHead",
    "DeepTransitionBody",
    "Embedding",
    "EncoderDecoder",
    "Features",
    "MatrixCell",
    "MixerDesign",
    "Model",
    "Muon",
    "Named",
    "OneHot",
    "Recurrent",
    "RecurrentBody",
    "SigmoidHead",
    "SoftmaxHead",
    "SquaredErrorHead",
    "WindowBody",
    "as_torch",
    "cos",
    "exp",
    "get_backend",
    "layer_norm",
    "log",
    "maximum",
    "mean",
    "minimum",
    "outer",
    "read",
    "relu",
    "sigmoid",
    "silu",
    "sin",
    "softplus",
    "sqrt",
    "sum_keys",
    "tanh",
    "unit_length",
]
