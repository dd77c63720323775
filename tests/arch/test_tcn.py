import itertools

import numpy as np
import pytest
from helpers import assert_close, build

from seqlab.datasets import Batch
from seqlab.settings.resolve import complete


def torch_tcn(torch, w, x, layers, kernel):
    """On (batch, channels, time), with PyTorch's own convolution."""
    functional = torch.nn.functional
    for depth in range(layers):
        branch, name = x, f"body.l{depth}"
        for n in range(2):
            W = (
                torch._weight_norm(w[f"{name}.conv{n}.W"], w[f"{name}.conv{n}.length"], 1)
                .view(kernel, branch.shape[1], -1)
                .permute(2, 1, 0)
            )
            padded = functional.pad(branch, ((kernel - 1) * 2**depth, 0))
            branch = functional.conv1d(padded, W, w[f"{name}.conv{n}.b"][0], dilation=2**depth).relu()
        if f"{name}.shortcut.W" in w:
            x = functional.conv1d(x, w[f"{name}.shortcut.W"].T[..., None], w[f"{name}.shortcut.b"][0])
        x = (x + branch).relu()
    return x


@pytest.mark.parametrize(("layers", "kernel", "embedding"), [(1, 2, 7), (3, 3, 5), (6, 4, 19)])
def test_loss_and_gradients_match_pytorch(torch, backend, layers, kernel, embedding):
    settings = complete(
        {"arch": "tcn", "task": "copy", "hidden": 19, "layers": layers, "kernel": kernel, "embedding": embedding}
    )
    model, rng, lengths = build(settings, backend.name), np.random.default_rng(0), np.array([23, 1, 9])
    batch = Batch(rng.integers(0, 10, (23, 3)), rng.integers(0, 8, lengths.sum()), lengths)
    w = {name: torch.tensor(array, dtype=torch.float64, requires_grad=True) for name, array in model.weights().items()}
    y = torch_tcn(torch, w, w["encoder.E"][batch.inputs].permute(1, 2, 0), layers, kernel).permute(2, 0, 1)
    logits = y[np.arange(23)[:, None] < lengths] @ w["head.W"] + w["head.b"]
    (loss := torch.nn.functional.cross_entropy(logits, torch.tensor(batch.targets))).backward()
    assert model.learn(batch) == pytest.approx(loss.item(), 1e-5)
    for name, theirs in w.items():
        assert_close(model.named_parameters()[name].gradient, theirs.grad, 1e-4)


def test_a_stream_gives_the_same_answers_however_it_is_cut(backend):
    model = build(complete({"arch": "tcn", "task": "pydoc", "hidden": 9, "length": 12}), backend.name)
    tokens, cuts = np.random.default_rng(0).integers(0, 50, (30, 2)), itertools.pairwise([0, 1, 2, 13, 14, 30])
    pieces = [model.probabilities(Batch(tokens[start:stop], None, continues=start > 0)) for start, stop in cuts]
    assert_close(np.concatenate(pieces), model.probabilities(Batch(tokens, None)), 1e-5)


@pytest.mark.parametrize("length", [2, 5, 6, 29, 30, 61, 62])
def test_by_default_it_has_the_fewest_blocks_that_reach_the_first_step(length):
    def reaches(**given):
        settings = complete({"arch": "tcn", "task": "adding", "length": length, **given})
        gradient = build(settings, "numpy").input_gradient(next(settings.load_task().train_batches(8, 0)))
        return settings.architecture.layers, gradient[0].any()

    layers, reached = reaches()
    assert reached and (layers == 1 or not reaches(layers=layers - 1)[1])
