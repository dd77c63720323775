"""The baselines that came before networks. Each is fitted by counting, in one pass."""

from seqlab.arch.baselines.counted import Counted
from seqlab.arch.baselines.hmm import HiddenMarkov
from seqlab.arch.baselines.kneser_ney import KneserNey
from seqlab.arch.baselines.majority import Majority

__all__ = ["Counted", "HiddenMarkov", "KneserNey", "Majority"]
