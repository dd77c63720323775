import shutil

import pandas as pd
import pytest

import seqlab
from seqlab.system.folder import OutputFolder

STUDY = """
seeds = 2
steps = 100
speed_lengths = [4, 8]
ladder = "climb"
search = { learning_rate = [0.00001, 0.02] }
architectures = [{ arch = "ffnn", window = 6 }, { arch = "gru", label = "<b>$x_1$ & 100%|" }]

[[tasks]]
task = "order"
lengths = [4, 40, 41]
params = 600

[[tasks]]
data = "=text.txt"
params = 900
length = 8
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "=text.txt").write_text(
        "".join(f"{n} times {n} is {n * n}, as anyone can work out\n" for n in range(200))
    )
    (folder / "study.toml").write_text(STUDY)
    return folder, seqlab.compare(folder / "study.toml", out=folder / "out")


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "copy")


def stored_runs(folder):
    return {path.name: path.stat().st_mtime_ns for path in (folder / "out" / "runs").iterdir()}


def test_tuning_sees_only_validation_data_and_scored_seeds_are_fresh(finished):
    folder, results = finished
    trials = pd.read_csv(folder / "out" / "tuning.csv")
    assert trials["test_score"].isna().all() and not set(trials["seed"]) & {1, 2}
    assert results["test_score"].notna().all() and set(results["seed"]) == {1, 2}
    assert set(trials.groupby(["label", "task", "length"]).size()) == {2}
    assert set(results.loc[results["length"] <= 8, "learning_rate"]) == {0.02}


def test_a_climb_stops_after_the_first_lag_that_fails(finished):
    runs = finished[1].query("arch == 'ffnn' and task == 'order'")
    assert list(zip(runs["length"], runs["status"])) == [(4, "solved")] * 2 + [(40, "unsolved")] * 2


def test_the_report_has_every_format_and_users_text_stays_text(finished):
    out = finished[0] / "out"
    html = (out / "report.html").read_text()
    assert "&lt;b&gt;$x_1$ &amp; 100%|" in html and "<b>" not in html
    assert html.count("<img") == html.count('src="data:') == len(list(out.glob("figures/*.pdf"))) >= 6
    assert r"\<b\>\$x\_1\$ \& 100%\|" in (out / "report.md").read_text()
    assert r"\textless{}b\textgreater{}\$x\_1\$ \& 100\%\textbar{}" in (out / "tables" / "headline.tex").read_text()
    table = pd.read_csv(out / "results.csv")
    assert set(table["task"]) == {"order", "'=text.txt"} and len(table) == len(finished[1])


def test_a_report_is_a_pure_function_of_its_folder(finished, copy):
    (copy / "out" / "report.html").unlink()
    (copy / "=text.txt").unlink()
    seqlab.report(copy / "out")
    assert (copy / "out" / "report.html").read_bytes() == (finished[0] / "out" / "report.html").read_bytes()


def test_only_new_work_is_run_and_a_divergence_is_a_result(finished, copy):
    before = stored_runs(copy)
    wild = '{arch = "rnn", activation = "relu", optimiser = "sgd", clip = 0, search.learning_rate = [1e20, 1e21]}, '
    (copy / "study.toml").write_text(STUDY.replace("architectures = [", "architectures = [" + wild))
    results = seqlab.compare(copy / "study.toml", out=copy / "out", workers=1)
    assert before.items() < stored_runs(copy).items()
    assert set(results.query("arch == 'rnn'")["status"]) == {"diverged"}
    assert results.query("arch != 'rnn'")["test_score"].tolist() == finished[1]["test_score"].tolist()


def test_changed_data_is_run_again_and_never_mixed_with_the_old(no_figures, finished, copy):
    with (copy / "=text.txt").open("a") as file:
        file.write("and one more line, which makes it another text\n")
    seqlab.compare(copy / "study.toml", out=copy / "out")
    merged = seqlab.report(finished[0] / "out", copy / "out", out=copy / "both")
    counts = merged["task"].value_counts().to_dict()
    assert counts == {"order": (finished[1]["task"] == "order").sum(), "=text.txt": 4, "=text.txt (2)": 4}


@pytest.mark.parametrize(("folder", "message"), [("out", "has been edited"), (".", "was not written by seqlab")])
def test_a_file_that_seqlab_did_not_write_is_left_alone(copy, folder, message):
    (copy / folder / "report.md").write_text("my notes")
    with pytest.raises(FileExistsError, match=message):
        seqlab.compare(copy / "study.toml", out=copy / folder)
    assert (copy / folder / "report.md").read_text() == "my notes"


def test_one_study_does_not_replace_anothers_results(copy):
    with pytest.raises(FileExistsError, match="holds the results of 'study'"):
        seqlab.compare("default", out=copy / "out")


def test_the_table_fills_in_as_results_arrive(tmp_path, monkeypatch, capsys):
    pages, write = [], OutputFolder.write

    def noting(folder, files, **options):
        pages.extend([files["report.html"].decode()] if "report.html" in files else [])
        write(folder, files, **options)

    monkeypatch.setattr(OutputFolder, "write", noting)
    study = {"architectures": ["rnn", "gru"], "tasks": ["order", "adding", "parity"], "seeds": 2, "trials": 1}
    seqlab.compare(study, tmp_path, length=5, steps=100, speed_lengths=[], workers=1)
    assert "not finished" in pages[0] and pages[0].count("…") > pages[-2].count("…") > pages[-1].count("…") == 0
    assert "Horizon on order: RNN ≥ 5, GRU ≥ 5." in capsys.readouterr().err


def test_one_more_token_is_timed_wherever_the_text_stands_among_the_tasks(tmp_path):
    tasks = [{"task": "mqar", "tokens": 16, "length": 16}, "pydoc"]
    study = {"name": "two", "architectures": ["gru"], "tasks": tasks, "speed_lengths": []}
    seqlab.compare(study, tmp_path, workers=1, hidden=4, steps=2, trials=1, seeds=1)
    assert "Time for one more token (pydoc" in (tmp_path / "report.md").read_text("utf-8")
