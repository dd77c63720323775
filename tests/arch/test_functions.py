"""The functions that cells are written with, and the cells on inputs far from the usual."""

import pickle

import numpy as np
import pytest

from seqlab import InputError, arch
from seqlab.arch import Cell, Named, Recurrent, get_backend
from seqlab.arch.cells import CELLS, MATRIX_CELLS, ElmanCell

SIZES = np.concatenate([np.geomspace(1e-37, 3e38, 3000), np.linspace(0, 104, 3000)])
WHOLE_RANGE = np.concatenate([SIZES, -SIZES]).astype(np.float32)[None]
FUNCTIONS = {name: getattr(arch, name) for name in "sigmoid tanh relu silu softplus exp log sqrt sin cos".split()}  # noqa: SIM905
FUNCTIONS |= {
    "minimum": lambda x: arch.minimum(x, 1e9),
    "maximum": lambda x: arch.maximum(-1e30, x),
    "maximum of two": lambda x: arch.maximum(x, 1e-9 * x),
}


def on_the_cpu(function, x):
    get_backend("cpu").map(function, (x,), (y := np.empty_like(x),))
    return y


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_agrees_with_float64_over_the_whole_range_of_float32(name):
    with np.errstate(all="ignore"):
        expected = FUNCTIONS[name](WHOLE_RANGE.astype(float)).astype(np.float32)
    near_zero = 1e-6 if name in ("sin", "cos") else 1e-35
    np.testing.assert_allclose(on_the_cpu(FUNCTIONS[name], WHOLE_RANGE), expected, rtol=2e-6, atol=near_zero)


def test_the_log_of_a_small_softplus_is_its_argument():
    x = np.float32([[-17, -60]])
    assert on_the_cpu(lambda x: arch.log(arch.softplus(x)), x) == pytest.approx(x)


def test_maximum_lets_a_nan_through_from_either_side():
    x = np.float32([[np.nan]])
    assert np.isnan(
        [on_the_cpu(lambda x: arch.maximum(x > 0, x), x), on_the_cpu(lambda x: arch.maximum(x, 0), x)]
    ).all()


@pytest.mark.parametrize("make", [*CELLS.values(), *MATRIX_CELLS.values()])
def test_gradients_stay_finite_on_huge_inputs(make):
    layer = Recurrent(make(), 4, 16, seed=0)
    for deviation in (100, 1000):
        y, _ = layer.forward(deviation * np.random.default_rng(0).standard_normal((50, 8, 4)))
        results = y, layer.backward(np.ones_like(y)), *layer.grad_dict().values()
        assert all(np.isfinite(array).all() for array in results)


@pytest.mark.parametrize("cell", [ElmanCell("relu"), *(make() for make in (CELLS | MATRIX_CELLS).values())])
def test_every_layer_pickles(cell):
    layer, x = Recurrent(cell, 3, 4, backend="numpy"), np.ones((2, 1, 3))
    assert np.array_equal(pickle.loads(pickle.dumps(layer)).forward(x)[0], layer.forward(x)[0])


@pytest.mark.parametrize(
    ("declared", "idle"),
    [({"input_gates": ("a", "b", "c")}, "c"), ({"unit_weights": ("u",)}, "u"), ({"input_gates": ("a", "b")}, "b")],
)
def test_a_gate_or_weight_that_never_reaches_the_output_is_refused(declared, idle):
    def step(self, z, before):
        return Named(h=z.a if idle == "b" else z.a + before.s, s=z.b)

    members = {"input_gates": ("a", "b"), "state_gates": (), "states": ("h", "s"), "step": step} | declared
    with pytest.raises(InputError, match=f"never depends on z.{idle}"):
        Recurrent(type("Idle", (Cell,), members)(), 2, 3)
