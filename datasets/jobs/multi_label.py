"""Several yes-or-no answers at each step. In music, they are the keys that sound in the next frame.

input   C E G   C E G   C F A
answer  C E G   C F A   B D G
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from seqlab.datasets.jobs.sentences import Ragged, SentenceTask
from seqlab.datasets.metrics import NATS_A_FRAME, Array
from seqlab.datasets.task import SPLITS, Batch, Split


@dataclass(frozen=True, eq=False)
class Frames:
    name: str
    parts: Mapping[Split, list[Array]]  # each piece is (time, keys), of 0 and 1
    notes: tuple[str, ...] = ()

    @cached_property
    def checksum(self) -> str:
        pieces = (repr(piece.shape).encode() + piece.tobytes() for split in SPLITS for piece in self.parts[split])
        return hashlib.sha256(b"".join(pieces)).hexdigest()


class NextFrame(SentenceTask):
    kind, loss, readout = "frames", "sigmoid", "steps"
    summary = "predict which keys sound in each frame, from the frames before"
    metric = NATS_A_FRAME
    baseline_name = "each key at its training frequency"
    predicts_its_inputs = True

    def __init__(self, data: Frames) -> None:
        self.texts = {split: Ragged.of(piece[:-1] for piece in part) for split, part in data.parts.items()}
        self.answers = {split: Ragged.of(piece[1:] for piece in part).values for split, part in data.parts.items()}
        train = self.answers["train"]
        self.features = self.outputs = train.shape[1]
        yes = (train.sum(axis=0) + 1) / (len(train) + 2)
        self.prior = np.stack([1 - yes, yes])
        self.baseline = self.trivial_score("test")
        self.describe(data, "pieces")

    def trivial_score(self, split: Split) -> float:
        assert self.prior is not None
        yes = self.answers[split].mean(axis=0)
        return float(-np.sum(np.stack([1 - yes, yes]) * np.log(self.prior)))

    def batch(self, split: Split, chosen: Array) -> Batch:
        pieces = self.texts[split]
        places, real = pieces.places(chosen)
        return Batch(
            np.take(pieces.values, places, 0), np.take(self.answers[split], places[real], 0), pieces.lengths[chosen]
        )

    def target_owners(self, lengths: Array) -> Array:
        return np.nonzero(np.arange(lengths.max())[:, None] < lengths)[1]
