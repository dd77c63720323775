"""Translation, in the widest sense: write a text for a text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from seqlab.datasets import Batch, Task
from seqlab.datasets.jobs.pairs import PairCodec, Pairs
from seqlab.datasets.readers import Reading
from seqlab.datasets.task import NO_TARGETS, TaskInterface
from seqlab.datasets.text.labelled import Example, Labelled
from seqlab.datasets.text.vocabulary import TOKENISERS
from seqlab.jobs.base import Answer, Facts, ShownInput, Splitting
from seqlab.jobs.labels import task_of
from seqlab.jobs.texts import TextsJob, in_groups, split_examples


def _style(pairs: list[Example], unit: str | None) -> tuple[str, bool]:
    """Characters if the sources are single words; and whether the targets are so much shorter as to be summaries."""
    sources, targets = (
        sum(len(text.split()) for text in half) / len(pairs) for half in zip(*((e.text, e.label[0]) for e in pairs))
    )
    by_character = unit == "char" or (unit is None and min(sources, targets) < 1.5)
    return "characters" if by_character else "words", not by_character and 4 <= targets < sources / 3


def _translate(model: Any, codec: PairCodec, texts: Sequence[str]) -> Iterator[Answer]:
    sources = codec.sources(texts)
    batch = Batch(sources.values[sources.places(np.arange(len(texts)))[0]], NO_TARGETS, sources.lengths)
    return ({"text": codec.decode(ids, text)} for ids, text in zip(model.predict(batch), texts))


class TranslationJob(TextsJob):
    kind = "translation"
    codec_type = PairCodec
    has_units = True

    def facts(self, reading: Reading, unit: str | None) -> Facts:
        tokeniser, _ = _style(reading.content, unit)
        tokens = sum(len(TOKENISERS[tokeniser](text)) for pair in reading.content for text in (pair.text, *pair.label))
        return Facts(len(reading.content), tokens, more={"unit": "char" if tokeniser == "characters" else "word"})

    def split(self, files: Splitting) -> Labelled:
        tokeniser, summaries = _style(files.reading.content, files.unit)
        return replace(split_examples(files, [f"It is read as {tokeniser}."]), tokeniser=tokeniser, summaries=summaries)

    def is_for(self, data: Any) -> bool:
        if not isinstance(data, Labelled):
            return False
        source, targets = data.parts["train"][0]
        return isinstance(source, str) and not isinstance(targets, str)

    def task(self, data: Labelled, length: int, horizon: int) -> Task:
        return task_of(Pairs, data)

    def predict(self, model: Any, task: TaskInterface, inputs: list[str]) -> list[Answer]:
        return in_groups(partial(_translate, model, task.codec), inputs)

    def _text_and_answer(self, example: Example) -> tuple[str, str]:
        return example.text, example.label[0]

    def _shown_text(self, codec: PairCodec, text: str) -> ShownInput:
        return ShownInput(codec.split(text), codec.sources([text]).values[:, None], text=text)
