"""Layers and models between threads and processes, and as copies."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import pytest
from helpers import python

import seqlab
from seqlab.arch import GRU, LSTM, SGD
from seqlab.arch.backends.cpu import CpuBackend
from seqlab.errors import InputError
from seqlab.settings.resolve import complete

COPIERS = [copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))]

FORKS = """
import multiprocessing, numpy as np
from seqlab.arch import LSTM

def total(layer):
    y, _ = layer.forward(np.ones((20, 16, 300)))
    return float(layer.backward(y).sum())

def inherited(_):
    return total(layer), total(LSTM(300, 300, seed=0))

if __name__ == "__main__":
    layer = LSTM(300, 300, seed=0)
    expected = total(layer)
    for method in {"fork", "spawn", "forkserver"} & set(multiprocessing.get_all_start_methods()):
        with multiprocessing.get_context(method).Pool(2) as pool:
            assert pool.map_async(total, [layer] * 4).get(120) == [expected] * 4
            if method == "fork":
                assert pool.map_async(inherited, range(4)).get(120) == [(expected, expected)] * 4
    assert total(layer) == expected
"""


def test_a_pool_of_processes_works_after_a_layer_has_run(tmp_path):
    (tmp_path / "forks.py").write_text(FORKS)
    done = python(tmp_path / "forks.py")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("shape", [(12, 9, 20, 40), (6, 2, 20, 420)])  # threads take sequences; or share products
@pytest.mark.parametrize("threads", [2, 3, 16])
def test_any_number_of_shares_gives_the_reference_result_and_the_same_one_each_time(shape, threads):
    x = np.random.default_rng(0).standard_normal(shape[:3])

    def both_ways(layer):
        y, _ = layer.forward(x)
        return [y, layer.backward(y), *layer.grad_dict().values()]

    layer = LSTM(*shape[2:], backend=CpuBackend(threads), seed=0)
    first = both_ways(layer)
    for found, expected in zip(first, both_ways(LSTM(*shape[2:], backend="numpy", seed=0))):
        np.testing.assert_allclose(found, expected, atol=1e-4)
    assert all(map(np.array_equal, first * 20, (part for _ in range(20) for part in both_ways(layer))))


@pytest.mark.parametrize("shared", [True, False])
def test_threads_get_right_outputs(backend, shared):
    xs = np.random.default_rng(0).standard_normal((60, 10, 8, 30))
    layer = GRU(30, 150, backend=backend, seed=0)
    expected = [layer.forward(x)[0] for x in xs]
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda x: (layer if shared else GRU(30, 150, backend=backend, seed=0)).forward(x)[0], xs)
    assert all(map(np.array_equal, found, expected))


def test_going_back_through_another_threads_pass_raises(backend):
    layer = GRU(3, 4, backend=backend)
    y, _ = layer.forward(np.ones((5, 2, 3)))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(layer.backward, y).result()  # handing a pass over is fine
        pool.submit(layer.forward, np.zeros((5, 2, 3))).result()
    for method in (lambda: layer.backward(y), layer.grad_dict, layer.state_grad):
        with pytest.raises(RuntimeError, match="another thread"):
            method()


@pytest.mark.parametrize("copier", COPIERS)
def test_a_copied_layer_learns_as_the_original_does_and_apart_from_it(backend, copier):
    x = np.random.default_rng(0).standard_normal((5, 2, 3))

    def learn(layer, optimiser):
        for _ in range(3):
            layer.backward(layer.forward(x)[0])
            optimiser.step(0.1)
        return layer.forward(x)[0]

    layer = LSTM(3, 4, 2, True, backend=backend)
    before = learn(layer, optimiser := SGD(layer.parameters))
    twin = copier((layer, optimiser))
    with pytest.raises(InputError, match="call forward first"):
        twin[0].backward(before)
    after = learn(*twin)
    assert np.array_equal(layer.forward(x)[0], before) and not np.allclose(after, before)
    assert np.array_equal(learn(layer, optimiser), after)


def test_a_pickled_layer_holds_none_of_its_inputs(backend):
    layer, x = GRU(3, 4, backend=backend), np.full((50, 2, 3), 0.1234, backend.dtype)
    layer.forward(x)
    assert x[0].tobytes() not in pickle.dumps(layer)


@pytest.mark.parametrize("copier", COPIERS)
@pytest.mark.parametrize("arch", ["ffnn", "indrnn", "dots-rnn", "transformer", "tcn", "attention"])
def test_a_copied_model_learns_as_the_original_does(arch, copier):
    task = "reversal" if arch == "attention" else "copy"
    learner = complete({"arch": arch, "task": task, "length": 5, "hidden": 8}).learner()
    learner.step()
    batches = list(islice(learner.batches, 3))

    def losses(model, optimiser):
        return [(model.learn(batch), optimiser.step(0.01)) for batch in batches]

    assert losses(*copier((learner.model, learner.optimiser))) == losses(learner.model, learner.optimiser)


@pytest.fixture(scope="module")
def reviews(tmp_path_factory):
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("reviews") / "reviews.csv"
    texts = [rng.choice(["good", "bad", "film", "plot"], rng.integers(2, 12)).tolist() for _ in range(200)]
    texts[::60] = [["film", "good"] * 900] * 4
    rows = [f"{' '.join(words)} n{n},{'yes' if 'good' in words else 'no'}" for n, words in enumerate(texts)]
    path.write_text("\n".join(["text,label", *rows]))
    return path, [" ".join(words) for words in texts]


def test_a_loaded_model_predicts_alike_in_threads_as_a_copy_and_beside_long_texts(reviews, tmp_path):
    path, texts = reviews
    seqlab.train(data=path, arch="gru", hidden=16, steps=20, save=tmp_path / "model")
    model = seqlab.load(tmp_path / "model")
    alone = [model.predict(text)[0] for text in texts]
    with ThreadPoolExecutor(4) as pool:
        assert [answer for (answer,) in pool.map(model.predict, texts)] == alone
    for copier in COPIERS:
        together = [answer["probabilities"] for answer in copier(model).predict(texts)]
        assert together == [pytest.approx(answer["probabilities"], abs=1e-5) for answer in alone]


@pytest.mark.parametrize("arch", ["lstm", "transformer"])
def test_a_batch_in_pieces_has_the_gradient_of_the_whole(reviews, arch):
    learner = complete({"data": reviews[0], "arch": arch, "hidden": 8, "dropout": 0, "batch": 8}).learner()
    batch, model = learner.task.largest_batch(8), learner.model
    pieces = learner.task.pieces(batch)
    assert len(pieces) > 1 and sum(piece.inputs.size for piece in pieces) <= 2 * batch.tokens
    whole = model.learn(batch), model.parameters.gradients.copy()
    assert learner.step(batch) == pytest.approx(whole[0], rel=1e-5)
    np.testing.assert_allclose(model.parameters.gradients, whole[1], atol=1e-5)
