"""Which cases a race has: fixed shapes, or shapes drawn at random, which nobody has tuned to."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from seqlab.arch.cells import MATRIX_CELLS
from seqlab.arch.checks import known
from seqlab.errors import InputError
from seqlab.speed import cases
from seqlab.speed.cases import Case
from seqlab.speed.matrix_cases import RACED, BlocksCase, ScanCase
from seqlab.speed.run_cases import RunsCase, TokenCase

RECURRENT = ("rnn", "gru", "lstm")
LAYER_SHAPES = (
    (100, 1, 8, 64),
    (100, 32, 2, 32),
    (200, 32, 2, 128),
    (1000, 32, 10, 128),
    (20, 20, 200, 200),
    (100, 64, 128, 256),
    (35, 20, 650, 650),
)
SHARED_SHAPES = ((100, 1, 64, 512), (35, 20, 300, 300), (100, 32, 2, 32))  # threads share products, or sequences
SCAN_SHAPES = ((64, 32, 4, 16), (512, 8, 4, 32), (4096, 1, 2, 64), (256, 4, 2, 128))
BLOCKS_SHAPES = ((64, 32, 32), (256, 8, 96))
RUNS_HIDDEN = {"rnn": 32, "gru": 18, "lstm": 16, "deltanet": 16}  # about as in the default study
STEP_SHAPES = ((100, 32, 32), (200, 32, 128), (1000, 32, 64))
FFNN_SHAPES = {
    "dense": ((32, 100, 64), (64, 784, 128), (256, 300, 512)),
    "sparse": ((32, 10_000, 100), (128, 30_000, 64)),
}
EPOCHS = [
    ("ffnn", "r8"),
    ("rnn", "ptb"),
    *(("lstm", data) for data in ("ptb", "tinyshakespeare", "r8", "sst2", "atis", "series")),
]

MODELS: list[Any] = [
    ("transformer", "copy", 20),
    ("transformer", "copy", 250),
    ("dts-rnn", "pydoc", 50),
    ("dots-rnn", "pydoc", 50),
]
MODELS += [("seq2seq", "reversal", 50), ("attention", "reversal", 50), ("pointer", "errands")]

FIXED: dict[str, Sequence[Case]] = {
    "layer": [cases.LayerCase(arch, shape) for arch in RECURRENT for shape in LAYER_SHAPES],
    "step": [cases.StepCase(arch, shape) for arch in RECURRENT for shape in STEP_SHAPES],
    "runs": [RunsCase(arch, (lag, 16, hidden)) for arch, hidden in RUNS_HIDDEN.items() for lag in (10, 30, 100, 1000)],
    "token": [TokenCase(arch, (50_000, 64)) for arch in (*RECURRENT, "tcn", *MATRIX_CELLS)]
    + [TokenCase("transformer", (50_000, window)) for window in (64, 256, 1024)],
    "scan": [ScanCase(arch, shape) for arch in RACED for shape in SCAN_SHAPES],
    "blocks": [BlocksCase(arch, shape) for arch in RACED for shape in BLOCKS_SHAPES],
    "forward": [cases.ForwardCase(arch, shape) for arch in RECURRENT for shape in LAYER_SHAPES[1::2]],
    "inference": [cases.InferenceCase(arch, (50, 1, size, size)) for arch in RECURRENT for size in (32, 256)],
    "ffnn": [cases.FfnnCase(arch, shape) for arch, shapes in FFNN_SHAPES.items() for shape in shapes],
    "ragged": [cases.RaggedCase(arch, (400, 32, 64, 128)) for arch in RECURRENT],
    "vanishing": [cases.VanishingCase(arch, (1000, 16, 8, 64)) for arch in RECURRENT],
    **{
        case.kind: [case("lstm", shape) for shape in SHARED_SHAPES]
        for case in (cases.BusyCase, cases.WorkqueueCase, cases.CrowdedCase)
    },
    "long_text": [cases.LongTextCase(arch, (20_000, 20, 1001)) for arch in ("lstm", "transformer")],
    "models": [cases.ModelCase(arch, tuple(shape)) for arch, *shape in MODELS],
    "epoch": [cases.EpochCase(arch, (data,)) for arch, data in EPOCHS],
}
DEFAULT_KINDS = ("layer", "step")

# The range of each axis, drawn evenly on a log scale.
LAYER_RANGES = ((10, 1000), (1, 128), (1, 512), (8, 768))
RANGES: dict[str, Sequence[tuple[int, int]]] = {
    **dict.fromkeys(("layer", "forward", "busy", "workqueue", "crowded"), LAYER_RANGES),
    "inference": ((50, 50), (1, 32), *LAYER_RANGES[2:]),
    "scan": ((64, 4096), (1, 32), (1, 8), (16, 128)),
    "blocks": ((64, 512), (4, 32), (16, 128)),
    "runs": ((10, 1000), (8, 64), (8, 48)),
    "step": ((20, 1000), (8, 128), (8, 128)),
}
FFNN_RANGES = {"dense": ((8, 256), (16, 1024), (16, 512)), "sparse": ((8, 256), (2000, 50_000), (16, 256))}
MOST_WORK = 2 * 10**9  # tokens × weights of one gate; larger shapes are drawn again, to keep a race short
MOST_VALUES, CHUNK = 500_000, 64  # of a matrix cell, over all steps; and its lengths are whole chunks, for the peers


def _draw(rng: np.random.Generator, kind: str, ranges: Sequence[tuple[int, int]]) -> tuple[int, ...]:
    while True:
        shape = tuple(round(math.exp(rng.uniform(math.log(low), math.log(high)))) for low, high in ranges)
        if kind in ("scan", "blocks"):
            if math.prod(shape) <= MOST_VALUES:
                return (shape[0] // CHUNK * CHUNK, *shape[1:])
        elif len(shape) < 4 or shape[0] * shape[1] * shape[-1] * sum(shape[2:]) <= MOST_WORK:
            return shape


def race_cases(kinds: Sequence[str], quick: bool, backend: str, drawn: int, seed: int | None) -> list[Case]:
    """With `drawn`, each architecture gets that many random shapes, in the kinds of case that have ranges."""
    chosen: list[Case] = []
    rng = np.random.default_rng(seed)
    for kind in FIXED if "all" in kinds else dict.fromkeys(kinds):
        fixed = FIXED[known(kind, [*FIXED, "all"], "kind of race")]
        if backend == "cuda" and kind not in DEFAULT_KINDS:
            raise InputError(f"on the cuda back end, the race has only {' and '.join(DEFAULT_KINDS)}")
        firsts = list({case.arch: case for case in reversed(fixed)}.values())[::-1]
        if drawn and (kind in RANGES or kind == "ffnn"):
            for case in firsts:
                chosen += [
                    replace(case, shape=_draw(rng, kind, RANGES.get(kind) or FFNN_RANGES[case.arch]))
                    for _ in range(drawn)
                ]
        else:
            chosen += firsts if quick else fixed
    return [replace(case, backend=backend) for case in chosen]
