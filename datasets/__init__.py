"""Tasks: their data, batches and metrics."""

from seqlab.datasets.adding import Adding
from seqlab.datasets.classification import Classification
from seqlab.datasets.copying import Copy
from seqlab.datasets.forecasting import Forecasting
from seqlab.datasets.language import Corpus, LanguageModelling
from seqlab.datasets.order import Order
from seqlab.datasets.synthetic import SyntheticTask
from seqlab.datasets.tagging import Tagging
from seqlab.datasets.task import Batch, Task

__all__ = [
    "SYNTHETIC",
    "Adding",
    "Batch",
    "Classification",
    "Copy",
    "Corpus",
    "Forecasting",
    "LanguageModelling",
    "Order",
    "SyntheticTask",
    "Tagging",
    "Task",
]

SYNTHETIC: dict[str, type[SyntheticTask]] = {task.name: task for task in (Adding, Copy, Order)}
