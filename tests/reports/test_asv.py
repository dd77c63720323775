import json

from seqlab.reports.asv import asv_document


def test_each_benchmarks_newest_results_become_a_table(tmp_path):
    about = {
        "a.time_step": {"unit": "seconds", "param_names": ["arch", "backend"]},
        "a.track_peak": {"unit": "bytes", "param_names": []},
    }
    (tmp_path / "benchmarks.json").write_text(json.dumps(about | {"version": 2}))
    (tmp_path / "box").mkdir()
    (tmp_path / "box" / "machine.json").write_text("{}")
    axes, nan = [["'rnn'", "'lstm'"], ["'cpu'", "'cuda'"]], float("nan")
    runs = {
        "old": (1, {"a.time_step": [[9, 9, 9, 9], axes], "a.track_peak": [[2e6], []]}),
        "new": (2, {"a.time_step": [[0.001, nan, None, nan], axes]}),
    }
    for commit, (date, results) in runs.items():
        run = {"commit_hash": commit, "date": date, "result_columns": ["result", "params"], "results": results}
        (tmp_path / "box" / f"{commit}.json").write_text(json.dumps(run))
    times, peaks = asv_document(tmp_path).sections[0].tables
    assert times.header == ["backend", "rnn", "lstm"] and "commit new" in times.caption
    assert [(row.title.value, *(entry.value for entry in row.entries)) for row in times.rows] == [
        ("cpu", "1.00 ms", "failed")
    ]
    assert peaks.rows[0].entries[0].value == "2.00 MB"
