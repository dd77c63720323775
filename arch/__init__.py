"""Cells, layers, models and optimisers, with their own backward passes."""

from seqlab.arch.backend import get_backend
from seqlab.arch.bag import Bag
from seqlab.arch.body import RecurrentBody
from seqlab.arch.cells import Cell, Named
from seqlab.arch.class_softmax import ClassSoftmaxHead
from seqlab.arch.deep_rnn import DeepTransitionBody
from seqlab.arch.encoders import Embedding, Features, OneHot
from seqlab.arch.ffnn import WindowBody
from seqlab.arch.functions import exp, log, maximum, minimum, relu, sigmoid, softplus, sqrt, tanh
from seqlab.arch.heads import SigmoidHead, SoftmaxHead, SquaredErrorHead
from seqlab.arch.layers import GRU, LSTM, RNN, Recurrent
from seqlab.arch.model import Model
from seqlab.arch.optimisers import SGD, Adam
from seqlab.arch.seq2seq import EncoderDecoder
from seqlab.arch.transformer import TransformerBody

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
