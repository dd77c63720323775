"""What earlier releases stored still opens."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import seqlab
from seqlab.datasets import Batch
from seqlab.errors import InputError

STORED = Path(__file__).with_name("stored")


def test_a_results_folder_of_format_1_opens(tmp_path):
    runs = seqlab.report(STORED / "results-1", out=tmp_path)
    stored = [json.loads(path.read_bytes())["record"] for path in STORED.glob("results-1/runs/*.json")]
    assert sorted(runs["test_score"]) == sorted(record["test_score"] for record in stored) and len(runs) == 2


def test_a_model_of_format_1_gives_the_same_answers():
    assert seqlab.load(STORED / "model-1.safetensors").predict("zed gave kim a hat .") == [{"text": "kim has the hat"}]


@pytest.mark.parametrize(
    ("name", "bits"), [("cell", 3.49287879), ("indrnn", 3.50073902), ("kn5", 1.77739740), ("transformer", 3.42069399)]
)
def test_language_models_of_format_1_give_the_scores_that_they_gave(name, bits):
    assert seqlab.load(STORED / "text-1" / f"{name}.safetensors").predict("7 and 8 make 15")[0]["bpc"] == pytest.approx(
        bits
    )


def test_every_value_of_format_1_is_in_the_table(tmp_path):
    runs = seqlab.report(STORED / "text-1" / "out", out=tmp_path).set_index("arch")
    assert list(runs["label"]) == ["KN5", "Leaky", "KN5 + Leaky"] and runs["order"]["kn5"] == 5
    records = [json.loads(path.read_bytes())["record"] for path in STORED.glob("text-1/out/runs/*.json")]
    (record,) = (record for record in records if record["settings"]["arch"] == "leaky" and record["test_score"])
    renamed = {"steps": "max_steps", "params": "params_budget"}
    for key, value in record["settings"].items():
        if value is not None and key not in ("arch", "cell", "order", "test_lengths"):
            assert runs[renamed.get(key, key)]["leaky"] == value


def test_a_format_1_run_that_ignored_its_studys_rate_is_not_reused(tmp_path):
    folder = shutil.copytree(STORED / "text-1", tmp_path / "copy")
    (folder / "cell.txt").rename(folder / "cell.py")
    assert seqlab.report(folder / "out").set_index("arch")["learning_rate"]["leaky"] != 0.001
    assert seqlab.compare(folder / "study.toml", folder / "out").set_index("arch")["learning_rate"]["leaky"] == 0.001


def test_a_format_1_run_that_was_copied_over_another_is_named(tmp_path):
    first, second = (shutil.copytree(STORED / "results-1", tmp_path / "copy") / "runs").iterdir()
    shutil.copy(first, second)
    with pytest.raises(InputError, match="one was copied over the other"):
        seqlab.report(tmp_path / "copy")


def test_results_and_models_of_format_2_open(tmp_path):
    runs = seqlab.report(STORED / "results-2", out=tmp_path).query("arch == 'tcn'")
    assert dict(zip(runs["kernel"], runs["valid_score"])) == pytest.approx({2: 3.70391323, 3: 3.73519721})
    assert seqlab.load(STORED / "model-2.safetensors").predict("7 and 8 make 15")[0]["bpc"] == pytest.approx(3.66336058)


def test_a_newer_format_is_refused_by_name(tmp_path):
    manifest = shutil.copytree(STORED / "results-1", tmp_path / "copy") / "study.json"
    manifest.write_text(manifest.read_text("utf-8").replace('"format":1', '"format":99'), "utf-8")
    with pytest.raises(OSError, match="format 99, from a newer seqlab"):
        seqlab.report(manifest.parent)


def test_a_deep_rnn_and_a_forecaster_of_format_2_give_the_answers_that_they_gave():
    expected = json.loads((STORED / "models-2" / "answers.json").read_bytes())
    assert seqlab.load(STORED / "models-2" / "dots-rnn.safetensors").predict("7 and 8 make 15")[0][
        "bpc"
    ] == pytest.approx(expected["bpc"])
    (answer,) = seqlab.load(STORED / "models-2" / "forecaster.safetensors").predict([n % 7 + n / 10 for n in range(40)])
    assert answer == pytest.approx({"steps_ahead": 3, "level": expected["level"]})


@pytest.mark.parametrize("name", json.loads((STORED / "models-3" / "answers.json").read_bytes()))
def test_a_model_of_format_3_gives_the_answer_that_it_gave(name):
    stored = json.loads((STORED / "models-3" / "answers.json").read_bytes())[name]
    answer = seqlab.load(STORED / "models-3" / f"{name}.safetensors").predict(stored["given"])[-1]
    assert {key: answer[key] for key in stored["answer"]} == pytest.approx(stored["answer"], abs=1e-4)


def test_a_residual_model_of_format_3_that_read_one_hot_tokens_gives_the_answer_that_it_gave():
    model = seqlab.load(STORED / "models-3" / "one-hot.safetensors").model
    (found,) = model.probabilities(Batch(np.arange(6)[:, None], None))
    assert found == pytest.approx([0.00191170, 0.70225567, 0.24489453, 0.05093805], abs=1e-5)


def test_a_pytorch_module_of_format_3_gives_the_answer_that_it_gave(torch):
    from torch_modules import Convolution

    (answer,) = seqlab.load(STORED / "models-3" / "module.safetensors", arch=Convolution).predict("7 and 8 make 15")
    assert answer["bpc"] == pytest.approx(3.25232999, abs=1e-4)
