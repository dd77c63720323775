"""Language modelling: predict a text's next character or word."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from seqlab.arch.turns import Turns
from seqlab.datasets import Corpus, LanguageModelling, Task
from seqlab.datasets.jobs.language import TextCodec
from seqlab.datasets.metrics import BITS_PER_CHARACTER, PERPLEXITY, Answers
from seqlab.datasets.readers import Reading
from seqlab.datasets.readers.files import read_text
from seqlab.datasets.task import TaskInterface
from seqlab.datasets.text.vocabulary import END_OF_LINE, tokenise
from seqlab.jobs.base import Answer, Facts, ShownInput, Splitting, refuse_row
from seqlab.jobs.texts import TextsJob, as_trained
from seqlab.jobs.token_stream import Stream


class LanguageJob(TextsJob):
    kind = "text"
    content_type = str
    codec_type = TextCodec
    splits_in_order = has_units = has_length = True

    def facts(self, reading: Reading, unit: str | None) -> Facts:
        """Its examples are the lines that are not empty."""
        text = reading.content.rstrip("\n") + "\n"
        words = sum(token != END_OF_LINE for token in tokenise(text, "word"))
        return Facts(
            examples=sum(1 for _ in re.finditer(r"\S.*", text)),
            tokens=words + text.count("\n") if unit == "word" else len(text),
            more={"unit": unit or "char", "characters": len(text), "words": words},
        )

    def split(self, files: Splitting) -> Corpus:
        corpus = Corpus.from_texts(files.name, files.given, files.unit or "char")
        return Corpus(files.name, corpus.codec, corpus.parts, corpus.checksum, (*files.reading.notes, *corpus.notes))

    def is_for(self, data: Any) -> bool:
        return isinstance(data, Corpus)

    def task(self, data: Corpus, length: int, horizon: int) -> Task:
        return LanguageModelling(data, length)

    def predict(self, model: Any, task: TaskInterface, inputs: list[str]) -> list[Answer]:
        return [self._score(model, task.codec, text) for text in inputs]

    def _score(self, model: Any, codec: TextCodec, text: str) -> Answer:
        ids = codec.encode(as_trained(codec, text).removesuffix("\n") + "\n")
        losses = np.concatenate([model.evaluate(batch)[0] for batch in codec.stream(ids)])
        metric = BITS_PER_CHARACTER if codec.unit == "char" else PERPLEXITY
        assert metric.score
        unknown = int(np.sum(ids == codec.vocabulary.unknown))
        return {metric.name: metric.score(Answers(losses, ids, ids)), "tokens": len(ids), "unknown": unknown}

    def stream(self, model: Any, task: TaskInterface, turns: Turns, *, name: str, reads_whole: bool) -> Stream:
        return Stream(model, task.codec, turns)

    def input_to_show(self, task: TaskInterface, path: Path, row: int | None) -> tuple[str, None]:
        refuse_row(row, path)
        return read_text(path), None

    def _shown_text(self, codec: TextCodec, text: str) -> ShownInput:
        ids = codec.encode(text)
        return ShownInput([codec.tokens[n] for n in ids], ids[:, None])
