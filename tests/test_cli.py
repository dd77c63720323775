import json

import pytest
from helpers import command, python

from seqlab import cli

RECORD = "arch task length seed backend params steps status metric valid_score test_score train_seconds peak_bytes"


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def call(line):
        monkeypatch.setattr("sys.argv", ["seqlab", *line.split()])
        with pytest.raises(SystemExit) as end:
            cli.main()
        return end.value.code, *capsys.readouterr()

    return call


def test_json_is_one_object_and_nothing_else():
    done = command("train", "--arch", "LSTM", "--task", "adding", "--length", 10, "--steps", 5, "--json")
    record = json.loads(done.stdout)
    assert set(RECORD.split()) <= record.keys() and (record["arch"], record["steps"]) == ("lstm", 5)


def test_help_imports_nothing_heavy():
    imported = python("-X", "importtime", "-m", "seqlab", "--help").stderr
    assert "typer" in imported and not any(
        f" {name}\n" in imported for name in ("numpy", "numba", "pandas", "pydantic")
    )


def test_list_names_everything(run):
    code, out, _ = run("list")
    assert code == 0 and all(f"  {name} " in out for name in ("ffnn", "gru", "adding", "pydoc", "default"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train --arch ltsm --task adding", "unknown architecture 'ltsm'; did you mean 'lstm'?"),
        ("train --arch lstm --task addition", "did you mean 'adding'?"),
        ("train --arch lstm", "give either a task"),
        ("train --arch lstm --task adding --hidden -3", "hidden: should be greater than or equal to 1, not -3"),
        ("train --arch lstm --task adding --length 1", "at least 2"),
        ("train --arch lstm --task adding --length 1000000000", "GB of memory"),
        ("train --arch lstm --task adding --hidden 10000000", "GB of memory"),
        ("train --arch lstm --task adding --set learning_rte=1", "did you mean 'learning_rate'?"),
        ("train --arch rnn --task adding --set init=chrono", "does not apply"),
        ("train --arch lstm --task pydoc --set bidirectional=true", "would read the input"),
        ("train --arch lstm --data missing.txt", "there is no file missing.txt"),
        ("compare defualt", "did you mean 'default'?"),
        ("compare --workers 0", "workers must be"),
        ("report nowhere", "there is no folder nowhere"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(run, line, message):
    code, out, err = run(line)
    assert (code, out, err.count("\n")) == (1, "", 1) and message in err


def test_a_bug_keeps_its_traceback_and_a_refusal_has_none():
    fault = "import seqlab.api, seqlab.cli, numpy; seqlab.api.train = lambda **_: numpy.ones(2) + numpy.ones(3)"
    assert "Traceback" in python("-c", f"{fault}; seqlab.cli.main()", "train", "--arch", "lstm").stderr
    assert command("train", "--arch", "ltsm", "--task", "adding").stderr.startswith("error: unknown architecture")
