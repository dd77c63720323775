"""The corpora that are arrays of numbers, not text."""

import gzip
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from seqlab.datasets.jobs.multi_label import Frames
from seqlab.datasets.jobs.number_sequences import Sequences
from seqlab.datasets.jobs.sentences import Ragged
from seqlab.datasets.task import SPLITS, Split

PIXELS = 28 * 28
VALIDATING = 3000
IMAGES_HEADER, LABELS_HEADER = 16, 8  # bytes


def piano_rolls(name: str, paths: Mapping[str, Path]) -> Frames:
    from scipy.io import loadmat

    stored = loadmat(paths["all"])
    return Frames(name, {split: [piece.astype(np.uint8) for piece in stored[f"{split}data"][0]] for split in SPLITS})


def pixels(name: str, paths: Mapping[str, Path], permuted: bool = False) -> Sequences:
    def read(key: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress(paths[key].read_bytes()), np.uint8, offset=header)

    order = np.random.default_rng(0).permutation(PIXELS) if permuted else np.arange(PIXELS)
    images = {key: np.take(read(key, IMAGES_HEADER).reshape(-1, PIXELS), order, axis=1) for key in ("train", "test")}
    digits = {key: read(f"{key}_labels", LABELS_HEADER) for key in images}
    rows: dict[Split, tuple[str, slice]] = {
        "train": ("train", slice(-VALIDATING)),
        "valid": ("train", slice(-VALIDATING, None)),
        "test": ("test", slice(None)),
    }
    parts, labels = {}, {}
    for split, (key, chosen) in rows.items():
        count = len(images[key][chosen])
        parts[split] = Ragged(images[key][chosen].reshape(-1, 1), np.arange(count) * PIXELS, np.full(count, PIXELS))
        labels[split] = list(map(str, digits[key][chosen].tolist()))
    notes = [f"The last {VALIDATING:,} training images validate."]
    if permuted:
        notes.append("The pixels come in one fixed random order; papers differ in which.")
    return Sequences(name, parts, labels, notes=tuple(notes))
