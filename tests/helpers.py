import os
import subprocess
import sys

import numpy as np
import pytest

from seqlab.arch import Recurrent, cells
from seqlab.arch.cells import Cell, ElmanCell, GRUCell, LSTMCell, Named
from seqlab.arch.functions import tanh
from seqlab.datasets.corpora import CORPORA
from seqlab.datasets.corpora.download import cache_folder
from seqlab.settings.task_loading import find_task, load_task


def assert_close(actual, expected, tolerance):
    """Relative to the largest expected value."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape
    assert np.abs(actual - expected).max(initial=0) <= tolerance * max(np.abs(expected).max(initial=0), 1e-3)


def finite_differences(loss, array, step=1e-6):
    gradient = np.zeros_like(array)
    for index in np.ndindex(array.shape):
        kept = array[index]
        array[index] = kept + step
        above = loss()
        array[index] = kept - step
        gradient[index] = (above - loss()) / (2 * step)
        array[index] = kept
    return gradient


def parts(state):
    return list(state) if isinstance(state, tuple) else [state]


def assert_layers_agree(cell, backend, shape, **options):
    """With the reference, on a ragged batch whose padding is NaN, going on from an earlier state."""
    (steps, batch, features, hidden), rng = shape, np.random.default_rng(0)
    x, lengths = rng.standard_normal((steps, batch, features)), np.arange(batch)[::-1] * steps // (batch - 1)
    dy = rng.standard_normal((steps, batch, hidden * (2 if options.get("bidirectional") else 1)))
    padding, results = np.arange(steps)[:, None] >= lengths, []
    x[padding] = dy[padding] = np.nan
    for name in (backend, "numpy"):
        layer = Recurrent(cell, features, hidden, backend=name, seed=0, **options)
        start = layer.forward(x, lengths=lengths)[1]
        y, end = layer.forward(x, start, lengths)
        results.append(
            [y, *parts(end), layer.backward(dy, start), *parts(layer.state_grad()), *layer.grad_dict().values()]
        )
    for actual, expected in zip(*results, strict=True):
        assert_close(actual, expected, 1e-4)


def python(*arguments, cwd=None, **env):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", cwd=cwd, env=os.environ | env)


def command(*arguments, **options):
    return python("-m", "seqlab", *arguments, **options)


def corpus(name):
    """The task, if its files are in SEQLAB_DATA: tests download nothing."""
    if not all(
        (cache_folder() / CORPORA[name].get("folder", name) / file).exists()
        for file, _ in CORPORA[name]["files"].values()
    ):
        pytest.skip(f"{name} is not in SEQLAB_DATA")
    return load_task(find_task({"task": name}))


def build(settings, backend):
    return settings.architecture.build(settings.load_task(), backend, settings.seed)


def peak_of(settings):
    learner = settings.learner()
    learner.warm_up()
    return learner.peak_bytes


class Independent(Cell):
    """No recurrent product, and a weight for each unit."""

    input_gates, state_gates, unit_weights = ("a",), (), ("u",)

    def step(self, z, before):
        return Named(h=tanh(z.a + z.u * before.h), u=z.u)

    def step_back(self, now, before, d):
        da = d.h * (1 - now.h * now.h)
        return Named(a=da, u=da * before.h), Named(h=da * now.u)


CELLS = [ElmanCell("tanh"), ElmanCell("sigmoid"), ElmanCell("relu"), LSTMCell(), GRUCell(), Independent()]
CELLS += [cells.CELLS[name]() for name in ("peephole", "mingru", "slstm")]
