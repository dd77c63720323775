"""The Transformer, the deep RNNs and the encoder-decoders."""

import itertools

import numpy as np
import pytest
from helpers import assert_close, build, corpus, peak_of

import seqlab
from seqlab.arch.models.seq2seq.search import beam_search
from seqlab.arch.parts import attention
from seqlab.datasets import Batch
from seqlab.datasets.metrics.summaries import rouge
from seqlab.run.record import UsedSettings
from seqlab.settings.resolve import complete


def model_and_batch(backend, arch, task, **settings):
    settings = complete({"arch": arch, "task": task, "hidden": 20, "embedding": 6, "batch": 3, **settings})
    loaded = settings.load_task()
    return settings, build(settings, backend), next(loaded.train_batches(3, 0))


def ragged(batch):
    lengths = np.array([len(batch.inputs), 1, 5])
    return Batch(batch.inputs, np.arange(lengths.sum()) % 8, lengths)


@pytest.mark.parametrize(
    ("arch", "task", "settings"),
    [
        *(
            ("transformer", "copy", {"length": 100, "positions": positions, "bidirectional": both, "ragged": uneven})
            for positions, both, uneven in itertools.product(
                ("rotary", "sinusoidal", "none"), (False, True), (False, True)
            )
        ),
        ("dts-rnn", "pydoc", {}),
        ("dots-rnn", "pydoc", {}),
        ("seq2seq", "reversal", {}),
        ("attention", "errands", {}),
        ("pointer", "errands", {}),
    ],
)
def test_loss_and_gradients_match_pytorch(torch, backend, monkeypatch, arch, task, settings):
    from seqlab.speed.peers.torch_models import PEERS

    monkeypatch.setattr(attention, "HOST_SCORES", 20_000)  # so that there are several blocks of heads too
    chosen, model, batch = model_and_batch(backend, arch, task, **{k: v for k, v in settings.items() if k != "ragged"})
    batch = ragged(batch) if settings.get("ragged") else batch
    peer = PEERS[arch](
        {name: array.astype(float) for name, array in model.weights().items()}, UsedSettings(**chosen.used())
    )
    (loss := peer(batch)).backward()
    assert model.learn(batch) == pytest.approx(loss.item(), 1e-5)
    for name, theirs in peer.w.items():
        assert_close(model.named_parameters()[name].gradient, theirs.grad, 1e-4)


@pytest.mark.parametrize(
    "settings", [{"arch": "transformer"}, {"arch": "transformer", "positions": "sinusoidal"}, {"arch": "dots-rnn"}]
)
def test_a_stream_gives_the_same_answers_however_it_is_cut(backend, settings):
    _, model, _ = model_and_batch(backend, task="pydoc", length=7, **settings)
    tokens = np.random.default_rng(0).integers(0, 50, (30, 2))
    cuts = itertools.pairwise([0, 1, 2, 13, 14, 30])
    pieces = [model.probabilities(Batch(tokens[start:stop], None, continues=start > 0)) for start, stop in cuts]
    assert_close(np.concatenate(pieces), model.probabilities(Batch(tokens, None)), 1e-5)


def test_a_causal_transformer_sees_neither_the_future_nor_past_its_context():
    _, model, _ = model_and_batch("numpy", "transformer", "pydoc", length=4, layers=2)
    due = np.arange(20)[:, None] == 15
    reached = model.input_gradient(Batch(np.arange(20)[:, None], np.array([0]), due=due)).any(axis=(1, 2))
    assert np.flatnonzero(reached).tolist() == list(range(15 - 2 * 3, 16))


@pytest.mark.parametrize("arch", ["transformer", "dts-rnn", "attention"])
def test_memory_grows_with_the_length_and_not_its_square(arch):
    def peak(length):
        task = "reversal" if arch == "attention" else "order"
        settings = complete({"arch": arch, "task": task, "length": length, "batch": 2, "hidden": 32})
        measured = peak_of(settings)
        assert measured < settings.bytes_needed()
        return measured

    assert peak(256 if arch == "attention" else 2048) < 5 * peak(64 if arch == "attention" else 512)


def test_a_wide_beam_finds_the_best_of_all_outputs_where_greedy_does_not():
    table = np.random.default_rng(5).dirichlet(np.ones(3), (40, 3, 3, 3))  # by sequence, step and the last two words

    def search(beam):
        rows = np.arange(40).repeat(beam)
        state = {"step": -1, "last": 0 * rows}

        def next_words(parents, words):
            before, state["last"], state["step"] = state["last"][parents], words, state["step"] + 1
            return table[rows, state["step"], before, words]

        return [tuple(words) for words in beam_search(next_words, 40, beam, 0, np.full(40, 3))]

    def mean_log_p(sequence, words):
        path = (0, 0, *words, 0)[:5]
        return np.mean([np.log(table[sequence, t, *path[t : t + 3]]) for t in range(len(path) - 2)])

    outputs = [words for count in range(4) for words in itertools.product((1, 2), repeat=count)]
    best = [max(outputs, key=lambda words, sequence=sequence: mean_log_p(sequence, words)) for sequence in range(40)]
    assert search(27) == best != search(1)


def test_attention_learns_to_reverse_and_looks_along_the_antidiagonal():
    record = seqlab.train("attention", "reversal", length=8, steps=400, hidden=32)
    source, written, weights = record.alignment
    assert record.test_score > 0.95 and written == source[::-1]
    assert np.corrcoef(np.argmax(weights, axis=1), range(8))[0, 1] < -0.9


def test_rouge_takes_each_summarys_best_reference():
    assert rouge(["the cats sat"], [["dogs bark", "the cat sat down"]]) == pytest.approx(
        {"rouge1": 6 / 7, "rouge2": 0.8, "rougeL": 6 / 7}
    )


def test_the_pair_corpora_have_their_published_counts():
    scan, papers = corpus("scan"), corpus("scitldr")
    assert (len(scan.targets["train"]) + len(scan.targets["valid"]), len(scan.targets["test"]), scan.longest) == (
        16_728,
        4182,
        48,
    )
    assert [len(papers.examples[split]) for split in ("train", "valid", "test")] == [1992, 619, 618]
    assert sum(len(example.label) for example in papers.examples["test"]) == 1967
