"""Classification of sequences of numbers: one label for each.

input   0.1 0.9 1.7 0.8 0.0        input   1.2 0.3 0.2 1.1
answer                 wave        answer              dip
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from seqlab.datasets.jobs.classification import LabelledTask, Target
from seqlab.datasets.jobs.sentences import Ragged
from seqlab.datasets.metrics import Array
from seqlab.datasets.task import SPLITS, Batch, Split

ROWS_FOR_SCALE = 1_000_000  # more say nothing new of the mean and the spread


@dataclass(frozen=True, eq=False)
class Sequences:
    name: str
    parts: Mapping[Split, Ragged]  # whose values are (steps, features)
    labels: Mapping[Split, list[str]]
    columns: list[str] | None = None  # the features' names, if they have any
    steps: list[str] | None = None  # the steps' names, in a table with one sequence to a row
    notes: tuple[str, ...] = ()
    regression: bool = False  # whether the labels are numbers to regress on
    test_groups: list[str] | None = None  # of each test example, if groups were kept apart

    @cached_property
    def checksum(self) -> str:
        digest = hashlib.sha256(json.dumps([self.columns, [self.labels[split] for split in SPLITS]]).encode())
        for split in SPLITS:
            digest.update(self.parts[split].lengths.astype(np.int64).tobytes())
            digest.update(np.ascontiguousarray(self.parts[split].values).data)
        return digest.hexdigest()


@dataclass(frozen=True)
class SequenceCodec:
    labels: list[str]
    means: list[float]  # of each feature, in training data
    scales: list[float]
    columns: list[str] | None
    steps: list[str] | None
    target: Target | None = None
    kind: Literal["sequences"] = "sequences"

    def batch(self, sequences: Ragged, chosen: Array, targets: Array) -> Batch:
        lengths = sequences.lengths[chosen]
        values = np.take(sequences.values, sequences.places(chosen)[0], axis=0)
        inputs = ((values - np.array(self.means)) * (1 / np.array(self.scales))).astype(np.float32)
        return Batch(inputs, targets, None if lengths.min() == len(inputs) else lengths)


class SequenceClassification(LabelledTask):
    kind, noun = "sequences", "sequence"
    codec: SequenceCodec

    def __init__(self, data: Sequences) -> None:
        self.texts = dict(data.parts)
        train = data.parts["train"].values
        labels = self.number_labels(data.name, data.labels)
        sample = train[:ROWS_FOR_SCALE].astype(float)
        self.features = train.shape[1]
        scales = np.where(sample.std(axis=0) > 0, sample.std(axis=0), 1)
        self.codec = SequenceCodec(labels, sample.mean(axis=0).tolist(), scales.tolist(), data.columns, data.steps)
        self.describe(data, "sequences")

    def batch(self, split: Split, chosen: Array) -> Batch:
        return self.codec.batch(self.texts[split], chosen, self.labels[split][chosen])
