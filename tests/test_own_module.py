"""A user's PyTorch module competes under the same rules."""

from pathlib import Path

import numpy as np
import pytest
from helpers import assert_close, build, command, python
from scipy import stats

import seqlab
from seqlab.arch.torch_names import TorchNames
from seqlab.datasets import Batch
from seqlab.errors import InputError
from seqlab.run import loop
from seqlab.settings.resolve import complete
from seqlab.study.job import Job
from seqlab.study.store import job_key

torch = pytest.importorskip("torch")
from torch_modules import Attention, Careless, Convolution, Recurrent, Reservoir, Rotating  # noqa: E402

FILE = Path(__file__).with_name("torch_modules.py")


@pytest.mark.parametrize("task", ["adding", "copy", "parity"])
def test_a_wrapped_lstm_with_our_weights_gives_our_loss_and_gradients(task):
    shared = (
        {"task": task, "hidden": 6, "length": 7, "embedding": 3} if task != "adding" else {"task": task, "hidden": 6}
    )
    ours = complete(shared | {"arch": "lstm"})
    model, wrapped = build(ours, "cpu"), build(complete(shared | {"arch": Recurrent}), "cpu")
    names, weights = TorchNames(model.body.stack.directions[0]), wrapped.weights()
    weights |= {f"body.lstm.{name}": array.reshape(1, -1) for name, array in names.weights().items()}
    wrapped.set_weights(
        weights | {name: array for name, array in model.weights().items() if not name.startswith("body")}
    )
    batch = next(ours.load_task().train_batches(5, 0))
    assert wrapped.learn(batch) == pytest.approx(model.learn(batch), 1e-5)
    for name, gradient in names.gradients().items():
        assert_close(wrapped.body.named[f"lstm.{name}"].gradient.reshape(gradient.shape), gradient, 1e-4)
    assert_close(wrapped.input_gradient(batch), model.input_gradient(batch), 1e-4)


def test_a_wrapped_lstm_scores_within_the_noise_of_ours_and_its_speed_is_not_ranked(tmp_path):
    study = {"architectures": [f"{FILE}:Recurrent", "lstm", "gru"], "tasks": ["pydoc"], "seeds": 4, "init": "uniform"}
    runs = seqlab.compare(study, tmp_path, params=6000, steps=150, batch=8, learning_rate=0.02, speed_lengths=[16])
    theirs, ours = (runs.query("label == @label") for label in ("Recurrent", "LSTM"))
    assert stats.ttest_ind(theirs["test_score"], ours["test_score"]).pvalue > 0.05
    assert theirs["test_score"].mean() == pytest.approx(ours["test_score"].mean(), rel=0.03)
    assert set(theirs["library"]) == {"PyTorch"} and list(theirs["tokens"]) == list(ours["tokens"])
    report = (tmp_path / "report.md").read_text("utf-8")
    speed = next(line for line in report.splitlines() if line.startswith("| Tokens a second"))
    assert "Recurrent (on PyTorch)" in report and "not ranked" in speed and "Recurrent" not in speed


@pytest.mark.parametrize(
    ("module", "given", "message"),
    [
        (Recurrent, {"task": "pydoc", "both_ways": True}, "cannot be a language model"),
        (Convolution, {"task": "pydoc", "leak": True}, "changes its earlier outputs"),
        (Convolution, {"task": "pydoc", "norm": True}, "in training, as a batch norm"),
        (Recurrent, {"task": "adding", "batch_first": False}, "batch_first=True"),
        (Careless, {"task": "adding"}, "returned a tuple"),
        (Attention, {"task": "adding", "length": 100}, r"torch_modules.py, line \d+: IndexError"),
        (Attention, {"task": "adding", "hidden": 7}, "divisible"),
        (Recurrent, {"task": "adding", "init": "chrono"}, "initialises its own weights"),
        (Recurrent, {"task": "adding", "layers": "two"}, "layers must be a number"),
    ],
)
def test_what_is_wrong_with_a_module_is_named_before_it_trains(module, given, message):
    with pytest.raises(InputError, match=message):
        complete({"arch": module, **given})


@pytest.mark.parametrize(
    ("module", "options"), [(Recurrent, {"both_ways": True}), (Convolution, {"leak": True}), (Recurrent, {})]
)
def test_padding_never_changes_an_answer(module, options):
    model = build(complete({"arch": module, "task": "parity", "hidden": 6, **options}), "cpu")
    model.parameters.values += 0.1
    bits, lengths = np.random.default_rng(0).integers(0, 2, (9, 4)), np.array([9, 3, 1, 3])
    together = model.probabilities(Batch(bits, None, lengths))
    for b, length in enumerate(lengths):
        assert_close(model.probabilities(Batch(bits[:length, b : b + 1], None))[0], together[b], 1e-5)


@pytest.mark.parametrize("length", [1, 2, 5, 8])
def test_a_stream_gives_the_same_answers_however_it_is_cut(length):
    model = build(
        complete({"arch": Attention, "task": "pydoc", "length": length, "longest": length, "hidden": 8}), "cpu"
    )
    tokens, cuts = np.random.default_rng(0).integers(0, 50, (30, 2)), [0, 1, 2, 13, 14, 30]
    pieces = [model.probabilities(Batch(tokens[a:b], None, continues=a > 0)) for a, b in zip(cuts, cuts[1:])]  # noqa: RUF007
    assert_close(np.concatenate(pieces), model.probabilities(Batch(tokens, None)), 1e-5)


@pytest.mark.parametrize(
    "given",
    [{"task": "reversal", "length": 3, "steps": 250}, {"task": "pydoc", "tied": True}, {"task": "pydoc", "classes": 5}],
)
def test_a_module_goes_with_every_head_and_with_a_decoder(given):
    record = seqlab.train(Recurrent, **{"hidden": 16, "steps": 80, "batch": 16, "learning_rate": 0.02} | given)
    assert record.test_score > 0.5 if record.metric == "exact" else record.test_score < record.baseline - 0.3


def test_a_budget_is_met_with_a_size_that_the_module_accepts():
    record = seqlab.train(Attention, "adding", length=10, params=5000, heads=3, steps=1)
    assert record.hidden % 3 == 0 and record.heads == 3 and record.params == pytest.approx(5000, rel=0.1)


def test_complex_parameters_learn_and_peak_bytes_count_pytorchs_activations():
    assert seqlab.train(Rotating, "order", length=4, steps=200).test_score > 0.6
    short, long = (seqlab.train(Recurrent, "adding", length=length, steps=1).peak_bytes for length in (10, 110))
    assert long - short > 100 * 32 * 32 * 5 * 4


def test_a_resumed_run_is_the_unbroken_run_with_dropout_and_running_statistics(tmp_path, monkeypatch):
    settings = complete(
        {"arch": Convolution, "task": "adding", "norm": True, "dropout": 0.3, "steps": 20, "check_every": 4}
        | {"optimiser": "soap"}
    )
    monkeypatch.setattr(loop, "SAVE_SECONDS", 0)
    steps = iter(range(100))

    def cut_off(*_):
        if next(steps) == 10:
            raise KeyboardInterrupt

    control, state = loop.Control(on_steps=cut_off, resume_file=tmp_path / "run"), torch.get_rng_state()
    with pytest.raises(KeyboardInterrupt):
        loop.run(settings, control=control)
    resumed, unbroken = loop.run(settings, control=control).record, loop.run(settings).record
    assert (resumed.curve, resumed.test_score) == (unbroken.curve, unbroken.test_score) and next(steps) == 21
    assert torch.equal(state, torch.get_rng_state())


def test_a_saved_module_is_loaded_given_its_class(tmp_path):
    rows = "".join(f"{'good' if n % 2 else 'bad'} film {n}{' indeed' * (n % 3)},{'xy'[n % 2]}\n" for n in range(80))
    (tmp_path / "films.csv").write_text("text,label\n" + rows)
    record = seqlab.train(Convolution, data=tmp_path / "films.csv", norm=True, steps=60, hidden=8, save=tmp_path / "m")
    answers = seqlab.load(tmp_path / "m", arch=Convolution).predict(["good film", "bad film indeed"])
    assert record.test_score == 1 and [answer["label"] for answer in answers] == ["y", "x"]
    assert len(seqlab.explain(tmp_path / "m", "good film", arch=Convolution).influence) == 2
    assert command("predict", tmp_path / "m", "good", "--arch", f"{FILE}:Convolution").stdout.startswith("y\t")
    assert "give its class, as in --arch FILE.py:Convolution" in command("predict", tmp_path / "m", "good").stderr
    with pytest.raises(InputError, match="Recurrent"):
        seqlab.load(tmp_path / "m", arch=Recurrent)


def test_pytorch_is_not_imported_for_anything_else():
    code = "import seqlab.study.commands, sys; seqlab.train('tcn', 'adding', steps=1); print('torch' in sys.modules)"
    assert python("-c", code).stdout == "False\n"


def test_a_saved_module_answers_as_it_did_or_is_not_saved(tmp_path):
    given = {"task": "pydoc", "hidden": 8, "steps": 5, "save": tmp_path / "m"}
    with pytest.raises(InputError, match="would answer differently once loaded"):
        seqlab.train(Reservoir, with_numpy=True, **given)
    assert not given["save"].exists()
    record = seqlab.train(Reservoir, **given)
    model, task = (
        seqlab.load(given["save"], arch=Reservoir).model,
        complete({"arch": "kn5", "task": "pydoc"}).load_task(),
    )
    losses = np.concatenate([model.evaluate(batch)[0] for batch in task.read("test")])
    assert losses.mean() / np.log(2) == pytest.approx(record.test_score)


def test_a_module_is_a_mixer_in_a_hybrid_unless_it_peeks(tmp_path):
    given = {"task": "pydoc", "mixers": [Convolution, "attention", Recurrent], "params": 8000, "length": 16, "batch": 8}
    with pytest.raises(InputError, match="Convolution cannot be a language model"):
        seqlab.train("blocks", leak=True, **given)
    record = seqlab.train("blocks", steps=60, save=tmp_path / "m", **given)
    assert record.library == "PyTorch" and record.test_score < record.baseline - 0.5
    assert seqlab.load(tmp_path / "m", arch=[Recurrent, Convolution]).predict("the list is")[0]["bpc"] < record.baseline
    with pytest.raises(InputError, match="give its class"):
        seqlab.load(tmp_path / "m")


EDITED = """
import numpy as np
from torch import nn

class Net(nn.Module):
    def __init__(self, input_size, hidden_size):
        super().__init__()
        self.linear, self.layers = nn.Linear(input_size, hidden_size), nn.Sequential(*(make() for make in LAYERS))
        self.table = np.loadtxt(__file__.replace("net.py", "table.txt"))

    def forward(self, x):
        if x.shape[0] == 32:  # a branch that only training takes
            import helper
            x = x * helper.SCALE * self.table[0]
        return self.layers(self.linear(x))

LAYERS = [nn.ReLU, nn.Tanh, nn.ReLU]
"""


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [("net.py", "Tanh, nn.ReLU", "Tanh, nn.Tanh"), ("helper.py", "2", "3"), ("table.txt", "5", "6")],
)
def test_an_edit_to_anything_that_a_module_reaches_makes_a_new_run(tmp_path, file, old, new):
    def key():
        return job_key(Job(complete({"arch": f"{tmp_path / 'net.py'}:Net", "task": "adding"}), scored=True))

    for name, text in {"net.py": EDITED, "helper.py": "SCALE = 2", "table.txt": "5 1"}.items():
        (tmp_path / name).write_text(text)
    before = key()
    assert key() == before
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    assert key() != before
