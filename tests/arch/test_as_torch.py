"""Our layers as PyTorch modules."""

import copy

import numpy as np
import pytest
from helpers import assert_close
from papers import ChoGRU

from seqlab import InputError
from seqlab.arch import GRU, LSTM, Recurrent, as_torch
from seqlab.arch.cells import MATRIX_CELLS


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
    with pytest.raises(InputError, match="float64"):
        as_torch(layer)(x.double())


def test_other_weights_leave_the_modules_own_untouched(torch):
    module, x = as_torch(LSTM(3, 4, seed=0)), torch.ones(5, 2, 3)
    before = module(x)[0].detach()
    zeros = {name: torch.zeros_like(weight) for name, weight in module.named_parameters()}
    assert not torch.func.functional_call(module, zeros, x)[0].any()
    torch.nn.utils.parametrize.register_parametrization(module, "U_l0", torch.nn.Dropout(0.5))
    module(x)[0].sum().backward()
    assert module.parametrizations.U_l0.original.grad.any() and torch.equal(module.eval()(x)[0], before)


def test_a_copy_made_after_a_step_shares_the_new_weights_with_its_own_layer(torch):
    module, x = as_torch(GRU(3, 4, seed=0)), torch.ones(5, 2, 3)
    for _ in range(2):
        module(x)[0].sum().backward()
        torch.optim.SGD(module.parameters(), 0.1).step()
        expected, module = module(x)[0].detach(), copy.deepcopy(module)
        assert_close(module.layer.forward(x.numpy())[0], expected, 1e-6)


def test_under_autocast_it_computes_in_its_own_precision(torch):
    before, module = torch.nn.Linear(3, 3), as_torch(GRU(3, 4))
    with torch.autocast("cpu"):
        y, _ = module(before(torch.ones(5, 2, 3)))
    y.sum().backward()
    assert y.dtype == torch.float32 and before.weight.grad.any()


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_what_it_cannot_do_is_refused(torch, tmp_path):
    module, x = as_torch(GRU(3, 4)), torch.ones(5, 2, 3, requires_grad=True)
    with pytest.raises(InputError, match="no second derivative"):
        torch.autograd.grad(module(x)[0].sum(), x, create_graph=True)
    with pytest.raises(InputError, match="cannot be traced"):
        torch.onnx.export(module.requires_grad_(False), (x.detach(),), tmp_path / "layer.onnx", dynamo=False)
    with pytest.raises(InputError, match='"numpy" is float64'):
        module.double()(x.double())
