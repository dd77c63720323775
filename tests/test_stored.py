"""What earlier releases stored still opens."""

import json
import shutil
from pathlib import Path

import pytest

import seqlab

STORED = Path(__file__).with_name("stored")


def test_a_results_folder_of_format_1_opens(tmp_path):
    runs = seqlab.report(STORED / "results-1", out=tmp_path)
    stored = [json.loads(path.read_bytes())["record"] for path in STORED.glob("results-1/runs/*.json")]
    assert sorted(runs["test_score"]) == sorted(record["test_score"] for record in stored) and len(runs) == 2


def test_a_model_of_format_1_gives_the_same_answers():
    assert seqlab.load(STORED / "model-1.safetensors").predict("zed gave kim a hat .") == [{"text": "kim has the hat"}]


def test_a_newer_format_is_refused_by_name(tmp_path):
    manifest = shutil.copytree(STORED / "results-1", tmp_path / "copy") / "study.json"
    manifest.write_text(manifest.read_text("utf-8").replace('"format":1', '"format":99'), "utf-8")
    with pytest.raises(OSError, match="format 99, from a newer seqlab"):
        seqlab.report(manifest.parent)
