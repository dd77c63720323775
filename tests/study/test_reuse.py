"""A stored run is reused only for the same work, and one study never replaces another's report."""

import json
import shutil

import numpy as np
import pytest

import seqlab
from seqlab.datasets import Batch, SyntheticTask
from seqlab.errors import InputError
from seqlab.own.fingerprint import Fingerprint
from seqlab.settings import task_loading as tasks
from seqlab.settings.resolve import complete
from seqlab.study.job import Job
from seqlab.study.store import job_key

pytestmark = pytest.mark.usefixtures("no_figures")

QUICK = {"architectures": ["gru"], "seeds": 2, "trials": 1, "steps": 3, "hidden": 3, "speed_lengths": [], "workers": 1}


def write_series(path, names="a,b", seed=0):
    path.parent.mkdir(exist_ok=True)
    rows = np.random.default_rng(seed).normal(size=(40, 2)).cumsum(axis=0).round(2)
    path.write_text("\n".join([names, *(f"{a},{b}" for a, b in rows)]))
    return path


def key(**given):
    return job_key(Job(complete({"arch": "gru", **given}), scored=True))


def test_a_run_is_never_trained_on_data_that_changed_after_it_was_planned(tmp_path):
    job = Job(complete({"arch": "gru", "data": write_series(tmp_path / "a.csv"), "steps": 2}), scored=True)
    before, planned_key = job.run().record, job_key(job)
    write_series(tmp_path / "a.csv", seed=1)
    assert (job.run().record.test_score, job_key(job)) == (before.test_score, planned_key)
    tasks._as_planned.cache_clear()  # as in a worker that reads the file only now
    with pytest.raises(OSError, match=r"a\.csv changed while it was in use"):
        job.run()


def test_other_column_names_or_vectors_make_other_work(tmp_path):
    keys = {key(data=write_series(tmp_path / "a.csv", names), label_column="a") for names in ("a,b", "b,a", "a,b")}
    for number in (1, 2):
        (tmp_path / "vectors.txt").write_text(f"e {number} 0\nt 0 1\n")
        keys.add(key(task="pydoc", vectors=tmp_path / "vectors.txt"))
    assert len(keys) == 4


SOURCE = """
CUT = {cut}
def helper(length):
    return length if length < 60 else {far}
class Mine(SyntheticTask):
    vocabulary, outputs, loss, baseline, threshold = 3, 3, "softmax", 0.5, 0.99
    def sample(self, rng, batch_size):  {comment}
        inputs = rng.integers(0, 3, (self.length, batch_size))
        return Batch(inputs, inputs[helper(self.length) - 1])
    def train_batches(self, batch_size, seed):
        return super().train_batches(min(batch_size, CUT), seed)
"""


def notebook_task(cut=8, far=1, comment=""):
    namespace = {"__name__": "__main__", "SyntheticTask": SyntheticTask, "Batch": Batch}
    exec(SOURCE.format(cut=cut, far=far, comment=comment), namespace)
    return namespace["Mine"]


def test_an_edit_to_a_class_in_a_notebook_makes_other_work_wherever_it_shows():
    keys = [key(task=task) for task in (notebook_task(), notebook_task(cut=9), notebook_task(far=2))]
    assert len(set(keys)) == 3 and key(task=notebook_task(comment="# no change")) == keys[0]


def test_a_fingerprint_does_not_change_when_the_class_is_used():
    task = notebook_task()
    before = Fingerprint(task).checksum
    seqlab.train("gru", task, steps=1)
    assert Fingerprint(task).checksum == before


def test_two_files_of_one_name_get_a_folder_each(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = write_series(tmp_path / "a" / "train.csv"), write_series(tmp_path / "b" / "train.csv", seed=1)
    for data in (first, second, first, write_series(second, seed=2)):
        seqlab.compare(data=data, **QUICK)
    runs = {path.name: len(list(path.glob("runs/*.json"))) for path in (tmp_path / "results").iterdir()}
    assert runs == {"train.csv": 2, "train.csv-2": 2}
    with pytest.raises(FileExistsError, match=r"holds the results of a.train\.csv"):
        seqlab.compare(data=second, out="results/train.csv", **QUICK)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    out = tmp_path_factory.mktemp("reuse")
    return out, seqlab.compare({"tasks": ["pydoc"], "architectures": ["gru"]}, out, **QUICK)["test_score"].tolist()


def again(out):
    return seqlab.compare({"tasks": ["pydoc"], "architectures": ["gru"]}, out, **QUICK)["test_score"].tolist()


def test_a_run_file_copied_over_another_is_not_believed(finished, tmp_path):
    out = shutil.copytree(finished[0], tmp_path / "out")
    first, second = out.glob("runs/*.json")
    shutil.copy(first, second)
    with pytest.raises(InputError, match=f"{second.name} holds another run"):
        seqlab.report(out)
    assert again(out) == finished[1] and json.loads(second.read_bytes())["key"] == second.stem


@pytest.mark.parametrize(("index", "content"), [(".written.json", "{"), (".written.json", "[1]"), ("study.json", "")])
def test_a_damaged_index_is_named_and_blocks_nothing_and_nothing_is_lost(finished, tmp_path, capsys, index, content):
    out = shutil.copytree(finished[0], tmp_path / "out")
    (out / index).write_text(content)
    (out / "report.md").write_text("my notes")
    assert again(out) == finished[1] and index in capsys.readouterr().err
    assert (out / "set-aside-1" / "report.md").read_text() == "my notes"
