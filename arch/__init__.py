"""Cells, layers, models and optimisers, with their own backward passes."""

from seqlab.arch.backends import get_backend
from seqlab.arch.bodies.deep_rnn import DeepTransitionBody
from seqlab.arch.bodies.recurrent import RecurrentBody
from seqlab.arch.bodies.transformer import TransformerBody
from seqlab.arch.bodies.window import WindowBody
from seqlab.arch.cells import Cell, Named
from seqlab.arch.functions import exp, log, maximum, minimum, relu, sigmoid, softplus, sqrt, tanh
from seqlab.arch.layers import GRU, LSTM, RNN, Recurrent
from seqlab.arch.models.model import Model
from seqlab.arch.models.seq2seq import EncoderDecoder
from seqlab.arch.optimisers import SGD, Adam
from seqlab.arch.parts.bag import Bag
from seqlab.arch.parts.class_softmax import ClassSoftmaxHead
from seqlab.arch.parts.encoders import Embedding, Features, OneHot
from seqlab.arch.parts.heads import SigmoidHead, SoftmaxHead, SquaredErrorHead

__all__ = [
    "GRU",
    "LSTM",
    "RNN",
    "SGD",
    "Adam",
    "Bag",
    "Cell",
    "ClassSoftmaxHead",
    "DeepTransitionBody",
    "Embedding",
    "EncoderDecoder",
    "Features",
    "Model",
    "Named",
    "OneHot",
    "Recurrent",
    "RecurrentBody",
    "SigmoidHead",
    "SoftmaxHead",
    "SquaredErrorHead",
    "TransformerBody",
    "WindowBody",
    "exp",
    "get_backend",
    "log",
    "maximum",
    "minimum",
    "relu",
    "sigmoid",
    "softplus",
    "sqrt",
    "tanh",
]
