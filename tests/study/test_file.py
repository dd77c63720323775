import math

import pytest
from helpers import corpus

from seqlab.datasets.corpora import CORPORA
from seqlab.errors import InputError
from seqlab.study.commands import choose_study
from seqlab.study.file import STUDIES, load_study
from seqlab.study.plan import plan

BASE = 'architectures = ["rnn", "lstm"]\ntasks = ["adding"]\n'


@pytest.fixture
def entries(tmp_path):
    def expand(text, **overrides):
        (tmp_path / "study.toml").write_text(text)
        return plan(load_study(tmp_path / "study.toml").overridden(overrides))

    return expand


def used(entry, key):
    return {settings.used().get(key) for choices in entry.lags for settings in choices.settings}


def size(entry):
    return entry.first.architecture.empty_model(entry.first.load_task(), "numpy").size


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "seedz = 3", "'seedz'; did you mean 'seeds'"),
        (BASE + "seeds = 0", "seeds must be from 1"),
        (BASE + "seed = 1", "say how many with `seeds`"),
        (BASE + "steps = -1", "steps: should be greater than or equal to 1"),
        (BASE + "hidden = 8\nparams = 100", "not both"),
        (BASE + "hidden = 8\nsearch = { hidden = [4, 5] }", "more than once"),
        (BASE + "trials = 2\nsearch = { hidden = [4, 5] }", "not both"),
        (BASE + "search = { init = ['orthogonl'] }", "did you mean 'orthogonal'"),
        (BASE + "search = { length = [5, 6] }", "cannot be searched"),
        (BASE + "search = { heads = [1, 2] }", "heads would do nothing: it is a setting of .*transformer"),
        (BASE + "sweep = { window = [1, 2] }", "window would do nothing"),
        (BASE + "sweep = { hidden = [] }", "at least 2"),
        (BASE + "ladder = 'climb'", "ladder would do nothing"),
        (BASE + "size_of = 'lstm'\nsearch = { hidden = [4, 5] }", "contradict"),
        (BASE + "lengths = [10, 1_000_000_000]", "GB of memory"),
        (BASE + "steps = ", "is not valid TOML"),
        (BASE.replace("adding", "pydoc") + "lengths = [5, 6]", "pydoc has no lag to vary"),
        (BASE.replace('"rnn"', '"lstm"'), "a `label` of its own"),
        (BASE.replace('"rnn"', '{ arch = "rnn", length = 5 }'), "length cannot be set for RNN alone"),
        (BASE.replace('"rnn"', '{ arch = "rnn", horizon = 5 }'), "horizon cannot be set for RNN alone"),
        (BASE.replace('"lstm"', '{ arch = "lstm", activation = "relu" }'), "activation would do nothing"),
        (
            BASE.replace('"rnn"', '{ arch = "rnn", search.clip = [1, 2, 3] }') + "search.clip = [1, 2]",
            "RNN has 3, LSTM has 2",
        ),
        (BASE.replace('"rnn"', '{ arch = "rnn", label = "$x^$", math = true }'), "cannot be typeset"),
        ('tasks = ["adding"]', "architectures is missing"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(entries, text, message):
    with pytest.raises((ValueError, MemoryError), match=message):
        entries(text)


def test_tuning_varies_only_what_was_left_open(entries):
    for entry in entries(BASE + 'init = "uniform"'):
        assert used(entry, "init") == {"uniform"} and entry.lags[0].rate_is_open
    for entry in entries(BASE + "learning_rate = 0.001"):
        assert len(used(entry, "init")) > 2 and used(entry, "learning_rate") == {0.001}
        assert not entry.lags[0].rate_is_open


def test_set_wins_over_a_search_a_sweep_and_a_tasks_own_keys(entries):
    study = 'architectures = ["lstm"]\ntasks = [{ task = "adding", length = 7, search = { hidden = [3, 4] } }]\n'
    assert used(*entries(study, hidden=16), "hidden") == {16}
    assert used(*entries(study, lengths=[5, 9]), "length") == {5, 9}
    assert used(*entries(study, search={"hidden": [5, 6]}), "hidden") == {5, 6}
    assert [entry.point for entry in entries(BASE + "sweep = { hidden = [3, 4] }", hidden=5)] == [(), ()]


def test_a_setting_leaves_those_that_do_not_own_it_exactly_as_they_were(entries):
    (_, before), (rnn, after) = entries(BASE), entries(BASE + 'activation = "sigmoid"')
    assert after == before and used(rnn, "activation") == {"sigmoid"}


def test_size_of_is_the_size_of_the_studys_own_column(entries):
    lstm, gru = entries('size_of = "lstm"\narchitectures = [{ arch = "lstm", hidden = 8 }, "gru"]\ntasks = ["adding"]')
    assert size(lstm) == 361 and size(gru) == pytest.approx(361, rel=0.1)


def test_epochs_reach_only_the_tasks_that_have_them(entries):
    adding, text = entries('architectures = ["gru"]\ntasks = ["adding", "pydoc"]\nsteps = 7', epochs=1)
    assert used(adding, "steps") == {7} and used(text, "steps") == {text.first.load_task().epoch_steps(32)}


def test_with_a_data_file_hidden_is_everyones_and_size_of_is_obeyed(tmp_path):
    (tmp_path / "a.csv").write_text("\n".join(str(n % 7) for n in range(50)))

    def planned(**settings):
        entries = plan(choose_study(None, tmp_path, data=tmp_path / "a.csv", settings=settings)[0])
        return [entry for entry in entries if entry.first.architecture.is_network]

    assert {entry.first.architecture.hidden for entry in planned(hidden=5)} == {5}
    # W for the window and its level, U, b, and the head
    assert {entry.first.architecture.params for entry in planned(size_of="rnn", hidden=9)} == {18 + 81 + 9 + 10}
    with pytest.raises(InputError, match="lengths would do nothing"):
        planned(lengths=[3, 4])


@pytest.mark.parametrize("task", ["adding", "pydoc", "ptb", "atis", "r8", "reversal"])
def test_defaults_never_tilt_a_study(task):
    if task in ("ptb", "atis", "r8"):
        corpus(task)
    columns = plan(load_study({"architectures": ["ffnn", "rnn", "lstm", "gru", "indrnn", "slstm"], "tasks": [task]}))
    for key in columns[2].first.used().keys() - {"arch", "init", "learning_rate"}:
        assert len({value for entry in columns for value in used(entry, key)} - {None}) == 1, key
    assert len({entry.lags[0].trials for entry in columns}) == 1


@pytest.mark.parametrize("name", STUDIES)
def test_every_built_in_study_plans_as_it_is_written(name):
    study = load_study(name)
    for task in study.tasks:
        if task.settings["task"] in CORPORA:
            corpus(task.settings["task"])
    points = sum(math.prod(map(len, task.sweep.values())) for task in study.tasks)
    assert len(plan(study)) == points * len(study.architectures)
