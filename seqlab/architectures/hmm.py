"""The hidden Markov tagger. It is in `arch/baselines/hmm.py`."""

from seqlab.arch.baselines import HiddenMarkov
from seqlab.architectures.counted import CountedArchitecture
from seqlab.datasets.task import TaskInterface


class HMM(CountedArchitecture):
    name = "hmm"
    label = "HMM"
    summary = "hidden Markov tagger"
    jobs = ("tagging",)

    def empty_model(self, task: TaskInterface, backend: str) -> HiddenMarkov:
        return HiddenMarkov(task.vocabulary or 0, task.outputs)
