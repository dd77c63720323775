"""The RNN-LU tagger (Yao et al., 2013)."""

from seqlab.architectures.cell_spec import CellSpec
from seqlab.architectures.network import Ahead
from seqlab.architectures.recurrent import RecurrentArchitecture


class RNNLU(RecurrentArchitecture):
    name = "rnn-lu"
    label = "RNN-LU"
    summary = "Elman tagger that also sees the next words"
    jobs = ("tagging",)

    ahead: Ahead = 2

    spec: CellSpec = CellSpec.built_in("rnn")
