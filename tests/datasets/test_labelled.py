import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from seqlab.datasets import Classification, Tagging
from seqlab.datasets.metrics import ACCURACY, Answers, macro_f1
from seqlab.datasets.metrics.spans import span_f1, spans
from seqlab.datasets.text.labelled import Example, Labelled, complete_split


def reviews(count=200):
    rng = random.Random(0)
    return [
        Example(" ".join(rng.choices("abcdefgh", k=rng.randint(1, 9))) + f" n{n}", "xy"[n >= 0.8 * count])
        for n in range(count)
    ]


def test_a_split_is_stratified_whole_and_the_same_in_any_row_order():
    parts, _ = complete_split("file", {"train": reviews()})
    assert Counter(e.label for e in parts["test"]) == Counter(e.label for e in parts["valid"]) == {"x": 16, "y": 4}
    assert sorted(e for part in parts.values() for e in part) == sorted(reviews())
    assert (
        parts
        == complete_split("file", {"train": reviews()[::-1]})[0]
        != complete_split("file", {"train": reviews()}, 1)[0]
    )


def test_repeated_texts_stay_on_one_side_and_a_lone_example_trains():
    shouted = [Example(e.text.upper() + "!", "y") for e in reviews()]
    parts, _ = complete_split("file", {"train": [*reviews(), *shouted, Example("alone", "z")]})
    train, valid, test = ({e.text.lower().rstrip("!") for e in parts[split]} for split in ("train", "valid", "test"))
    assert not (train & valid or train & test or valid & test) and "alone" in train


@pytest.mark.parametrize("bag", ["counts", "tfidf"])
def test_bags_match_scikit_learn_fitted_on_training_texts_alone(bag):
    data = Labelled("file", complete_split("file", {"train": reviews()})[0], "spaces")
    task = Classification(data).as_bags(bag)
    counter = CountVectorizer(
        analyzer=lambda text: [w if len(w) == 1 else "<unk>" for w in text.split()], vocabulary=task.codec.tokens
    )
    train, expected = (counter.transform([e.text for e in data.parts[split]]) for split in ("train", "test"))
    if bag == "tfidf":
        expected = TfidfTransformer().fit(train).transform(expected)
    np.testing.assert_allclose(task.bags["test"].toarray(), expected.toarray(), atol=1e-6)


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=1, max_size=30))
def test_accuracy_and_macro_f1_match_scikit_learn(pairs):
    given, right = np.transpose(pairs)
    answers = Answers(np.empty(0), given, right)
    assert ACCURACY.score(answers) == pytest.approx(metrics.accuracy_score(right, given))
    assert macro_f1(answers) == pytest.approx(metrics.f1_score(right, given, average="macro"))


@pytest.mark.parametrize(
    "tags", ["B-a I-a B-a O B-b B-a", "I-a I-a B-a O I-b I-a", "B-a E-a S-a O S-b S-a", "B-a L-a U-a O U-b U-a"]
)
def test_every_tagging_scheme_gives_the_same_spans(tags):
    assert spans(tags.split()) == {(0, 2, "a"), (2, 3, "a"), (4, 5, "b"), (5, 6, "a")}


def test_a_span_counts_only_if_it_is_wholly_right():
    sentences = [(["B-a", "O", "B-b"], ["B-a", "I-a", "B-b"]), (["I-b"], ["O"])]
    assert span_f1(sentences) == pytest.approx(2 * 1 / (3 + 2))


def test_tags_find_their_way_back_from_batches_to_sentences():
    sentences = [
        Example(tuple(e.text.split()), tuple(f"{'BI'[w > 'd']}-x" for w in e.text.split())) for e in reviews(900)
    ]
    task = Tagging(Labelled("file", complete_split("file", {"train": sentences})[0], "spaces"))
    right = np.concatenate([batch.targets for batch in task.read("test")])
    assert task.measure("test", Answers(np.empty(0), right, right)) == {"accuracy": 1, "f1": 1}
