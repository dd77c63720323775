import pytest

from seqlab.study.contests import make_contests
from seqlab.study.file import load_study

BASE = 'architectures = ["rnn", "lstm"]\ntasks = ["adding"]\n'


@pytest.fixture
def contests(tmp_path):
    def expand(text):
        (tmp_path / "study.toml").write_text(text)
        return make_contests(load_study(tmp_path / "study.toml"))

    return expand


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "seedz = 3", "unknown key 'seedz'; did you mean 'seeds'"),
        (BASE + "seeds = 0", "seeds must be from 1"),
        (BASE + "seed = 1", "say how many with `seeds`"),
        (BASE + "steps = -1", "steps: should be greater than or equal to 1"),
        (BASE + "hidden = 8\nparams = 100", "not both"),
        (BASE + "search = { init = ['orthogonl'] }", "did you mean 'orthogonal'"),
        (BASE + "search = { length = [5, 6] }", "cannot be searched"),
        (BASE + "lengths = [10, 1_000_000_000]", "GB of memory"),
        (BASE + "steps = ", "is not valid TOML"),
        (BASE.replace('"rnn"', '"lstm"'), "a `label` of its own"),
        (BASE.replace('"rnn"', '{ arch = "rnn", learning_rate = 0.1 }'), "RNN has 1, LSTM has 4"),
        ('tasks = ["adding"]', "architectures is missing"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(contests, text, message):
    with pytest.raises((ValueError, MemoryError), match=message):
        contests(text)


def test_a_setting_that_is_given_is_never_searched_over(contests):
    for contest in contests(BASE + 'init = "uniform"'):
        (trials,) = contest.rungs
        assert {trial.init for trial in trials} == {"uniform"} and len({trial.learning_rate for trial in trials}) == 4


def test_the_default_study_is_fair():
    study, budgets = load_study("default"), {}
    for contest in make_contests(study):
        trials = contest.rungs[0]
        budgets.setdefault(contest.task, set()).update((t.params, t.steps, t.batch, len(trials)) for t in trials)
        assert len({trial.init for trial in trials}) > 1
    assert len(study.seeds) >= 3 and [len(budget) for budget in budgets.values()] == [1] * 4
