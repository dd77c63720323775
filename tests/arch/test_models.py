import numpy as np
import pytest
from helpers import assert_close, finite_differences

from seqlab import arch
from seqlab.arch.cells import GRUCell
from seqlab.arch.parameters import Parameter, Parameters
from seqlab.arch.parts.heads import HEADS
from seqlab.datasets import Batch
from seqlab.errors import InputError

TOKENS = np.array([[0, 3, 1], [2, 0, 4], [0, 1, 1], [4, 2, 0], [1, 1, 3]])
LENGTHS = np.array([5, 2, 4])


def make_model(backend, body="gru", loss="softmax", readout="last", dropout=0.0, both=True):
    backend = arch.get_backend(backend)
    if body == "gru":
        middle = arch.RecurrentBody(backend, GRUCell(), 3, 2, 2, both, dropout)
    else:
        middle = arch.WindowBody(backend, 3, 4, 2, 2, body, dropout)
    model = arch.Model(
        arch.Embedding(backend, 5, 3), middle, HEADS[loss](backend, middle.output_size, 3), readout, dropout
    )
    model.initialise(np.random.default_rng(0))
    model.parameters.values += 0.01  # off ReLU's corner
    return model


def make_batch(loss="softmax", readout="last"):
    answers, rng = LENGTHS.sum() if readout == "steps" else 3, np.random.default_rng(1)
    return Batch(
        TOKENS, rng.integers(0, 3, answers) if loss == "softmax" else rng.integers(0, 2, (answers, 3)), LENGTHS
    )


@pytest.mark.parametrize("readout", ["last", "steps", "pooled"])
@pytest.mark.parametrize(
    ("body", "loss"), [("gru", "softmax"), ("tanh", "sigmoid"), ("relu", "squared"), ("sigmoid", "softmax")]
)
def test_a_whole_model_with_dropout_matches_finite_differences_on_both_back_ends(body, loss, readout):
    reference, fast = (make_model(name, body, loss, readout, 0.2) for name in ("numpy", "cpu"))
    batch = make_batch(loss, readout)
    assert fast.learn(batch, np.random.default_rng(2)) == pytest.approx(
        reference.learn(batch, np.random.default_rng(2)), 1e-5
    )
    gradients = reference.parameters.gradients.copy()
    assert_close(fast.parameters.gradients, gradients, 1e-4)
    expected = finite_differences(lambda: reference.learn(batch, np.random.default_rng(2)), reference.parameters.values)
    assert_close(gradients, expected, 1e-6)


def test_losses_match_pytorch(torch, backend):
    functional, features = torch.nn.functional, np.random.default_rng(0).standard_normal((3, 4)).astype(backend.dtype)
    peers = {
        "softmax": lambda y, t: functional.cross_entropy(y, t, reduction="none"),
        "sigmoid": lambda y, t: functional.binary_cross_entropy_with_logits(y, t.to(y), reduction="none").sum(1),
        "squared": lambda y, t: ((y - t) ** 2).sum(1),
    }
    for loss, peer in peers.items():
        head, targets = make_model(backend, loss=loss).head, make_batch(loss).targets
        outputs = 50 * features @ head.dense.W.value + head.dense.b.value  # large enough to overflow a plain exp
        assert_close(head.evaluate(50 * features, targets)[0], peer(torch.tensor(outputs), torch.tensor(targets)), 1e-5)


def test_a_head_that_works_in_blocks_gives_the_same_gradient(backend):
    whole, blocks = (make_model(backend, readout="steps") for _ in range(2))
    blocks.head.rows_at_once = 4
    assert blocks.learn(make_batch(readout="steps")) == pytest.approx(whole.learn(make_batch(readout="steps")))
    assert_close(blocks.parameters.gradients, whole.parameters.gradients, 1e-5)


def test_a_classifier_reads_each_directions_own_final_state():
    backend = arch.get_backend("numpy")
    body = arch.RecurrentBody(backend, GRUCell(), 3, 2, 1, True)
    models = [arch.Model(arch.OneHot(backend, 3), body, HEADS["squared"](backend, 4, 4), r) for r in ("last", "steps")]
    models[0].initialise(np.random.default_rng(0))
    models[0].head.dense.W.value[...] = np.eye(4)
    models[1].head = models[0].head
    last, steps = (model.predict(Batch(np.array([[0], [1], [2]]), None)) for model in models)
    assert_close(last[0], np.concatenate([steps[-1, :2], steps[0, 2:]]), 1e-12)


@pytest.mark.parametrize("body", ["gru", "tanh"])
@pytest.mark.parametrize("readout", ["last", "pooled"])
def test_an_example_gets_the_same_answer_in_any_order_and_company(backend, body, readout):
    model = make_model(backend, body, "squared", readout, dropout=0.5)
    padded = np.where(np.arange(5)[:, None] < LENGTHS, TOKENS, 999)
    together = model.predict(Batch(padded, None, LENGTHS))
    for b in (2, 0, 1):
        assert_close(model.predict(Batch(TOKENS[: LENGTHS[b], b : b + 1], None))[0], together[b], 1e-5)


def test_token_zero_is_a_token_and_not_padding(backend):
    model = make_model(backend)
    model.learn(Batch(np.zeros((3, 1), int), np.array([1])))
    assert model.encoder.E.gradient[0].any() and not model.encoder.E.gradient[1:].any()


@pytest.mark.parametrize("body", ["gru", "tanh"])
def test_truncated_bptt_carries_the_state(backend, body):
    model = make_model(backend, body, "squared", "steps", both=False)
    pieces = [model.predict(Batch(TOKENS[at : at + 1], None, continues=at > 0)) for at in range(5)]
    assert_close(np.concatenate(pieces), model.predict(Batch(TOKENS, None)), 1e-5)


def test_an_ffnn_remembers_exactly_its_window(backend):
    reached = make_model(backend, "tanh").input_gradient(Batch(TOKENS, np.zeros(3, int))).any(axis=(1, 2))
    assert reached.tolist() == [False, False, False, True, True]


@pytest.mark.parametrize(
    ("tokens", "target", "message"), [(5, 0, "token id 5"), (-1, 0, "token id -1"), (0, 3, "class 3")]
)
def test_an_id_out_of_range_is_refused(tokens, target, message):
    with pytest.raises(InputError, match=f"{message} is out of range"):
        make_model("cpu").learn(Batch(np.full((2, 1), tokens), np.array([target])))


@pytest.mark.parametrize(("name", "options"), [("SGD", {"momentum": 0.9}), ("Adam", {})])
def test_optimisers_with_penalties_and_clipping_match_pytorch(torch, backend, name, options):
    rng, W, b = np.random.default_rng(0), Parameter(3, 7), Parameter(1, 7, is_bias=True)
    parameters = Parameters(backend, {"b": b, "W": W})
    parameters.load({"W": rng.standard_normal((3, 7)), "b": rng.standard_normal((1, 7))})
    theirs = [torch.tensor(parameter.value, requires_grad=True) for parameter in (W, b)]
    ours, peer = (
        getattr(arch, name)(parameters, clip=2.0, l1=0.1, l2=0.2),
        getattr(torch.optim, name)(theirs, 0.05, **options),
    )
    for scale in (0.01, 5, 0.1, 1):
        loss = 0.1 * theirs[0].abs().sum() + 0.1 * (theirs[0] ** 2).sum()
        for parameter, twin in zip((W, b), theirs):
            parameter.gradient[...] = scale * rng.standard_normal(parameter.shape)
            loss = loss + (twin * torch.tensor(parameter.gradient)).sum()
        peer.zero_grad()
        loss.backward()
        assert ours.step(0.05) == pytest.approx(float(torch.nn.utils.clip_grad_norm_(theirs, 2.0)), 1e-5)
        peer.step()
    assert_close(np.vstack([W.value, b.value]), torch.vstack(theirs).detach(), 1e-5)
