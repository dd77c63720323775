import hashlib

import pytest
from helpers import corpus

import seqlab
from seqlab.datasets import SYNTHETIC
from seqlab.settings.resolve import complete
from seqlab.study.file import STUDIES, load_study
from seqlab.study.plan import plan
from seqlab.study.published import RECORDS, StudyRecord
from seqlab.study.suggestions import recorded_choices

SOME = {"architectures": ["lstm", "mamba2"], "speed_lengths": [], "workers": 1, "published": True}
ORDER = {"task": "order", "lengths": [30, 100, 300, 1000], "params": 6000, "batch": 16, "steps": 1000}
ORDER |= {"layers": 1, "widening": 0}


@pytest.mark.parametrize("name", RECORDS)
def test_a_study_still_fits_its_record(name):
    record = StudyRecord.named(name)
    assert record.manifest.source.checksum == hashlib.sha256(STUDIES[name].read_text("utf-8").encode()).hexdigest()
    study = load_study(name)
    # Corpora may be absent, and pydoc's text is another in each Python.
    if generated := [table for table in study.tasks if table.settings["task"] in SYNTHETIC]:
        entries = plan(study.overridden({"tasks": generated}))
        rows = {entry.row for entry in entries}
        replayed = [run.run.key for entry in entries for run in record.replay(entry, study)]
        assert replayed == [run.key for run in record.manifest.runs if run.task in rows]


def test_only_the_new_column_is_trained(no_figures, tmp_path):
    new = {"arch": "rnn", "label": "Mine", "steps": 50}
    runs = seqlab.compare("modern", tmp_path, arch=new, tasks=[ORDER], **SOME)
    recorded = StudyRecord.named("modern").results().table("final").query("label == 'LSTM' and task == 'order'")
    assert runs.query("label == 'LSTM'")["train_seconds"].tolist() == recorded["train_seconds"].tolist()
    assert set(runs["label"]) == {"LSTM", "Mamba-2", "Mine"}
    assert "LSTM and Mamba-2 were recorded at commit" in (tmp_path / "report.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("study", "settings", "message"),
    [
        ("modern", {"steps": 999}, "it has steps = 1000"),
        ("modern", {"seeds": 4}, "does not fit"),
        ("modern", {"seeds": 2}, "does not fit"),
        ("modern", {"pilot": True}, "hold test scores"),
        ({"architectures": ["gru"], "tasks": ["order"]}, {}, "needs a built-in study with a record"),
    ],
)
def test_what_the_record_does_not_fit_is_refused(tmp_path, study, settings, message):
    with pytest.raises(seqlab.InputError, match=message):
        seqlab.compare(study, tmp_path, tasks=[ORDER], **SOME | settings)


@pytest.mark.parametrize("name", ["bai", "selection"])
def test_train_suggests_what_the_records_chose(name):
    if name == "bai":
        corpus("jsb"), corpus("nottingham")
    choices = recorded_choices([StudyRecord.named(name)])
    assert bool(choices) == (name == "bai")  # selection's tasks are not those of `train`
    for arch, tasks in choices.items():
        for task, chosen in tasks.items():
            assert chosen.items() <= complete({"arch": arch, "task": task}).used().items()
            assert complete({"arch": arch, "task": task, "steps": 7}).training.steps == 7
