"""The two editions and the homework's hints. `.ci/course` runs the whole notebooks through nbgrader."""

import ast
import inspect
import json
import re

import numpy as np
import pytest
from helpers import command

import seqlab
from seqlab import arch
from seqlab.arch.plain import attention, lstm, rnn
from seqlab.teaching import check
from seqlab.teaching.homework import EXERCISES
from seqlab.teaching.notebooks import SOLUTION, notebooks


def code(solutions):
    return [
        cell for notebook in notebooks(solutions).values() for cell in notebook["cells"] if cell["cell_type"] == "code"
    ]


def homework(solutions):
    """Each exercise's answer cell and check."""
    marked = [cell["source"] for cell in code(solutions) if cell["metadata"]]
    return dict(
        zip((re.search('"(.*)"', call)[1] for call in marked[1::2]), zip(marked[::2], marked[1::2]), strict=True)
    )


def run(*sources):
    exec("\n".join(sources), vars(arch) | {"np": np, "seqlab": seqlab, "attention": attention, "check": check})


@pytest.mark.parametrize("exercise", EXERCISES)
def test_the_solution_passes_and_the_blank_does_not(exercise, capsys):
    run(*homework(True)[exercise])
    assert capsys.readouterr().out == "Right.\n"
    with pytest.raises((AssertionError, NotImplementedError)):
        run(*homework(False)[exercise])


def test_the_students_edition_gives_nothing_away():
    students = "\n".join(cell["source"] for cell in code(False))
    assert "SOLUTION" not in students and not re.search(r"\b(rnn|lstm)\.backward", students)
    for answer, call in homework(True).values():
        assert re.fullmatch(r'check\("[\w-]+", \w+\)', call)
        assert max(map(str.strip, SOLUTION.search(answer)[0].split("\n")), key=len) not in students


def test_lessons_use_public_names_only():
    public = {"seqlab", "seqlab.arch", "seqlab.arch.plain", "seqlab.datasets", "seqlab.teaching"}
    for node in ast.walk(ast.parse("\n".join(cell["source"] for cell in code(True)))):
        assert not isinstance(node, ast.ImportFrom) or not node.module.startswith("seqlab") or node.module in public
        assert not isinstance(node, ast.Attribute) or not node.attr.startswith("_")


@pytest.mark.parametrize(
    ("module", "right", "wrong", "hint"),
    [
        (rnn, "1 - h[t + 1] ** 2", "1 - np.tanh(h[t + 1]) ** 2", "pre-activation a"),
        (rnn, "dU += h[t].T", "dU += h[t + 1].T", "Which step's state"),
        (rnn, "dW +=", "dW =", "dW is not. Does every step add"),
        (rnn, "da @ U.T", "da @ U", "through U"),
        (lstm, "dc * c_before * f", "dc * c * f", "Which step's c does f multiply"),
        (lstm, "f * (1 - f)", "f", "of the forget gate is wrong"),
        (lstm, "reversed(range(len(x)))", "range(len(x))", "run backwards"),
        (rnn, "reversed(range(len(x)))", "range(len(x))", "run backwards"),
        (lstm, "(1 - g**2)", "g * (1 - g)", "of the candidate is wrong"),
        (lstm, "dh * o * (1 - np.tanh(c) ** 2)", "dh * o", "how dh reaches it"),
        (lstm, "dc_later = dc * f", "dc_later = dc", "through the cell state"),
        (lstm, "dy[t] + dh_later", "dy[t]", "through U"),
        (lstm, "return dx, dW, dU, db", "return dx, dW.T, dU, db", "dW has shape"),
    ],
)
def test_the_gradient_check_names_the_wrong_term(module, right, wrong, hint):
    planted = dict(vars(module))
    exec(inspect.getsource(module.backward).replace(right, wrong), planted)
    with pytest.raises(AssertionError, match=hint):
        check("rnn-bptt" if module is rnn else "lstm-bptt", planted["backward"])


@pytest.mark.parametrize(
    ("exercise", "right", "wrong", "hint"),
    [
        ("yes-or-no", "np.logaddexp(0, z)", "np.log(1 + np.exp(z))", "overflows"),
        ("sigmoid-layer", "da @ W.T", "da @ W", "W is square"),
        ("embedding", "+= gradient", "= gradient", "comes twice"),
        ("clipping", "gradient * cap / length", "gradient.clip(-cap, cap)", "direction"),
        ("lasting-gradient", "return np", "return 0.9 * np", "vanishes. One step makes a gradient 0.90 to 0.90"),
        ("window", "back < window", "back <= window", "window of 1"),
        ("heads", "np.split(matrix, heads, axis=1)", "matrix.reshape(heads, len(Q), -1)", "later steps"),
        ("no-arrays", "c += g", "c[...] = c + g", "made new arrays"),
        ("linear-parity", "(-1, 1)", "(0.5, 1)", "no negative a"),
        ("discretise", "np.exp(delta * A)", "1 + delta * A", "a is right only for a tiny"),
        ("discretise", "(a - 1) / A * B", "delta * B", "b is right only for a tiny"),
        ("discretise", "(a - 1) / A * B", "(1 - a) * B", "resting point"),
        ("forget-bias", "np.log(f / (1 - f))", "f", "That is the gate"),
        ("forget-bias", "np.log(f / (1 - f))", "np.log(steps)", "39% is left"),
        ("equalised", "left @ right", "np.sign(G)", "should all be 1"),
        ("equalised", "left @ right", "left @ right.T", "transposed already"),
        ("project-cell", '("f", "g", "o")', '("f", "g", "o", "i")', "4 pre-activations"),
        ("project-study", '"params": 1500', '"hidden": 16', "Give `params`"),
        ("project-study", '"reference": "LSTM", ', "", "model to beat"),
        ("project-study", '"seeds": 5', '"seeds": 1', "So few seeds"),
        ("project-export", "hidden=16", "steps=1", "had not solved"),
        ("fair", "0).valid_score", "0).test_score", "chosen by its test score"),
        ("fair", "(1, 2, 3)", "(0, 1, 2)", "brings its luck"),
    ],
)
def test_a_usual_mistake_gets_its_own_hint(exercise, right, wrong, hint):
    answer, call = homework(True)[exercise]
    with pytest.raises(AssertionError, match=hint):
        run(answer.replace(right, wrong), call)


def test_nbgrader_accepts_our_checksums():
    utils, nbformat = pytest.importorskip("nbgrader.utils"), pytest.importorskip("nbformat")
    for notebook in notebooks(False).values():
        nbformat.validate(notebook)
        for cell in nbformat.from_dict(notebook).cells:
            assert not cell.metadata or cell.metadata.nbgrader.checksum == utils.compute_checksum(cell)


def test_a_students_work_is_never_replaced(tmp_path):
    assert len(command("lessons", tmp_path).stdout.split()) == 11
    worked = json.dumps(json.loads((path := tmp_path / "3-rnn.ipynb").read_bytes()) | {"cells": []})
    path.write_text(worked)
    assert "left alone" in command("lessons", tmp_path).stderr and path.read_text() == worked
