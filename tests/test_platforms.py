"""What differs between systems. `.ci/platforms` runs this file on each one that it can stand in for."""

import json

from helpers import command


def test_redirected_output_keeps_every_character_whatever_the_code_page(tmp_path):
    study = 'tasks = ["order"]\nlengths = [10]\narchitectures = [{arch = "gru", label = "门控"}]\n'
    (tmp_path / "study.toml").write_text(study + "seeds = 2\ntrials = 1\nsteps = 400\nhidden = 16", encoding="utf-8")
    done = command("compare", "study.toml", cwd=tmp_path, PYTHONIOENCODING="cp1252")
    assert done.returncode == 0, done.stderr
    assert "≥" in done.stdout and "门控" in done.stdout


def test_a_model_is_trained_saved_and_sampled_from_the_command_line(tmp_path):
    (tmp_path / "text.txt").write_text("один два три\n" * 2000, encoding="utf-8")
    options = ["--arch", "gru", "--data", "text.txt", "--hidden", 24, "--steps", 150, "--save", "model", "--json"]
    done = command("train", *options, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["test_score"] < 0.5
    done = command("sample", "model", "--prompt", "один", "--temperature", 0, cwd=tmp_path, PYTHONIOENCODING="cp1252")
    assert done.stdout.startswith("один два три")
