"""Steps with no Python in between are the very steps that Python would take."""

import numpy as np
import pytest
from papers import LEM

import seqlab
from seqlab.architectures import ARCHITECTURES
from seqlab.datasets import Batch
from seqlab.learners.descent import NetworkLearner
from seqlab.settings.resolve import complete

NETWORKS = [name for name, architecture in ARCHITECTURES.items() if not architecture.jobs]
TASKS = [
    {"task": "adding", "length": 5, "optimiser": "soap", "warmup": 0.3, "schedule": "cooldown", "dropout": 0.2},
    {"task": "pydoc", "length": 5, "optimiser": "muon", "dropout": 0.2, "decay": 0.1, "schedule": "cosine"},
    {"task": "mqar", "tokens": 12, "pairs": 2, "length": 10, "optimiser": "adam", "l1": 0.01},
    {"task": "stack", "length": 3, "optimiser": "sgd"},
]
CASES = [{"arch": arch} | task for n, arch in enumerate(NETWORKS) for task in (TASKS[1], TASKS[n % 2 * 2])]
CASES += [{"arch": arch} | task for arch in ("ffnn", "lstm", "transformer", "tcn", LEM) for task in TASKS]
CASES += [
    {"arch": "gru", "layers": 2, "bidirectional": True, "dropout": 0.3, "tied": False} | TASKS[2],
    {"arch": "blocks", "mixers": "rnn,convolution,sliding-attention", "window": 12, "positions": "sinusoidal"}
    | TASKS[1],
]


@pytest.mark.parametrize("given", CASES, ids=lambda given: f"{given['arch']}-{given['task']}")
def test_recorded_steps_give_exactly_the_weights_that_python_gives(given, monkeypatch):
    settings = complete({"hidden": 8, "batch": 3, "steps": 30} | given)
    if given["arch"] == "stack-rnn":
        settings = settings.but(stack_depth=4)
    recorded, plain = settings.learner(), settings.learner()
    expected = [float(plain.step()) for _ in range(30)]
    in_python, step, losses = [], NetworkLearner.step, []
    monkeypatch.setattr(NetworkLearner, "step", lambda self: in_python.append(1) or step(self))
    while not recorded.finished:
        losses += recorded.advance(min(7, 30 - recorded.steps))
        if recorded.steps in range(10, 17):  # a check in between uses the same buffers
            recorded.evaluate(next(recorded.task.read("valid")))
    assert losses == expected and recorded.tokens == plain.tokens
    assert np.array_equal(recorded.model.parameters.values, plain.model.parameters.values)
    assert len(in_python) < 6 or given["task"] == "stack" or (given["arch"], given["task"]) == ("ffnn", "mqar")


@pytest.mark.parametrize("arch", [*NETWORKS, "hlbl", "kn5"])
def test_a_stream_gives_the_probabilities_of_the_whole_text(arch, tmp_path):
    (text := tmp_path / "text.txt").write_text("".join(f"{n} and {n} make {2 * n}\n" for n in range(60)))
    seqlab.train(
        arch, data=text, save=tmp_path / "m", **({} if arch == "kn5" else {"hidden": 8, "steps": 2, "length": 6})
    )
    trained, characters = seqlab.load(tmp_path / "m"), "12 and 12 make 24\n13 and 13 make 26\n14 and"
    stream, other = trained.stream(), trained.stream()
    found = [(stream.step(character), other.step(3))[0] for character in characters]
    ids = np.array([[stream.tokens.index(character)] for character in characters])
    np.testing.assert_allclose(found, trained.model.probabilities(Batch(ids, None)), atol=1e-5)
    with pytest.raises(seqlab.InputError, match="an id from 0 to"):
        stream.step(len(stream.tokens))


def test_a_branch_scores_what_a_run_of_that_budget_would():
    given = {"hidden": 8, "length": 10, "batch": 4, "schedule": "cooldown", "check_every": 1000, "dropout": 0.1}
    whole = seqlab.train("gru", "pydoc", steps=80, warmup=0.1, branches=[0.25, 0.5], **given)
    assert whole.valid_score == seqlab.train("gru", "pydoc", steps=80, warmup=0.1, **given).valid_score
    for share, branch in whole.branch_scores.items():
        alone = seqlab.train("gru", "pydoc", steps=int(80 * float(share)), warmup=0.1 / float(share), **given)
        assert branch == pytest.approx(alone.valid_score, rel=1e-6) and branch > whole.valid_score


def test_the_rate_warms_up_and_cools_down():
    given = {"arch": "rnn", "task": "adding", "steps": 20, "learning_rate": 1, "warmup": 0.2, "schedule": "cooldown"}
    rates = complete(given).training.learning_rates(np.arange(20))
    assert rates.tolist() == [0.25, 0.5, 0.75, *[1] * 14, 0.75, 0.5, 0.25]


@pytest.mark.parametrize("task", ["adding", "order"])
def test_checks_that_stop_early_find_the_same_step_as_whole_ones(task):
    quick, whole = (seqlab.train("gru", task, length=20, **given) for given in ({}, {"check_every": 50}))
    assert quick.solved_step == whole.solved_step is not None and quick.test_score == whole.test_score
