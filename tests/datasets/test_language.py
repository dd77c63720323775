import math
import random

import numpy as np
import pytest

from seqlab.datasets import Corpus, LanguageModelling
from seqlab.datasets.jobs import language
from seqlab.datasets.readers.files import read_text
from seqlab.datasets.text.split import split_text
from seqlab.errors import InputError
from seqlab.learners.learner import score
from seqlab.settings.resolve import complete

LINES = [f"line {n} says that the quick brown fox jumps over lazy dog {n * n}\n" for n in range(400)]


def test_repeated_passages_stay_on_one_side():
    lines = LINES + random.Random(0).choices(LINES, k=400)
    parts = split_text("".join(lines))[:3]
    train, valid, test = (set(part.splitlines()) for part in parts)
    assert valid and test and not (train & valid or train & test or valid & test)
    assert sum(map(len, parts)) == sum(map(len, lines))


def test_the_vocabulary_comes_from_training_text_alone():
    corpus = Corpus.from_texts("lines", {"train": "".join(LINES) + "zebra zebra zebra\n"}, "word")
    assert "zebra" not in corpus.codec.tokens
    assert corpus.parts["test"][-4:-1].tolist() == [corpus.codec.vocabulary.unknown] * 3


def test_training_batches_continue_each_other_and_predict_the_next_token():
    batches = LanguageModelling(Corpus.from_texts("lines", {"train": "".join(LINES)}, "char"), 7).train_batches(3, 0)
    first, second = next(batches), next(batches)
    assert (first.continues, second.continues) == (False, True)
    assert np.array_equal(first.targets.reshape(7, 3), np.vstack([first.inputs[1:], second.inputs[:1]]))


def test_the_unigram_baseline_is_the_entropy_of_the_characters():
    text = "".join(random.Random(0).choices("abcd", [4, 2, 1, 1], k=200_000))
    assert LanguageModelling(Corpus.from_texts("dice", {"train": text}, "char"), 5).baseline == pytest.approx(
        1.75, abs=0.02
    )


@pytest.mark.parametrize("arch", ["lstm", "ffnn"])
def test_a_score_is_total_loss_over_total_tokens_however_they_are_batched(arch, monkeypatch):
    settings = complete({"arch": arch, "task": "pydoc", "hidden": 8})
    task = settings.load_task()
    model, scores = settings.learner(), []
    for steps in (10**6, 777):
        monkeypatch.setattr(language, "HELD_OUT_STEPS", steps)
        scores.append(score(model, task, "valid")[0]["bpc"])
    losses = np.concatenate([model.evaluate(batch)[0] for batch in task.read("valid")])
    assert scores == pytest.approx([losses.sum() / len(task.corpus.parts["valid"]) / math.log(2)] * 2, rel=1e-6)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, line_end):
    text = "Déjà vu, said the naïve café owner – twice.\nAnd “again”.\n"
    (tmp_path / "text").write_bytes(text.replace("\n", line_end).encode(encoding))
    assert read_text(tmp_path / "text", None if "utf" in encoding else encoding) == text


@pytest.mark.parametrize(("content", "message"), [(b" \n", "is empty"), (bytes(range(256)) * 3, "is not UTF-8 text")])
def test_a_file_with_no_text_is_refused(tmp_path, content, message):
    (tmp_path / "text").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_text(tmp_path / "text")
