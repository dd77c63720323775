"""The baselines that came before networks. Each is fitted by counting, in one pass."""

from seqlab.arch.classical.counted import Counted
from seqlab.arch.classical.hmm import HiddenMarkov
from seqlab.arch.classical.kneser_ney import KneserNey
from seqlab.arch.classical.majority import Majority

__all__ = ["Counted", "HiddenMarkov", "KneserNey", "Majority"]
