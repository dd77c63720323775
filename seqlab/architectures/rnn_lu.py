"""The RNN-LU tagger (Yao et al., 2013)."""

from seqlab.architectures.network import Ahead
from seqlab.architectures.rnn import RNN


class RNNLU(RNN):
    name = "rnn-lu"
    label = "RNN-LU"
    summary = "Elman tagger that also sees the next words"
    jobs = ("tagging",)

    ahead: Ahead = 2
