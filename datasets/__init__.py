"""Tasks: their data, batches and metrics."""

from seqlab.datasets.jobs.classification import Classification
from seqlab.datasets.jobs.forecasting import Forecasting
from seqlab.datasets.jobs.language import Corpus, LanguageModelling
from seqlab.datasets.jobs.tagging import Tagging
from seqlab.datasets.synthetic.adding import Adding
from seqlab.datasets.synthetic.base import SyntheticTask
from seqlab.datasets.synthetic.copying import Copy
from seqlab.datasets.synthetic.induction import Induction
from seqlab.datasets.synthetic.mackey_glass import MackeyGlass
from seqlab.datasets.synthetic.mqar import MQAR
from seqlab.datasets.synthetic.multiplication import Multiplication
from seqlab.datasets.synthetic.order import Order, Order3
from seqlab.datasets.synthetic.parity import Parity
from seqlab.datasets.synthetic.permutations import Permutations
from seqlab.datasets.synthetic.reber import Reber
from seqlab.datasets.synthetic.recall import Recall
from seqlab.datasets.synthetic.regular import Cycle, Modular, ParityCheck
from seqlab.datasets.synthetic.reversal import Reversal
from seqlab.datasets.synthetic.rewriting import Duplicate, OddsFirst, ReverseString
from seqlab.datasets.synthetic.selective_copy import SelectiveCopy
from seqlab.datasets.synthetic.stack import Stack
from seqlab.datasets.task import Batch, Task

__all__ = [
    "SYNTHETIC",
    "Batch",
    "Classification",
    "Corpus",
    "Forecasting",
    "LanguageModelling",
    "SyntheticTask",
    "Tagging",
    "Task",
]

SYNTHETIC: dict[str, type[SyntheticTask]] = {
    task.name: task
    for task in (
        Adding,
        Multiplication,
        Copy,
        SelectiveCopy,
        Order,
        Order3,
        Recall,
        Induction,
        Parity,
        Reber,
        MackeyGlass,
        Reversal,
        MQAR,
        Permutations,
        ParityCheck,
        Cycle,
        Modular,
        Stack,
        ReverseString,
        Duplicate,
        OddsFirst,
    )
}
