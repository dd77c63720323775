"""Tasks: their data, batches and metrics."""

from seqlab.datasets.adding import Adding
from seqlab.datasets.classification import Classification
from seqlab.datasets.copying import Copy
from seqlab.datasets.forecasting import Forecasting
from seqlab.datasets.language import Corpus, LanguageModelling
from seqlab.datasets.mackey_glass import MackeyGlass
from seqlab.datasets.multiplication import Multiplication
from seqlab.datasets.order import Order, Order3
from seqlab.datasets.parity import Parity
from seqlab.datasets.reber import Reber
from seqlab.datasets.recall import Recall
from seqlab.datasets.reversal import Reversal
from seqlab.datasets.selective_copy import SelectiveCopy
from seqlab.datasets.synthetic import SyntheticTask
from seqlab.datasets.tagging import Tagging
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
        Parity,
        Reber,
        MackeyGlass,
        Reversal,
    )
}
