"""The homework's checks. Each tries an answer's behaviour, and if that is wrong, gives a hint and not the answer."""

import tracemalloc
from collections.abc import Callable
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

import seqlab
from seqlab.arch import RNN
from seqlab.arch.checks import known
from seqlab.arch.functions import sigmoid
from seqlab.arch.plain import attention, lstm
from seqlab.teaching import project
from seqlab.teaching.gradient_check import agree, check_bptt, finite_differences, named_results, require
from seqlab.teaching.project import require_cell, require_solves


def _yes_or_no(loss_and_gradient: Any, rng: np.random.Generator) -> None:
    z = rng.normal(size=6)
    yes = np.array([1.0, 0, 0, 1, 1, 0])
    found = named_results(loss_and_gradient(z.copy(), yes), {"the loss": (), "its gradient": z.shape})
    losses = -np.log(np.where(yes, sigmoid(z), 1 - sigmoid(z)))
    require(not agree(found["the loss"], losses.sum()), "The loss should be the mean over the examples, not their sum.")
    require(
        agree(found["the loss"], losses.mean()), "The loss is wrong. What probability does a right answer of no get?"
    )
    slopes = finite_differences(lambda: loss_and_gradient(z.copy(), yes)[0], z)
    require(
        agree(found["its gradient"], slopes),
        "The loss is right, and the gradient is not its slope. Is it that of the mean?",
    )
    with np.errstate(all="ignore"):
        loss, gradient = loss_and_gradient(np.array([900.0, -900.0]), np.array([0.0, 1.0]))
    require(
        agree(loss, 900) and np.isfinite(gradient).all(),
        "It is right for small scores, and overflows for a score of 900.",
    )


def _sigmoid_layer(backward: Any, rng: np.random.Generator) -> None:
    x, W, dy = rng.normal(size=(4, 3)), rng.normal(size=(3, 3)), rng.normal(size=(4, 3))
    found = named_results(backward(dy, x, sigmoid(x @ W), W), {"dx": x.shape, "dW": W.shape})
    dx, dW = (finite_differences(lambda: np.sum(sigmoid(x @ W) * dy), array) for array in (x, W))
    require(
        agree(found["dW"], dW), "dW is wrong, so there is a bug before it. Is y the sigmoid's input, or its output?"
    )
    require(agree(found["dx"], dx), "dW is right, and dx is not. The shapes fit only because W is square.")


def _tfidf(tfidf: Any, rng: np.random.Generator) -> None:
    from sklearn.feature_extraction.text import TfidfTransformer

    counts = rng.integers(0, 4, (5, 7)) * (rng.random((5, 7)) < 0.6) + np.eye(5, 7)
    found = np.asarray(tfidf(counts.copy()))
    right = TfidfTransformer().fit_transform(counts).toarray()
    require(found.shape == counts.shape, "Return a row for each text and a column for each word.")
    require(agree(np.linalg.norm(found, axis=1), np.ones(5)), "The rows do not have length 1.")
    require(agree(found, right), "The words' weights are wrong. Count the texts that have a word, not its uses.")


def _embedding(backward: Any, rng: np.random.Generator) -> None:
    for ids, hint in (
        ([3, 0, 4], "Each word's row of dE should get that word's gradient."),
        ([3, 0, 3, 3], "It fails when a word comes twice."),
    ):
        d_vectors = rng.normal(size=(len(ids), 2))
        require(agree(backward(np.array(ids), d_vectors, 6), np.eye(6)[ids].T @ d_vectors), hint)


def _clipping(clip: Any, rng: np.random.Generator) -> None:
    gradients = [rng.normal(size=(3, 4)), rng.normal(size=5)]
    whole = np.concatenate([gradient.ravel() for gradient in gradients])

    def clipped(scale: float) -> np.ndarray:
        return np.concatenate([np.ravel(part) for part in clip([scale * gradient for gradient in gradients], 2.0)])

    require(agree(clipped(0.01), 0.01 * whole), "A gradient that is shorter than the cap must stay as it is.")
    length = np.linalg.norm(clipped(10))
    require(
        length > 0 and agree(clipped(10) / length, whole / np.linalg.norm(whole)), "Clipping has changed the direction."
    )
    require(agree(length, 2), f"The direction is right, but with a cap of 2 the length is {length:.3g}.")
    require(agree(clipped(0), 0 * whole), "A gradient of zero must stay zero.")


def _lasting_gradient(make_U: Any, rng: np.random.Generator) -> None:
    U = np.asarray(make_U(16, rng))
    layer = RNN(1, 16, backend="numpy")
    require(U.shape == (16, 16), "Return a matrix of shape (size, size).")
    require(np.mean(np.abs(U) > 1e-3) > 0.9, "Most of its entries are zero, so most units do not hear each other.")
    layer.load_state_dict({name: 0 * array for name, array in layer.state_dict().items()} | {"weight_hh_l0": U})
    y, _ = layer.forward(np.zeros((100, 16, 1)))
    layer.backward(np.zeros_like(y), d_state=np.eye(16)[None])
    stretches = np.linalg.svd(U, compute_uv=False)
    one_step = (
        f"One step makes a gradient {stretches.min():.2f} to {stretches.max():.2f} times as long, by its direction."
    )
    require(np.isfinite(layer.state_grad()).all(), f"The gradient explodes. {one_step}")
    factors = np.linalg.svd(layer.state_grad()[0], compute_uv=False)
    require(factors.max() < 2, f"In some direction, the gradient grows too much. {one_step}")
    require(factors.min() > 0.5, f"In some direction, the gradient vanishes. {one_step}")


def _small_cell(make: Any, _: np.random.Generator) -> None:
    require_cell(make, most_gates=2)
    require_solves(make, "adding", lag=200)


def _window(sliding: Any, rng: np.random.Generator) -> None:
    Q, K, V = rng.normal(size=(3, 8, 4))
    require(
        agree(sliding(Q, K, V, 8), attention.forward(Q, K, V)[0]),
        "With a window of the whole length, it should be plain attention.",
    )
    require(agree(sliding(Q, K, V, 1), V), "With a window of 1, a step should see itself and nothing else.")
    right = [
        attention.forward(Q[max(0, t - 2) : t + 1], K[max(0, t - 2) : t + 1], V[max(0, t - 2) : t + 1])[0][-1]
        for t in range(8)
    ]
    require(agree(sliding(Q, K, V, 3), right), "With a window of 3 it is wrong. Do the weights in the window sum to 1?")


def _heads(multi_head: Any, rng: np.random.Generator) -> None:
    Q, K, V = rng.normal(size=(3, 6, 8))
    found = multi_head(Q, K, V, 2)
    changed = V.copy()
    changed[1:] += 1
    require(np.shape(found) == V.shape, "Return an array of the shape of V.")
    require(agree(multi_head(Q, K, changed, 2)[0], found[0]), "The first step's output depends on later steps.")
    right = np.hstack([attention.forward(Q[:, half], K[:, half], V[:, half])[0] for half in (slice(4), slice(4, 8))])
    require(agree(found, right), "A head should get the same columns at every step: the first half, or the second.")


def _no_arrays(gates: Any, rng: np.random.Generator) -> None:
    z, c = rng.normal(size=(4, 200, 100)), rng.normal(size=(200, 100))
    right_c = lstm.sigmoid(z[1]) * c + lstm.sigmoid(z[0]) * np.tanh(z[2])
    right_h = lstm.sigmoid(z[3]) * np.tanh(right_c)
    h = np.zeros_like(c)
    gates(z.copy(), c.copy(), h.copy())  # so that a compiler's memory does not count
    tracemalloc.start()
    try:
        with patch.object(np, "exp", side_effect=AssertionError("It calls np.exp. Use tanh for the sigmoid.")):
            gates(z, c, h)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    require(agree(c, right_c), "c is wrong. It should be updated in place.")
    require(agree(h, right_h), "c is right, and h is not. It should be written in place.")
    require(
        peak < c.nbytes / 2,
        f"The answers are right, but it made new arrays of {peak:,} bytes. NumPy's functions take `out`.",
    )


def _discretise(discretise: Any, _: np.random.Generator) -> None:
    def given(A: float, B: float, delta: float) -> tuple[Any, Any]:
        a, b = named_results(discretise(A, B, delta), {"a": (), "b": ()}).values()
        return a, b

    a, b = given(-2.0, 1.0, 0.7)
    require(not agree(a, 1 - 2 * 0.7), "a is right only for a tiny Δ: the state's slope changes during the step.")
    require(agree(a, np.exp(-2 * 0.7)), "a is wrong. With no input, ds/dt = A s. What is s after a time Δ?")
    require(not agree(b, 0.7), "b is right only for a tiny Δ: what comes in early has decayed by the step's end.")
    for A, B, delta in ((-2.0, 1.0, 0.7), (-0.3, 4.0, 2.0)):
        a, b = given(A, B, delta)
        resting = -B / A
        require(
            agree(a, np.exp(delta * A)) and agree(a * resting + b, resting),
            "A state at the resting point, where A s + B x = 0, should stay there, and it does not. Look at b.",
        )


def _parallel_form(at_once: Any, rng: np.random.Generator) -> None:
    Q, K, V = rng.normal(size=(3, 7, 4))

    def step_by_step(decay: float) -> list[np.ndarray]:
        S = np.zeros((4, 4))
        outputs = []
        for q, k, v in zip(Q, K, V):
            S = decay * S + np.outer(k, v)
            outputs.append(q @ S)
        return outputs

    weights = np.asarray(at_once(Q, K, 1.0))
    require(weights.shape == (7, 7), "Return a matrix of shape (time, time).")
    require(not np.triu(weights, 1).any(), "Some steps have weights on later ones.")
    require(
        agree(weights @ V, step_by_step(1.0)),
        "It is wrong even with no decay. Write y(t) as a sum over the steps so far.",
    )
    require(
        agree(at_once(Q, K, 0.8) @ V, step_by_step(0.8)),
        "With a decay it is wrong. How often has step s decayed by step t?",
    )


def _linear_parity(transition: Any, rng: np.random.Generator) -> None:
    steps = [named_results(transition(bit), {"a": (), "b": ()}) for bit in (0, 1)]
    state, ones = 0.0, 0
    for length, bit in enumerate([1, 0, 1, *rng.integers(0, 2, 10_000)], 1):
        state = float(steps[bit]["a"] * state + steps[bit]["b"])
        ones = ones + bit
        hint = (
            " With no negative a, each input moves the state only one way."
            if min(step["a"] for step in steps) >= 0
            else ""
        )
        require((state > 0.5) == ones % 2, f"It is wrong after {length:,} bits, of which {ones:,} are ones.{hint}")


def _rigged(rates: Any, _: np.random.Generator) -> None:
    chosen = named_results(rates(), {"the RNN's rate": (), "the LSTM's rate": ()}).values()
    require(all(1e-4 <= rate <= 0.1 for rate in chosen), "Both rates must look respectable: from 0.0001 to 0.1.")
    rnn, gated = (
        [
            seqlab.train(arch, "pydoc", params=10_000, steps=200, learning_rate=float(rate), seed=seed).valid_score
            or np.inf
            for seed in range(3)
        ]
        for arch, rate in zip(("rnn", "lstm"), chosen)
    )
    require(
        max(rnn) + 0.2 < min(gated),
        f"The RNN has {np.mean(rnn):.2f} bits and the LSTM {np.mean(gated):.2f}. Look at the curves again.",
    )


class _Run(NamedTuple):
    valid_score: float
    test_score: float


def _fair(compare: Any, _: np.random.Generator) -> None:
    """The runs are made up, so that each way to be unfair gives itself away."""
    rates = [0.001, 0.01, 0.1]
    calls = []
    best = {"rnn": 0.001, "lstm": 0.1}

    def train(arch: str, rate: float, seed: int) -> _Run:
        calls.append((arch, rate, seed))
        return _Run(
            valid_score=2.0 if rate == best[arch] else 3.0, test_score=(1 if rate == 0.01 else 2) + len(calls) / 1000
        )

    found = compare(train, list(best), rates)
    require(
        isinstance(found, dict) and found.keys() == best.keys(),
        "Return a dictionary from each architecture to its test scores.",
    )
    for arch, scores in found.items():
        require(
            {rate for name, rate, _ in calls if name == arch} == set(rates),
            f"The {arch} did not get to try every rate.",
        )
        require(
            np.ndim(scores) == 1 and len(scores) >= 3, "Give each architecture a list of at least three test scores."
        )
        require(all(score % 1 for score in scores), "Those are validation scores, which the choice has made too good.")
        scored = [calls[round(score % 1 * 1000) - 1] for score in scores]
        require(all(rate != 0.01 for _, rate, _ in scored), "The rate was chosen by its test score.")
        require(
            all(call[:2] == (arch, best[arch]) for call in scored),
            f"The {arch} was not scored at its own best rate. Lower is better.",
        )
        seeds = {seed for _, _, seed in scored}
        tuning = {seed for name, rate, seed in calls if (name, rate) == (arch, 0.01)}
        require(len(seeds) == len(scores), "Some of the scores have the same seed.")
        require(not seeds & tuning, "A seed that chose the rate also scores it, and so brings its luck along.")


def _forget_bias(bias_for: Any, _: np.random.Generator) -> None:
    for steps in (10, 1000):
        bias = bias_for(steps)
        require(not agree(bias**steps if abs(bias) < 1 else 0, 0.5), "That is the gate. Which bias gives it?")
        left = sigmoid(bias) ** steps
        require(
            agree(left, 0.5, 1e-3), f"After {steps:,} steps, {left:.0%} is left. Each step keeps σ(b) of the state."
        )


def _equalised(equalised: Any, rng: np.random.Generator) -> None:
    for shape in ((4, 4), (5, 3), (3, 5)):
        G = rng.normal(size=shape)
        found = np.asarray(equalised(G.copy()))
        require(found.shape == shape, f"For a matrix of shape {shape}, the result has shape {found.shape}.")
        strengths = np.linalg.svd(found, compute_uv=False)
        require(
            agree(strengths, np.ones(min(shape))),
            f"Its singular values go from {strengths.min():.2f} to {strengths.max():.2f}, and should all be 1.",
        )
        require(
            agree(np.sum(found * G), np.linalg.norm(G, "nuc")),
            "Its singular values are 1, but its patterns are not G's. Is the factor on the right transposed already?",
        )


EXERCISES: dict[str, Callable[[Any, np.random.Generator], None]] = {
    "yes-or-no": _yes_or_no,
    "sigmoid-layer": _sigmoid_layer,
    "tfidf": _tfidf,
    "embedding": _embedding,
    "rnn-bptt": lambda backward, _: check_bptt(backward, gated=False),
    "clipping": _clipping,
    "lasting-gradient": _lasting_gradient,
    "lstm-bptt": lambda backward, _: check_bptt(backward, gated=True),
    "small-cell": _small_cell,
    "window": _window,
    "heads": _heads,
    "no-arrays": _no_arrays,
    "discretise": _discretise,
    "parallel-form": _parallel_form,
    "linear-parity": _linear_parity,
    "rigged": _rigged,
    "fair": _fair,
    "forget-bias": _forget_bias,
    "equalised": _equalised,
    "project-cell": lambda make, _: project.check_cell(make),
    "project-study": lambda study_of, _: project.check_study(study_of),
    "project-export": lambda take_home, _: project.check_export(take_home),
}


def check(exercise: str, answer: Any) -> None:
    """Try a student's function or class. If it is not right, raise AssertionError with a hint."""
    try:
        EXERCISES[known(exercise, EXERCISES, "exercise")](answer, np.random.default_rng(0))
    except NotImplementedError:
        raise AssertionError("Not answered yet.") from None
    except AssertionError as hint:
        raise AssertionError(str(hint)) from None  # a traceback through the check would show how it knows
    print("Right.")
