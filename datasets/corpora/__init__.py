"""The public corpora of `corpora.toml`."""

import json
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from seqlab.datasets.corpora.arrays import piano_rolls, pixels
from seqlab.datasets.corpora.download import Download, fetch
from seqlab.datasets.jobs.language import Corpus
from seqlab.datasets.jobs.multi_label import Frames
from seqlab.datasets.jobs.number_sequences import Sequences
from seqlab.datasets.readers.conll import read_conll
from seqlab.datasets.text.labelled import Example, Labelled, complete_split

CORPORA: dict[str, dict[str, Any]] = tomllib.loads(Path(__file__).with_name("corpora.toml").read_text("utf-8"))


def _label_first(text: str) -> list[Example]:
    return [Example(*reversed(line.split(maxsplit=1))) for line in text.strip().split("\n")]


def _trec(text: str) -> list[Example]:
    return [Example(question, label.partition(":")[0]) for question, label in _label_first(text)]


def _atis(text: str) -> list[Example]:
    """Opposite BOS stands a dummy tag, and opposite EOS the intent."""
    return [Example(*(tuple(half.split()[1:-1]) for half in line.split("\t"))) for line in text.strip().split("\n")]


def _scan(text: str) -> list[Example]:
    halves = (line.removeprefix("IN: ").split(" OUT: ") for line in text.strip().split("\n"))
    return [Example(command, (actions,)) for command, actions in halves]


def _scitldr(text: str) -> list[Example]:
    """The other fields were computed from the targets, so they stay out."""
    papers = map(json.loads, text.strip().split("\n"))
    return [
        Example("\n".join(" ".join(line.split()) for line in paper["source"]), tuple(paper["target"]))
        for paper in papers
    ]


LAYOUTS: dict[str, Callable[[str], list[Example]]] = {
    "label-first": _label_first,
    "trec": _trec,
    "atis": _atis,
    "scan": _scan,
    "scitldr": _scitldr,
    "conll": lambda text: read_conll("the corpus", text)[0],
}


def load_corpus(name: str, unit: str | None = None) -> Corpus | Labelled | Frames | Sequences:
    entry = CORPORA[name]
    paths = {
        split: fetch(Download(f"{entry.get('folder', name)}/{file}", entry["url"] + file, sha256))
        for split, (file, sha256) in entry["files"].items()
    }
    if entry["layout"] == "piano-rolls":
        return piano_rolls(name, paths)
    if entry["layout"] == "pixels":
        return pixels(name, paths, entry.get("permuted", False))
    texts = {split: path.read_text(entry.get("encoding", "utf-8")) for split, path in paths.items()}
    if entry["layout"] not in LAYOUTS:
        words = entry["layout"] == "words"
        return Corpus.from_texts(name, texts, unit or ("word" if words else "char"), closed=words)
    parts, notes = complete_split(name, {split: LAYOUTS[entry["layout"]](text) for split, text in texts.items()})
    return Labelled(name, parts, entry.get("tokeniser", "spaces"), notes, summaries=name == "scitldr")
