"""Tagging: give each word of a sentence a label."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from seqlab.arch.backends import Array
from seqlab.datasets import Batch, Tagging, Task
from seqlab.datasets.jobs.tagging import TagCodec
from seqlab.datasets.metrics import Answers
from seqlab.datasets.readers import Hints, Reading
from seqlab.datasets.readers.conll import looks_like_conll, read_conll
from seqlab.datasets.task import NO_TARGETS, TaskInterface
from seqlab.datasets.text.labelled import Example, Labelled
from seqlab.datasets.text.vocabulary import WORD
from seqlab.jobs.base import Answer, Facts, ReadInputs, ShownInput, Splitting, confusions
from seqlab.jobs.labels import task_of
from seqlab.jobs.texts import TextsJob, as_trained, in_groups, split_examples


def _words(codec: TagCodec, text: str) -> list[str]:
    """Split at spaces, and take closing punctuation off a word that is unknown with it."""
    words: list[str] = []
    for piece in as_trained(codec, text).split():
        stem = piece.rstrip(".,;:!?")
        words += [stem, *WORD.findall(piece[len(stem) :])] if stem and piece not in codec.vocabulary.ids else [piece]
    return words


def _tag(model: Any, codec: TagCodec, texts: Sequence[str | Sequence[str]]) -> Iterator[Answer]:
    sentences = [_words(codec, text) if isinstance(text, str) else list(text) for text in texts]
    encoded = codec.encode(words or [""] for words in sentences)
    places, real = encoded.places(np.arange(len(sentences)))
    tags = np.zeros(real.shape, np.intp)
    tags[real] = model.predict(Batch(encoded.values[places], NO_TARGETS, encoded.lengths))
    for words, sentence_tags in zip(sentences, tags.T):
        yield {"words": words, "tags": [codec.labels[tag] for tag in sentence_tags[: len(words)]]}


class TaggingJob(TextsJob):
    kind = "tagging"
    codec_type = TagCodec

    def facts(self, reading: Reading, unit: str | None) -> Facts:
        tags = Counter(tag for example in reading.content for tag in example.label)
        return Facts(len(reading.content), tags.total(), tags)

    def split(self, files: Splitting) -> Labelled:
        return split_examples(files)

    def is_for(self, data: Any) -> bool:
        return isinstance(data, Labelled) and not isinstance(data.parts["train"][0].text, str)

    def task(self, data: Labelled, length: int, horizon: int) -> Task:
        return task_of(Tagging, data)

    def review(self, model: Any, task: Tagging, answers: Answers) -> dict[str, Any]:
        return confusions(task, answers)

    def inputs_in_text(self, task: TaskInterface, path: Path, text: str, hints: Hints) -> ReadInputs | None:
        if not looks_like_conll(text):
            return super().inputs_in_text(task, path, text, hints)
        examples, _ = read_conll(path.name, text, hints.text_column)
        return [example.text for example in examples], ("text_column",)

    def _is_input(self, text: Any) -> bool:
        """A sentence may come already split into words."""
        is_words = isinstance(text, list | tuple | np.ndarray) and all(isinstance(word, str) for word in text)
        return is_words or isinstance(text, str)

    def predict(self, model: Any, task: TaskInterface, inputs: list[Any]) -> list[Answer]:
        return in_groups(partial(_tag, model, task.codec), inputs)

    def last_outputs(self, model: Any, task: TaskInterface, inputs: Array) -> Array:
        return np.eye(task.outputs)[model.predict(Batch(inputs, NO_TARGETS))[-1]]

    def _text_and_answer(self, example: Example) -> tuple[str, str]:
        return " ".join(example.text), example.label[-1]

    def _shown_text(self, codec: TagCodec, text: str) -> ShownInput:
        return ShownInput(text.split(), codec.encode([text.split()]).values[:, None])
