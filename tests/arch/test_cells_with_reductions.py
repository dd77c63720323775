"""Cells with sines, norms over their units, and a second product."""

import numpy as np
import pytest
from helpers import assert_close, assert_layers_agree
from papers import PAPERS

from seqlab.arch import Cell, Named, Recurrent
from seqlab.arch.cells import MATRIX_CELLS
from seqlab.errors import InputError


@pytest.mark.parametrize("make", PAPERS)
def test_a_published_cell_matches_pytorch(torch, backend, make):
    cell, rng = make(), np.random.default_rng(0)
    layer, x, dy = (
        Recurrent(cell, 3, 19, backend=backend, seed=0),
        rng.normal(size=(7, 2, 3)),
        rng.normal(size=(7, 2, 19)),
    )
    named = {name: torch.tensor(array).double().requires_grad_() for name, array in layer.state_dict().items()}
    w, given = (
        {name[:-3].removeprefix("weight_"): array for name, array in named.items()},
        torch.tensor(x, requires_grad=True),
    )
    states, outputs = [torch.zeros(2, 19).double()] * len(cell.states), []
    for step in given:
        from_input = dict(zip(cell.input_gates, (step @ w["ih"].T + w["bias_ih"]).split(19, 1)))
        from_state = dict(zip(cell.state_gates, (states[0] @ w["hh"].T + w["bias_hh"]).split(19, 1)))
        states = cell.in_torch(torch, from_input, from_state | dict(zip(cell.states, states)), w)
        outputs.append(states[0])
    torch.stack(outputs).backward(torch.tensor(dy))
    assert_close(layer.forward(x)[0], torch.stack(outputs).detach(), 1e-4)
    assert_close(layer.backward(dy), given.grad, 1e-4)
    for name, gradient in layer.grad_dict().items():
        if gradient.size:
            assert_close(gradient, named[name].grad, 1e-4)


@pytest.mark.parametrize("make", PAPERS[:3])
def test_padding_reverse_time_and_threads_change_nothing(make):
    assert_layers_agree(make(), "cpu", (30, 9, 4, 21), num_layers=2, bidirectional=True)


@pytest.mark.parametrize("cell", [PAPERS[1](), MATRIX_CELLS["mlstm"]()])
def test_a_sequence_gives_the_same_alone_and_among_longer_ones(cell):
    layer, x = (
        Recurrent(cell, 2, 4, bidirectional=True, backend="numpy", seed=0),
        np.random.default_rng(0).random((6, 2, 2)),
    )
    alone, d_alone = layer.forward(x[:3, :1])[0], layer.backward(np.ones((3, 1, 8)))
    x[3:, 0] = np.nan
    assert_close(layer.forward(x, lengths=[3, 6])[0][:3, :1], alone, 1e-12)
    assert_close(layer.backward(np.ones((6, 2, 8)))[:3, :1], d_alone, 1e-12)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda self, z, before: Named(h=(z.a @ z.V) @ z.V), "only once"),
        (lambda self, z, before: Named(h=z.a @ before.h), "one of the cell's `matrices`"),
        (lambda self, z, before: Named(h=z.a), "never multiplies by z.V"),
    ],
)
def test_a_misused_matrix_is_named(step, message):
    make = type("Mine", (Cell,), {"input_gates": ("a",), "state_gates": (), "matrices": ("V",), "step": step})
    with pytest.raises(InputError, match=message):
        Recurrent(make(), 2, 3, backend="numpy")
