import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from helpers import corpus

import seqlab
from seqlab.datasets.corpora.download import Download, fetch
from seqlab.errors import InputError

BODY = b"a corpus\n" * 1000


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(404 if self.path == "/missing" else 200)
        self.send_header("Content-Length", str(len(BODY)))
        self.end_headers()
        self.wfile.write({"/cut": BODY[:100], "/corrupt": BODY.upper()}.get(self.path, BODY))

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    monkeypatch.setenv("SEQLAB_DATA", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.requests = 0
        server.source = lambda path: Download(
            "set/file.txt", f"http://127.0.0.1:{server.server_port}/{path}", hashlib.sha256(BODY).hexdigest()
        )
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_file_is_downloaded_once(mirror):
    assert [fetch(mirror.source("whole")).read_bytes() for _ in range(2)] == [BODY, BODY] and mirror.requests == 1


@pytest.mark.parametrize(("path", "cause"), [("cut", "Error"), ("corrupt", "wrong SHA-256"), ("missing", "HTTPError")])
def test_a_bad_reply_leaves_nothing_and_says_where_to_put_the_file(mirror, tmp_path, path, cause):
    with pytest.raises(OSError, match=f"{path} .*{cause}.*save it yourself as .*file.txt"):
        fetch(mirror.source(path))
    assert not list((tmp_path / "set").iterdir())


def test_offline_the_error_names_the_file(mirror):
    mirror.shutdown()
    mirror.server_close()
    with pytest.raises(OSError, match=r"ConnectionError.*file\.txt"):
        fetch(mirror.source("whole"))


def test_a_different_file_in_the_cache_is_neither_used_nor_replaced(mirror):
    path = fetch(mirror.source("whole"))
    path.write_text("mine")
    with pytest.raises(InputError, match="is not the published file"):
        fetch(mirror.source("whole"))
    assert path.read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "vocabulary", "tokens"),
    [("ptb", 10_000, [929_589, 73_760, 82_430]), ("wikitext2", 33_278, [2_088_628, 217_646, 245_569])],
)
def test_tokens_are_counted_as_the_papers_count_them(name, vocabulary, tokens):
    task = corpus(name)
    assert task.vocabulary == vocabulary and [len(part) for part in task.corpus.parts.values()] == tokens


def test_tiny_shakespeare_keeps_every_character():
    assert sum(map(len, corpus("tinyshakespeare").corpus.parts.values())) == 1_115_394


@pytest.mark.parametrize(
    ("name", "train_and_valid", "test", "test_tokens", "labels"),
    [
        ("r8", 5485, 2189, 208_099, 8),
        ("r52", 6532, 2568, 263_376, 52),
        ("trec", 5452, 500, 3758, 6),
        ("sst2", 6920 + 872, 1821, None, 2),
        ("atis", 4978, 893, 9164, 127),
        ("conll2000", 8936, 2012, 47_377, 23),
    ],
)
def test_labelled_corpora_have_their_published_counts(name, train_and_valid, test, test_tokens, labels):
    task = corpus(name)
    sizes = {split: len(texts.lengths) for split, texts in task.texts.items()}
    assert (sizes["train"] + sizes["valid"], sizes["test"], len(task.codec.labels)) == (train_and_valid, test, labels)
    assert test_tokens in (None, len(task.texts["test"].values))


def test_kn5_gives_the_published_perplexity():
    corpus("ptb")
    record = seqlab.train("kn5", "ptb")
    assert (record.valid_score, record.test_score) == pytest.approx((148.01, 141.19), abs=0.02)


def test_the_ffnn_on_tfidf_reaches_96_on_r8():
    assert corpus("r8").baseline == pytest.approx(1083 / 2189)
    assert seqlab.train("ffnn", "r8").test_score >= 0.96
