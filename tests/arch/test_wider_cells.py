"""Cells with sines, norms over their units, and a second product."""

import copy

import numpy as np
import pytest
from helpers import assert_close, assert_layers_agree
from papers import PAPERS, ChoGRU

from seqlab.arch import GRU, LSTM, Cell, Named, Recurrent, as_torch
from seqlab.arch.cells import MATRIX_CELLS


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
    with pytest.raises(ValueError, match=message):
        Recurrent(make(), 2, 3, backend="numpy")


@pytest.mark.parametrize("cell", [ChoGRU(), MATRIX_CELLS["mlstm"]()])
def test_as_torch_passes_gradcheck_through_two_calls(torch, cell):
    module = as_torch(Recurrent(cell, 2, 2, backend="numpy", seed=0))
    names = [name for name, _ in module.named_parameters()]

    def twice(x, *weights):
        y, state = torch.func.functional_call(module, dict(zip(names, weights)), (x, None, [3, 2]))
        return torch.func.functional_call(module, dict(zip(names, weights)), (y, state))[0]

    given = [torch.randn(3, 2, 2, generator=torch.manual_seed(0)).double(), *module.parameters()]
    assert torch.autograd.gradcheck(twice, [tensor.detach().clone().requires_grad_() for tensor in given])


def test_as_torch_trains_as_nn_lstm_does_and_shares_its_memory(torch):
    theirs, layer, x = torch.nn.LSTM(3, 5), LSTM(3, 5), torch.randn(9, 4, 3)
    layer.load_state_dict({name: tensor.numpy() for name, tensor in theirs.state_dict().items()})
    theirs.bias_hh_l0.requires_grad_(False)  # we learn the sum of the two biases
    ours = as_torch(layer)
    twin, before = copy.deepcopy(ours), ours(x)[0].detach()
    for module in (ours, theirs):
        for _ in range(3):
            module.zero_grad()
            module(x)[0].square().sum().backward()
            torch.optim.SGD(module.parameters(), 0.1).step()
    assert_close(layer.forward(x.numpy())[0], theirs(x)[0].detach(), 1e-4)
    assert_close(twin(x)[0].detach(), before, 1e-6)


def test_as_torch_reads_the_sequence_in_place_and_notices_a_change(torch):
    layer, x = GRU(3, 5), torch.randn(9, 4, 3)
    y, _ = as_torch(layer)(x)
    assert np.shares_memory(layer._segments.x, x.numpy())
    x += 1
    with pytest.raises(RuntimeError, match="inplace"):
        y.sum().backward()
    with pytest.raises(ValueError, match="float64"):
        as_torch(layer)(x.double())
