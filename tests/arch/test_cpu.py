import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_close, python
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import coo_array

import seqlab.arch
from seqlab.arch import LSTM, Adam, functions, get_backend

sizes = st.sampled_from([1, 5, 6, 13, 16, 47, 64, 65, 257, 400])


@settings(max_examples=60)
@given(sizes, sizes, sizes, st.booleans(), st.booleans(), st.booleans())
def test_the_matrix_product_matches_numpy(rows, depth, columns, a_transposed, b_transposed, add):
    rng = np.random.default_rng(0)
    a, b, c = (
        rng.standard_normal(shape, np.float32) for shape in ((rows, depth), (depth, columns), (rows, columns + 3))
    )
    expected = c.copy()
    expected[:, :columns] = a.astype(float) @ b + add * c[:, :columns]
    get_backend("cpu").matmul(
        np.asfortranarray(a) if a_transposed else a, np.asfortranarray(b) if b_transposed else b, c[:, :columns], add
    )
    assert_close(c, expected, 1e-5)


@pytest.mark.parametrize("name", ["sigmoid", "tanh", "exp", "relu", "log"])
def test_simd_functions_keep_relative_precision_and_pass_nan_on(name):
    x = np.append(np.linspace(-80, 80, 10_000), [1e-20, np.nan]).astype(np.float32)[None]
    function, y = getattr(functions, name), np.empty_like(x)
    get_backend("cpu").map(function, [x], [y])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(y, function(x.astype(float)), rtol=1e-6)


def has_denormals(array):
    return bool(((array != 0) & (np.abs(array) < np.finfo(np.float32).tiny)).any())


def test_no_denormal_is_made_so_time_cannot_depend_on_the_values():
    tiny = np.float32(1e-38) / np.float32(10)  # 0 if the caller flushes denormals itself
    layer, dy = LSTM(8, 64), np.zeros((900, 32, 64), np.float32)
    layer.parameters.values[...], dy[-1] = -0.1, 1
    layer.forward(np.full((900, 32, 8), -0.1))
    dx = layer.backward(dy)
    assert dx[-1].all() and not dx[0].any() and not has_denormals(dx)

    optimiser = Adam(layer.parameters)
    for _ in range(1000):
        optimiser.step(1e-3)
        layer.parameters.gradients.fill(0)
        assert not has_denormals(optimiser.moments[0])
    assert np.float32(1e-38) / np.float32(10) == tiny  # the caller's mode is as it was


CHECK = """
import numpy as np
from seqlab.arch import GRU
from seqlab.arch.backends.cpu.jit import LANES
x = np.random.default_rng(0).standard_normal((20, 9, 21))
cpu, reference = (GRU(21, 70, backend=name, seed=0) for name in ("cpu", "numpy"))
dx, wanted = (layer.backward(layer.forward(x)[0]) for layer in (cpu, reference))
assert np.abs(dx - wanted).max() < 1e-4 * np.abs(wanted).max()
print(LANES, wanted.sum())
"""


def test_an_edited_cell_takes_effect_and_a_second_process_compiles_nothing(tmp_path):
    shutil.copytree(Path(seqlab.arch.__file__).parent, tmp_path / "seqlab" / "arch")
    (tmp_path / "seqlab" / "__init__.py").touch()
    shutil.copy(seqlab.errors.__file__, tmp_path / "seqlab")
    before = python("-c", CHECK, cwd=tmp_path, NUMBA_CACHE_DIR=str(tmp_path))
    cell = tmp_path / "seqlab" / "arch" / "cells" / "gru.py"
    cell.write_text(cell.read_text().replace("sigmoid(z.r)", "sigmoid(z.r + 1)"))
    after = python("-c", CHECK, cwd=tmp_path, NUMBA_CACHE_DIR=str(tmp_path))
    assert before.stderr.startswith("Compiling") and after.stderr == ""
    assert before.stdout != after.stdout


def test_avx2_kernels_are_right(tmp_path):
    from seqlab.arch.backends.cpu.jit import LANES

    if LANES < 8:
        pytest.skip("needs a processor with AVX2")
    done = python("-c", CHECK, NUMBA_CPU_NAME="haswell", NUMBA_CPU_FEATURES="", NUMBA_CACHE_DIR=str(tmp_path))
    assert done.stdout.startswith("8 ")


@settings(max_examples=40)
@given(sizes, sizes, sizes)
def test_a_product_with_its_activation_matches_numpy(rows, depth, columns):
    rng = np.random.default_rng(0)
    a, b, row = (rng.standard_normal(shape, np.float32) for shape in ((rows, depth), (depth, columns), (1, columns)))
    out = np.empty((rows, columns), np.float32)
    get_backend("cpu").matmul_then(functions.product, a, b, row, out)
    assert_close(out, a.astype(float) @ b * row, 1e-5)


def test_a_sparse_product_shared_between_threads_matches_scipy():
    rng = np.random.default_rng(0)
    rows, columns, entries = rng.integers(0, 37, 3000), rng.integers(0, 90, 3000), rng.random((1, 3000), np.float32)
    b, out = rng.standard_normal((90, 50), np.float32), np.ones((37, 50), np.float32)
    get_backend("cpu").sparse_matmul(rows, columns, entries, b, out)
    assert_close(out, 1 + coo_array((entries[0].astype(float), (rows, columns))) @ b, 1e-5)


@given(st.lists(st.integers(0, 50), min_size=4, max_size=20), st.integers(1, 4), st.booleans())
def test_a_schedule_has_each_real_token_once_in_groups_of_about_equal_work(lengths, groups, reverse):
    from seqlab.arch.backends.cpu.schedule import make_schedule

    starts, places, _ = make_schedule(np.array(lengths), groups, reverse)
    tokens = [places[own[1] : own[-1]] for own in starts]
    assert sorted(np.concatenate(tokens)) == list(np.flatnonzero(np.arange(50)[:, None] < lengths))
    assert np.ptp([len(own) for own in tokens]) <= 1.6 * max(lengths)


def test_one_long_sequence_gets_a_thread_to_itself():
    from seqlab.arch.backends.cpu.schedule import make_schedule

    starts, places, _ = make_schedule(np.array([10, 10, 100, 10, 10]), 2, False)
    assert places[starts[0, 0] : starts[0, 1]].tolist() == [2]
