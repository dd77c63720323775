"""Each kernel against the reference back end: on a GPU, or else in the simulator, where sizes must stay tiny."""

import os

import numpy as np
import pytest
from helpers import CELLS, assert_close, command, parts

import seqlab
from seqlab.arch import LSTM, Recurrent, get_backend
from seqlab.arch.backends import Buffers
from seqlab.arch.cells import GRUCell, LSTMCell
from seqlab.settings.resolve import complete, resolve

SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
# (time, batch, input, hidden)
SHAPES = (
    [(3, 2, 2, 3)] if SIMULATED else [(3, 2, 2, 3), (50, 37, 9, 128), (20, 5, 30, 301), (9, 1, 1, 1), (70, 300, 2, 33)]
)


def check_layer(cell, backend, shape, layers=1, both=False, ragged=False, passes=1):
    steps, batch, features, hidden = shape
    rng, pair = (
        np.random.default_rng(0),
        [Recurrent(cell, features, hidden, layers, both, b, seed=0) for b in (backend, "numpy")],
    )
    for _ in range(passes):
        x, dy = rng.standard_normal((steps, batch, features)), rng.standard_normal((steps, batch, hidden * (1 + both)))
        lengths = rng.permutation(batch + 1)[:batch] * steps // batch if ragged else None
        if ragged:
            x[np.arange(steps)[:, None] >= lengths] = dy[np.arange(steps)[:, None] >= lengths] = np.nan
        start, d_end = (
            tuple(rng.standard_normal((layers * (1 + both), batch, hidden)) for _ in cell.states) for _ in range(2)
        )
        results = []
        for layer in pair:
            y, end = layer.forward(x, start if len(start) > 1 else start[0], lengths)
            dx = layer.backward(dy, d_end if len(start) > 1 else d_end[0])
            results.append([y, *parts(end), dx, *parts(layer.state_grad()), *layer.grad_dict().values()])
        for actual, expected in zip(*results, strict=True):
            assert_close(actual, expected, 1e-4)
    return pair[0]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("persistent", [True, False])
@pytest.mark.parametrize("cell", [cell for cell in CELLS if SIMULATED or cell is not CELLS[2]])  # ReLU's corner flips
def test_both_time_loops_match_the_reference(cuda, cell, persistent, shape):
    check_layer(cell, type(cuda)(persistent), shape)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("persistent", [True, False])
@pytest.mark.parametrize("cell", [LSTMCell(), GRUCell()])
def test_stacks_directions_and_padding_match_the_reference(cuda, cell, persistent, shape):
    check_layer(cell, type(cuda)(persistent), shape, layers=2, both=True, ragged=True)


def test_weights_split_between_registers_and_shared_memory_give_the_same(cuda, monkeypatch):
    from seqlab.arch.backends.cuda import persistent

    monkeypatch.setattr(persistent, "plan", lambda *_: persistent.Plan(hidden=5, threads=15, in_registers=3))
    check_layer(GRUCell(), cuda, (3, 2, 2, 5), ragged=True)


def test_a_product_over_several_tiles_and_slices_is_right(cuda):
    from seqlab.arch.backends.cuda import stepwise

    rng, buffers = np.random.default_rng(0), Buffers(cuda)
    rows, depth, columns = stepwise.ROWS + 1, 4 * stepwise.DEPTH + 1, stepwise.COLUMNS + 3
    a, b = rng.standard_normal((rows, depth + 2)), rng.standard_normal((depth, columns))
    blocks, count, span = stepwise.slicing(rows, depth, columns, processors=3)
    slices = cuda.empty(count, rows, columns)
    stepwise.sliced_product.launch(
        blocks, buffers.copy("a", a), depth + 2, buffers.copy("b", b), slices, rows, depth, columns, span
    )
    assert count > 1 and span > stepwise.DEPTH
    assert_close(cuda.host(slices).sum(axis=0), a[:, :depth] @ b, 1e-5)


def test_a_graph_is_replayed_with_new_data_and_lengths(cuda, monkeypatch):
    recorded, record = [], cuda.device.record
    monkeypatch.setattr(cuda.device, "record", lambda launches: recorded.append(1) or record(launches))
    from seqlab.arch.bodies.stack import RecurrentStack
    from seqlab.arch.parameters import Parameters

    rng, stacks = np.random.default_rng(0), []
    for backend in (type(cuda)(persistent=False), get_backend("numpy")):
        stack = RecurrentStack(backend, LSTMCell(), 2, 3)
        with Parameters(backend, stack.parameters()).on_host():
            stack.initialise(np.random.default_rng(1), "uniform", None)
        stacks.append((backend, stack, Buffers(backend)))
    for lengths in ([2, 1], [1, 2], [2, 2], [0, 1]):
        x, results = rng.standard_normal((4, 2)), []
        for backend, stack, buffers in stacks:
            y, dx = buffers.get("y", 4, 3), buffers.get("dx", 4, 2)
            stack.forward(buffers.copy("x", x), np.array(lengths), buffers.zeros("state", 1, 2, 6), y)
            stack.backward(y, buffers.zeros("d_state", 1, 2, 6), dx)
            results.append(backend.host(dx))
        assert_close(*results, 1e-4)
    assert len(recorded) == 2


def test_device_arrays_stay_on_the_device(cuda):
    layer, x = LSTM(2, 3, backend=cuda), Buffers(cuda).copy("x", np.ones((2, 1, 2)))
    y, state = layer.forward(x)
    assert all(map(cuda.owns, (y, *state, layer.backward(y), layer.forward(x, state)[0])))


@pytest.mark.parametrize("size", [1e-3, 1e30])
def test_the_norm_survives_squares_too_large_for_float32(cuda, size):
    values = size * np.random.default_rng(0).standard_normal((1, 40 if SIMULATED else 10**7))
    cuda.norm(Buffers(cuda).copy("values", values), norm := cuda.empty(1, 1))
    assert cuda.host(norm).item() == pytest.approx(np.linalg.norm(values), 1e-5)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    words = [f"{a} {b}{' c' * (a < b)}" for a in "abcd" for b in "abc"]
    (folder / "labels.csv").write_text(
        "text,label\n" + "".join(f"{text},{'xy'[n % 2]}\n" for n, text in enumerate(words))
    )
    (folder / "tags.conll").write_text(
        "\n".join("".join(f"{word} B-{word}\n" for word in text.split()) for text in words)
    )
    (folder / "pairs.csv").write_text(
        "source,target\n" + "".join(f"{text} x{n},{text[0]} x{n}\n" for n, text in enumerate(words))
    )
    (folder / "series.csv").write_text("\n".join(map(str, np.sin(np.arange(20)))))
    (folder / "text.txt").write_text("abc bca cab\n" * 9)
    return folder


TINY = {"hidden": 2, "batch": 2, "steps": 3, "check_every": 3, "dropout": 0.2}


def tiny(**given):
    """With whichever of the other small sizes apply."""
    used = resolve([TINY, given], alone=True).used()
    return TINY | {key: 2 for key in ("embedding", "length", "window") if key in used} | given


@pytest.mark.parametrize(
    ("arch", "file", "settings"),
    [
        ("lstm", "text.txt", {"tied": True, "layers": 2}),
        ("gru", "labels.csv", {"bidirectional": True}),
        ("rnn", "series.csv", {"optimiser": "sgd", "l1": 0.01, "l2": 0.01, "clip": 0.1}),
        ("rnn", "series.csv", {"optimiser": "muon", "warmup": 0.5}),
        ("rnn", "series.csv", {"optimiser": "soap", "steps": 3}),
        ("ffnn", "labels.csv", {}),
        ("ffnn", "text.txt", {}),
        ("hlbl", "text.txt", {"classes": 2}),
        ("rnn-lu", "tags.conll", {}),
        ("transformer", "text.txt", {"layers": 1, "heads": 1, "optimiser": "sgd"}),
        ("transformer", "tags.conll", {"layers": 1, "heads": 2, "positions": "sinusoidal", "optimiser": "sgd"}),
        ("dots-rnn", "labels.csv", {}),
        ("tcn", "text.txt", {"kernel": 2, "layers": 2, "embedding": 3}),
        ("indrnn", "series.csv", {"learning_rate": 0.3}),
        ("pointer", "pairs.csv", {"beam": 2, "optimiser": "sgd"}),
        ("gru", "series.csv", {"length": 3, "recompute_above": 0}),
    ],
)
def test_training_matches_the_reference(files, tmp_path, arch, file, settings):
    names = ("cuda", "numpy")
    ours, reference = (
        seqlab.train(backend=b, save=tmp_path / b, **tiny(arch=arch, data=files / file, **settings)) for b in names
    )
    assert (ours.valid_score, ours.test_score) == pytest.approx((reference.valid_score, reference.test_score), 1e-3)
    for learnt, expected in zip(*(seqlab.load(tmp_path / name).checkpoint.weights.values() for name in names)):
        assert_close(learnt, expected, 1e-3)


def test_a_pytorch_module_trains_on_the_device_as_on_the_host(torch, files):
    from torch_modules import Recurrent

    ours, reference = (
        seqlab.train(backend=backend, **tiny(arch=Recurrent, data=files / "text.txt")) for backend in ("cuda", "numpy")
    )
    assert ours.test_score == pytest.approx(reference.test_score, 1e-3)


def test_a_training_step_reads_nothing_back(cuda, monkeypatch):
    settings = complete({"arch": "lstm", "task": "copy", "symbols": 1, "backend": "cuda", "length": 2, **TINY})
    trainer = settings.learner()
    monkeypatch.setattr(cuda.device, "download", None)
    loss = trainer.step()
    assert cuda.owns(loss) and float(loss) == pytest.approx(settings.but(backend="numpy").learner().step(), 1e-4)


def test_a_run_out_of_device_memory_fails_with_its_size_and_is_reported(cuda, files, monkeypatch):
    from seqlab.study.job import Job

    def full(shape):
        raise MemoryError

    monkeypatch.setattr(cuda.device, "empty", full)
    record, *_ = Job(complete({"arch": "lstm", "data": files / "series.csv", "backend": "cuda"}), scored=True).run()
    assert record.status == "failed" and "no room for another" in record.error and "GB" in record.error


def test_a_study_runs_on_the_device_and_names_it(cuda, files, tmp_path):
    (tmp_path / "study.toml").write_text(
        f"architectures = ['gru']\nspeed_lengths = []\ntasks = [{{data = '{files / 'series.csv'}'}}]"
    )
    results = seqlab.compare(tmp_path / "study.toml", tmp_path, backend="cuda", seeds=1, trials=1, length=2, **TINY)
    assert results["status"].tolist() == ["finished"] and cuda.device_name in results["machine"][0]


def test_without_a_gpu_there_is_one_line_and_no_fallback():
    done = command(
        "train",
        "--arch",
        "rnn",
        "--task",
        "adding",
        "--backend",
        "cuda",
        NUMBA_ENABLE_CUDASIM="0",
        CUDA_VISIBLE_DEVICES="",
    )
    assert (done.returncode, done.stderr.count("\n")) == (1, 1) and "no NVIDIA GPU" in done.stderr


def test_a_simulator_is_never_timed():
    assert "simulator's time" in command("speed", "--backend", "cuda", NUMBA_ENABLE_CUDASIM="1").stderr
