import numpy as np
import pytest
from helpers import assert_close, command, finite_differences

import seqlab
from seqlab.datasets import Batch


def saved(tmp_path, arch, task="pydoc", **settings):
    seqlab.train(arch, task, save=tmp_path / "model", **{"steps": 2, "hidden": 6} | settings)
    return tmp_path / "model"


def test_a_solved_adding_model_is_swayed_by_the_two_marked_steps(tmp_path):
    inside = seqlab.explain(saved(tmp_path, "lstm", "adding", length=50, hidden=16, steps=1000))
    marked = [t for t, token in enumerate(inside.tokens) if token.endswith(" marked")]
    assert float(inside.answer) == pytest.approx(sum(float(inside.tokens[t].split()[0]) for t in marked), abs=0.3)
    assert inside.influence[marked].min() > np.median(inside.influence)
    f, i, g, c = (inside.values[name] for name in "figc")
    assert_close(c[1:], f[1:] * c[:-1] + i[1:] * g[1:], 1e-12)


def test_influence_is_the_size_of_the_answers_finite_difference(tmp_path):
    path, x = saved(tmp_path, "gru", "adding", length=5), np.random.default_rng(0).random((5, 2))
    model, nudges = seqlab.load(path, "numpy").model, 1e-6 * np.eye(10).reshape(10, 5, 2)
    answers = model.predict(Batch(np.stack([x, *(x + nudges)], axis=1), None))
    assert_close(
        seqlab.explain(path, x).influence, np.linalg.norm((answers[1:] - answers[0]).reshape(5, 2), axis=1) / 1e-6, 1e-4
    )


def test_a_source_words_influence_is_the_finite_difference_of_the_loss_of_what_was_written(tmp_path):
    path, source = saved(tmp_path, "attention", "reversal", length=3, embedding=3), np.array([4, 2, 3])
    model = seqlab.load(path, "numpy").model
    batch = Batch(source[:, None], model.predict(Batch(source[:, None], None)))
    slopes = finite_differences(lambda: model.learn(batch), model.encoder.E.value)
    assert_close(seqlab.explain(path, source).influence, np.linalg.norm(slopes[source], axis=1), 1e-5)


@pytest.mark.parametrize(
    ("arch", "task", "shown"),
    [
        ("mingru", "pydoc", "sigmoid(u)"),
        ("ffnn", "pydoc", "h"),
        ("dots-rnn", "pydoc", "h"),
        ("transformer", "pydoc", "layer 2"),
        ("pointer", "errands", "r"),
    ],
)
def test_any_network_can_be_explained_and_users_text_stays_text(tmp_path, arch, task, shown):
    inside = seqlab.explain(saved(tmp_path, arch, task), "<i>a $b$ c")
    assert shown in (*inside.values, *inside.attention) and len(inside.table()) == len(inside.tokens)
    assert all(np.allclose(weights.sum(axis=1), 1) for _, weights in inside.attention.values())
    assert "&lt;" in (html := inside._repr_html_()) and "<i>" not in html


def test_the_command_writes_a_page_or_says_what_it_needs(tmp_path):
    path = saved(tmp_path, "rnn")
    assert command("explain", path, "some text", cwd=tmp_path).returncode == 0
    assert (tmp_path / "results" / "inside-model" / "report.html").read_text().count("<img") == 2
    assert command("explain", path).stderr == "error: give a text for the model to read\n"


@pytest.mark.parametrize("arch", ["deltanet", "mamba", "lru", "lstm", "transformer"])
def test_the_values_shown_at_a_step_do_not_depend_on_later_steps(tmp_path, arch):
    path = saved(tmp_path, arch, hidden=8)
    whole, start = (seqlab.explain(path, text).values for text in ("the list is empty", "the list"))
    for name, values in start.items():
        assert values.any(axis=1).all()
        assert_close(whole[name][:8], values, 1e-9)
