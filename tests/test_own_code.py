"""Users' own cells and tasks."""

import json

import numpy as np
import pytest
from helpers import assert_close, command

import seqlab
from seqlab.arch import Cell, Named, Recurrent, exp, log, maximum, minimum, relu, sigmoid, softplus, sqrt, tanh
from seqlab.arch.cells import CELLS, GRUCell, LSTMCell
from seqlab.arch.compiler.traced import runnable
from seqlab.datasets import Batch, SyntheticTask
from seqlab.errors import InputError
from seqlab.settings.resolve import complete

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.mark.parametrize("built_in", [LSTMCell, GRUCell])
def test_a_derived_backward_step_is_the_hand_written_one_and_keeps_no_more(backend, built_in):
    derived = type("Derived", (built_in,), {"step_back": Cell.step_back, "__module__": __name__})
    assert len(runnable(derived()).kept) == len(built_in().kept)
    x, gradients = np.random.default_rng(0).standard_normal((6, 3, 4)), []
    for cell in (derived(), built_in()):
        layer = Recurrent(cell, 4, 5, backend=backend, seed=0)
        gradients.append([layer.backward(layer.forward(x)[0]), layer.parameters.gradients])
    for actual, expected in zip(*gradients):
        assert_close(actual, expected, 1e-6)


def cell_with(equation, **declared):
    members = {
        "input_gates": ("a", "b"),
        "state_gates": ("a",),
        "step": lambda _, z, before: Named(h=equation(z, before)),
    }
    return type("Mine", (Cell,), members | declared)()


def test_every_operation_is_derived_as_pytorch_derives_it(torch, backend):
    def equation(a, b, h, f):
        smooth = (
            f["log"](1 + a**2) * f["sqrt"](f["exp"](-abs(b)) + 1) / (2 + f["tanh"](h))
            - f["softplus"](a) * (2 + b**2) ** -1
        )
        return f["sigmoid"](smooth + (a > 0) * h + (b <= 0.1) * f["relu"](a) + f["maximum"](a, h) - f["minimum"](b, h))

    ours = {f.__name__: f for f in (log, sqrt, exp, tanh, softplus, sigmoid, relu, maximum, minimum)}
    theirs = {name: getattr(torch, name, None) or getattr(torch.nn.functional, name) for name in ours}
    layer = Recurrent(cell_with(lambda z, before: equation(z.a, z.b, before.h, ours)), 3, 4, backend=backend, seed=0)
    w = {name: torch.tensor(array, dtype=torch.float64) for name, array in layer.state_dict().items()}
    x, h, loss = (
        torch.randn(5, 2, 3, dtype=torch.float64, requires_grad=True),
        torch.zeros(2, 4, dtype=torch.float64),
        0,
    )
    for step in x:
        a, b = (step @ w["weight_ih_l0"].T + w["bias_ih_l0"]).chunk(2, 1)
        h = equation(a + h @ w["weight_hh_l0"].T + w["bias_hh_l0"], b, h, theirs)
        loss = loss + h.sum()
    y, _ = layer.forward(x.detach().numpy())
    assert_close(layer.backward(np.ones_like(y)), torch.autograd.grad(loss, x)[0], 1e-4)


def test_the_slstm_is_the_papers_unstabilised_recurrence():
    rng, cell = np.random.default_rng(0), CELLS["slstm"]()
    state, c, n = Named(h=0.0, c=0.0, n=0.0, m=0.0), 0, 0
    for i, f, g, o in 3 * rng.standard_normal((30, 4)):
        state = cell.step(Named(i=i, f=f, g=g, o=o), state)
        c, n = sigmoid(f) * c + np.exp(i) * np.tanh(g), sigmoid(f) * n + np.exp(i)
        assert state.h == pytest.approx(sigmoid(o) * c / n)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (cell_with(lambda z, _: np.sin(z.a)), r"np\.sin\(z\.a\).*cannot be compiled.*may use"),
        (cell_with(lambda z, _: z.a % 2), "unsupported operand type.* for %"),
        (cell_with(lambda z, _: z.a if z.b > 0 else z.b), "cannot branch"),
        (cell_with(lambda z, _: z.a.mean()), "no attribute 'mean'"),
        (cell_with(lambda z, _: z.c), "there is no 'c', only b, a"),
        (cell_with(lambda z, _: z.a, states=("h", "c")), r"must return Named\(h=\.\.\., c=\.\.\.\)"),
        (cell_with(lambda z, _: z.a, state_gates="a"), "must be a tuple"),
        (cell_with(lambda z, _: z.a, forget_gate="f"), "refers to 'f'"),
        (
            cell_with(lambda z, _: tanh(z.a) + z.b, step_back=lambda _, now, before, d: (Named(a=d.h, b=d.h), Named())),
            "z.a does not match",
        ),
    ],
)
def test_what_is_wrong_with_a_cell_is_named(cell, message):
    with pytest.raises(InputError, match=message):
        Recurrent(cell, 2, 3)


CELL = """
from seqlab.arch import Cell, Named
from squash import squash

class Leaky(Cell):
    input_gates = state_gates = ("a",)
    def step(self, z, before):
        return Named(h=0.5 * before.h + squash(z.a))
"""
SQUASH = "from seqlab.arch import tanh\ndef squash(x):\n    return tanh(1 * x)\nCLASSES = 2\n"
TASK = """
from seqlab.datasets import Batch, SyntheticTask
import squash

class First(SyntheticTask):
    vocabulary, outputs, loss, baseline, threshold = 3, 3, "softmax", 0.5, 0.99
    def sample(self, rng, batch_size):
        inputs = rng.integers(0, squash.CLASSES, (self.length, batch_size))
        return Batch(inputs, inputs[0])
"""
QUICK = {"seeds": 1, "trials": 1, "steps": 20, "length": 4, "hidden": 4, "speed_lengths": []}


def test_editing_a_helper_reruns_only_what_it_changes(tmp_path):
    for name, text in {"cell.py": CELL, "squash.py": SQUASH, "task.py": TASK}.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "study.toml").write_text(
        'architectures = ["cell.py:Leaky", "gru"]\ntasks = ["adding", "task.py:First"]'
    )

    def times():
        results = seqlab.compare(tmp_path / "study.toml", tmp_path / "out", **QUICK)
        return results.set_index(["label", "task"])[["train_seconds", "test_score"]]

    before = times()
    assert times().equals(before)
    (tmp_path / "squash.py").write_text(SQUASH.replace("1 * x", "3 * x"))
    changed = times() != before
    assert changed.loc["Leaky", "adding"].all() and not changed.loc["GRU", "adding"].any()
    (tmp_path / "squash.py").write_text(SQUASH.replace("CLASSES = 2", "CLASSES = 3"))
    changed = times() != before
    assert changed.loc["GRU", "first"].all() and not changed.loc["Leaky", "adding"].any()


def test_a_saved_model_needs_no_file_for_its_cell(tmp_path):
    (tmp_path / "cell.py").write_text(CELL)
    (tmp_path / "squash.py").write_text(SQUASH)
    done = command(
        "train", "--arch", "cell.py:Leaky", "--task", "pydoc", "--steps", 2, "--save", "m", "--json", cwd=tmp_path
    )
    assert json.loads(done.stdout)["arch"] == "leaky"
    (tmp_path / "cell.py").unlink()
    assert len(seqlab.load(tmp_path / "m").sample(tokens=5)) == 5


def test_classes_can_be_passed_as_in_a_notebook_and_scored_at_other_lengths(tmp_path):
    class Last(SyntheticTask):
        features, outputs, loss, baseline, threshold = 1, 1, "squared", 1.0, 0.01

        def sample(self, rng, batch_size):
            inputs = rng.standard_normal((self.length, batch_size, 1))
            return Batch(inputs, inputs[-1])

    study = {"architectures": [cell_with(lambda z, _: z.b + 0 * z.a)], "tasks": [Last], "test_lengths": [40]}
    (run,) = seqlab.compare(study, tmp_path, **QUICK | {"steps": 200, "learning_rate": 0.05}).itertuples()
    assert (run.label, run.task, run.status) == ("Mine", "last", "solved") and run.test_score != run.test_at_40 < 0.01
    assert "tested at 40" in (tmp_path / "report.md").read_text()


def test_a_task_that_does_not_use_its_rng_is_refused():
    class Loose(SyntheticTask):
        vocabulary, outputs, loss, baseline, threshold = 9, 9, "softmax", 0.1, 0.99

        def sample(self, rng, batch_size):
            inputs = np.random.default_rng().integers(0, 9, (self.length, batch_size))
            return Batch(inputs, inputs[0])

    with pytest.raises(InputError, match="from `rng`"):
        seqlab.train("gru", Loose)


class Decaying(Cell):
    input_gates = state_gates = ("a",)

    def __init__(self, dt=0.1, decay=1.0, squash=tanh):
        self.dt, self.decay, self.squash = dt, decay, squash

    def step(self, z, before):
        return Named(h=before.h + self.dt * (self.squash(z.a) - self.decay * before.h))


def test_a_constructors_arguments_are_given_searched_swept_and_recorded(tmp_path):
    slow, fast = (seqlab.train(Decaying, "order", length=5, steps=5, dt=dt) for dt in (0.1, 0.9))
    assert (slow.dt, fast.dt) == (0.1, 0.9) and slow.train_loss != fast.train_loss
    study, quick = {"architectures": [Decaying, "gru"], "tasks": ["order"]}, QUICK | {"trials": None, "steps": 100}
    searched = seqlab.compare(study, tmp_path / "search", search={"dt": [1e-6, 0.5]}, learning_rate=0.05, **quick)
    assert searched["dt"].tolist()[0] == 0.5 and searched["dt"].isna().tolist() == [False, True]
    swept = seqlab.compare(study, tmp_path / "sweep", sweep={"dt": [0.01, 0.5]}, **QUICK)
    assert list(zip(swept["label"], swept["sweep"])) == [
        ("Decaying", "dt = 0.01"),
        ("GRU", ""),
        ("Decaying", "dt = 0.5"),
    ]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"decay": 0.5}, "both an argument of Decaying and another setting"),
        ({"dt": "x"}, "dt must be a number"),
        ({"td": 1}, "did you mean 'dt'"),
    ],
)
def test_an_argument_that_is_wrong_or_ambiguous_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        seqlab.train(Decaying, "order", **given)


def test_a_task_whose_answers_do_not_fit_its_steps_is_told_how_to_give_them():
    class Echo(SyntheticTask):
        vocabulary, outputs, loss, baseline, threshold, readout = 3, 3, "softmax", 1 / 3, 0.99, "steps"

        def sample(self, rng, batch_size):
            inputs = rng.integers(0, 3, (self.length, batch_size))
            return Batch(inputs, inputs)

    with pytest.raises(InputError, match=r"answers\.ravel\(\)"):
        seqlab.train("gru", Echo)


def test_every_indrnn_unit_has_a_gradient_and_stays_within_its_limits():
    learner = complete({"arch": "indrnn", "task": "adding", "layers": 1, "learning_rate": 0.01}).learner()
    b = learner.model.body.stack.directions[0].parameters()["b"]
    learner.step()
    (d_bias, d_u), u = b.gradient.reshape(2, -1), b.value.reshape(2, -1)[1]
    assert np.all((d_u != 0) >= (d_bias != 0)) and (u > 0.98).sum() > 5
    for _ in range(30):
        learner.step()
        assert np.abs(u).max() <= 1
