"""Nothing is lost, and scores do not depend on where or in how many goes a study ran."""

import errno
import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import pandas as pd
import psutil
import pytest
from helpers import command

import seqlab
from seqlab.run import loop
from seqlab.settings.resolve import complete
from seqlab.study.commands import choose_study
from seqlab.study.estimate import estimate
from seqlab.study.protocol import next_lag

pytestmark = pytest.mark.usefixtures("no_figures")

STUDY = """
architectures = ["gru", "cell.py:Mine"]
tasks = [{ data = "text.txt" }, { task = "task.py:Echo", length = 20 }]
seeds = 4
trials = 2
steps = 250
hidden = 16
speed_lengths = []
"""
CELL = """
from seqlab.arch import Cell, Named, tanh
class Mine(Cell):
    input_gates = state_gates = ("a",)
    def step(self, z, before):
        return Named(h=tanh(z.a))
"""
TASK = """
from seqlab.datasets import Batch, SyntheticTask
class Echo(SyntheticTask):
    vocabulary, outputs, loss, baseline, threshold = 9, 9, "softmax", 1 / 9, 0.99
    def sample(self, rng, batch_size):
        inputs = rng.integers(0, 9, (self.length, batch_size))
        return Batch(inputs, inputs[0])
"""


def scores(out):
    return pd.read_csv(out / "results.csv")[["label", "task", "seed", "steps", "valid_score", "test_score"]]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    text = "".join(f"{n} squared makes {n * n}, as anyone can work out for themselves\n" for n in range(200))
    for name, content in {"study.toml": STUDY, "cell.py": CELL, "task.py": TASK, "text.txt": text}.items():
        (folder / name).write_text(content)
    seqlab.compare(folder / "study.toml", folder / "unbroken", workers=1)
    return folder


def heed_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job inherits it ignored


def start(folder, out, *options):
    if sys.platform == "win32":
        pytest.skip("Windows has no process groups to signal")
    line = [sys.executable, "-m", "seqlab", "compare", "study.toml", "--out", str(out), *options]
    return subprocess.Popen(
        line,
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=heed_ctrl_c,
    )


def stored(out):
    return {path.name: path.stat().st_mtime_ns for path in out.glob("runs/*.json")}


def wait_for_runs(process, out, count):
    while len(stored(out)) < count:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)


def test_after_ctrl_c_a_dead_worker_and_kill_9_the_same_command_goes_on(folder, tmp_path):
    def kill_a_worker(process):
        next(child for child in psutil.Process(process.pid).children() if "popen" in " ".join(child.cmdline())).kill()

    blows = [
        (lambda process: os.killpg(process.pid, signal.SIGINT), "goes on"),
        (kill_a_worker, "worker process died"),
        (subprocess.Popen.kill, ""),
    ]
    for blow, message in blows:
        process = start(folder, tmp_path)
        wait_for_runs(process, tmp_path, len(stored(tmp_path)) + 2)
        blow(process)
        _, said = process.communicate(timeout=60)  # which also waits for the workers to let go of the pipe
        assert process.returncode != 0 and message in said and "Traceback" not in said
    before = stored(tmp_path)
    assert command("compare", "study.toml", "--out", tmp_path, cwd=folder).returncode == 0
    assert before.items() < stored(tmp_path).items() and scores(tmp_path).equals(scores(folder / "unbroken"))


def test_two_commands_on_one_folder_take_turns(folder, tmp_path):
    processes = [start(folder, tmp_path) for _ in range(2)]
    said = [process.communicate()[1] for process in processes]
    assert [process.returncode for process in processes] == [0, 0] and "waiting for it" in "".join(said)
    assert scores(tmp_path).equals(scores(folder / "unbroken"))


def test_a_full_disk_leaves_no_half_written_file(folder, tmp_path, monkeypatch):
    def fill_up(_):
        if len(stored(tmp_path)) >= 3:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"cannot write .*No space left"):
        patch.setattr(os, "fsync", fill_up)
        seqlab.compare(folder / "study.toml", tmp_path)
    assert all(json.loads(path.read_bytes()) for path in tmp_path.glob("runs/*.json")) and not list(
        tmp_path.rglob("*.part")
    )
    guess = estimate(*choose_study(folder / "study.toml", tmp_path, data=None, settings={}), None)
    assert (guess.scored_runs, guess.stored) == (16, 3) and guess.seconds > 0
    seqlab.compare(folder / "study.toml", tmp_path)
    assert scores(tmp_path).equals(scores(folder / "unbroken"))


@pytest.mark.parametrize(
    ("arch", "optimiser"), [("lstm", "soap"), ("ffnn", "adam"), ("tcn", "muon"), ("blocks", "soap")]
)
def test_a_run_resumed_from_its_checkpoint_is_the_unbroken_run(folder, tmp_path, monkeypatch, arch, optimiser):
    settings = complete(
        {"arch": arch, "data": folder / "text.txt", "steps": 24, "hidden": 8, "length": 5, "dropout": 0.3}
        | {"optimiser": optimiser, "check_every": 3}
    )
    monkeypatch.setattr(loop, "SAVE_SECONDS", 0)
    heard = []

    def cut_off(steps, score):
        heard.append(steps)
        if len(heard) == 5:
            raise KeyboardInterrupt

    control = loop.Control(on_steps=cut_off, resume_file=tmp_path / "run")
    with pytest.raises(KeyboardInterrupt):
        loop.run(settings, control=control)
    resumed, unbroken = loop.run(settings, control=control).record, loop.run(settings).record
    assert heard[5] > heard[3] and (resumed.curve, resumed.test_score, resumed.tokens) == (
        unbroken.curve,
        unbroken.test_score,
        unbroken.tokens,
    )


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_scores(folder, tmp_path):
    pytest.importorskip("distributed")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{(port := probe.getsockname()[1])}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    lines = [
        ["scheduler", "--port", str(port), *local],
        *[["worker", address, "--nthreads", "2", "--no-nanny", *local]] * 2,
    ]
    with ExitStack() as stack:
        cluster = []
        for line in lines:  # started elsewhere, so the study's relative paths mean nothing to them
            cluster.append(
                subprocess.Popen([sys.executable, "-m", "dask", *line], cwd=tmp_path, stderr=subprocess.DEVNULL)
            )
            stack.callback(cluster[-1].wait)
            stack.callback(cluster[-1].kill)
        process = start(folder, tmp_path / "out", "--scheduler", address)
        stack.callback(process.kill)
        wait_for_runs(process, tmp_path / "out", 6)
        cluster[1].kill()
        assert process.wait(timeout=200) == 0, process.stderr.read()
    assert scores(tmp_path / "out").equals(scores(folder / "unbroken"))


@pytest.mark.parametrize("count", range(1, 11))
def test_a_search_finds_every_horizon_without_running_every_lag(count):
    for horizon in range(-1, count):
        solved = {}
        while (lag := next_lag("search", count, solved)) is not None:
            solved[lag] = lag <= horizon
        assert (
            all(lag in solved for lag in (horizon, horizon + 1) if 0 <= lag < count) and len(solved) <= count // 2 + 2
        )
