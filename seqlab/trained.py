"""A trained model in use: on new text, as a source of text, or for its embeddings."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from seqlab.arch import Model, checks
from seqlab.arch.backends import Array
from seqlab.arch.turns import Turns
from seqlab.datasets import Batch
from seqlab.datasets.jobs.sentences import Ragged, similar_lengths
from seqlab.datasets.metrics import BITS_PER_CHARACTER, PERPLEXITY, Answers
from seqlab.datasets.text.vocabulary import WORD
from seqlab.errors import InputError
from seqlab.saved.checkpoint import Checkpoint, read_checkpoint
from seqlab.saved.forecasts import forecast
from seqlab.saved.inputs import prepared
from seqlab.saved.steps import Forecasts, Steps
from seqlab.saved.stream import Stream

TEXTS_AT_ONCE, CLASSIFIED_AT_ONCE, TOKENS_AT_ONCE = 32, 512, 20_000
NO_TARGETS = np.empty(0)


def _groups(lengths: Array, size: int) -> Iterator[Array]:
    """Which inputs to take together: some at a time, of about one length."""
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        chosen, order = np.split(order, [min(size, max(1, TOKENS_AT_ONCE // max(1, lengths[order[0]])))])
        yield from (chosen[group] for group in similar_lengths(lengths[chosen]))


class TrainedModel:
    def __init__(self, path: str | Path, backend: str = "cpu", beam: int | None = None, arch: Any = None) -> None:
        self._build(read_checkpoint(Path(path)), backend, beam, arch)

    def __getstate__(self) -> tuple[Any, ...]:
        return self.checkpoint._replace(weights=self.model.weights()), *self._options

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        checkpoint, backend, beam, arch = state
        self._build(checkpoint, backend, beam, arch)

    def _build(self, checkpoint: Checkpoint, backend: str, beam: int | None, arch: Any) -> None:
        self.checkpoint = header, task, weights = checkpoint
        self._options = (backend, beam, arch)
        self._turns = Turns()
        self.settings = header.settings
        self.kind = task.kind
        self.codec = task.codec
        architecture = self.checkpoint.architecture(arch)
        if beam is not None:
            if self.kind != "translation":
                raise InputError(
                    f"beam would do nothing: it is for an encoder-decoder, and this is a {self.kind} model"
                )
            architecture = architecture.with_fields({"beam": beam})
        self.model: Any = architecture.empty_model(task, backend)
        self.model.load(weights)

    def predict(self, inputs: Any) -> list[dict[str, Any]]:
        """One answer for each text in `inputs`, whatever else is among them.

        `inputs` may also be a DataFrame, whose columns go by name, or the `Path` of a file.
        A classifier gives `label`, its `probability`, and every class's `probabilities`; one of sequences of numbers
        takes them as (examples, time, features). Regression gives `value`. A tagger gives `words` and `tags`, an
        encoder-decoder `text`, and a language model its score on the text.
        A forecaster takes its series, oldest row first. It gives an answer for each series and step of its horizon:
        the date, and each target's value. NAME_low to NAME_high is its 90% interval, if there were errors to go by.
        """
        if self.codec is None:
            raise InputError(f"this model learnt {self.settings.task}, which has no text or series to predict from")
        given = prepared(self.checkpoint.header, inputs)
        with self._turns.lock, np.errstate(all="ignore"):
            return self._answers(given)

    def _answers(self, given: Any) -> list[dict[str, Any]]:
        if self.kind == "forecasting":
            return forecast(self.model, self.codec, given)
        if self.checkpoint.task.reads == "sequences":
            features = given.sequences[0].shape[1]
            learnt = len(self.codec.means)
            if features != learnt:
                raise InputError(f"the sequences have {features} features, as (time, features); the model has {learnt}")
            labelled = self._classify(Ragged.of(given.sequences))
            return [{"id": name} | answer for name, answer in zip(given.ids, labelled)] if given.ids else labelled
        if self.kind == "text":
            return [self._score(text) for text in given]
        if self.checkpoint.task.reads == "classification":
            return self._classify(self.codec.encode(given)) if given else []
        answer = self._tag if self.kind == "tagging" else self._translate
        answers = dict[int, dict[str, Any]]()
        words = np.array([len(text.split() if isinstance(text, str) else text) for text in given])
        for group in _groups(words, TEXTS_AT_ONCE):
            answers.update(zip(group.tolist(), answer([given[n] for n in group])))
        return [answers[n] for n in range(len(given))]

    def _classify(self, encoded: Ragged) -> list[dict[str, Any]]:
        labels = self.codec.labels
        p = np.empty((len(encoded.lengths), len(labels) or 1))
        answer = self.model.probabilities if labels else self.model.predict
        for group in _groups(encoded.lengths, CLASSIFIED_AT_ONCE):
            p[group] = answer(self.codec.batch(encoded, group, NO_TARGETS))
        if (broken := ~np.isfinite(p).all(axis=1)).any():
            raise InputError(
                f"the answer to input {broken.argmax()} is not finite: it is far outside what the model learnt from"
            )
        if self.codec.target:
            return [{"value": value} for value in self.codec.target.in_data_units(p).tolist()]
        return [
            {
                "label": labels[best],
                "probability": probabilities[best],
                "probabilities": dict(zip(labels, probabilities)),
            }
            for best, probabilities in zip(p.argmax(axis=1).tolist(), p.tolist())
        ]

    def _translate(self, texts: Sequence[str]) -> Iterable[dict[str, Any]]:
        sources = self.codec.sources(texts)
        batch = Batch(sources.values[sources.places(np.arange(len(texts)))[0]], NO_TARGETS, sources.lengths)
        return ({"text": self.codec.decode(ids, text)} for ids, text in zip(self.model.predict(batch), texts))

    def _tag(self, texts: Sequence[str | Sequence[str]]) -> Iterable[dict[str, Any]]:
        sentences = [self._words(text) if isinstance(text, str) else list(text) for text in texts]
        encoded = self.codec.encode(words or [""] for words in sentences)
        places, real = encoded.places(np.arange(len(sentences)))
        tags = np.zeros(real.shape, np.intp)
        tags[real] = self.model.predict(Batch(encoded.values[places], NO_TARGETS, encoded.lengths))
        for words, sentence_tags in zip(sentences, tags.T):
            yield {"words": words, "tags": [self.codec.labels[tag] for tag in sentence_tags[: len(words)]]}

    def _words(self, text: str) -> list[str]:
        """Split at spaces, and take closing punctuation off a word that is unknown with it."""
        words: list[str] = []
        for piece in self._as_trained(text).split():
            stem = piece.rstrip(".,;:!?")
            words += (
                [stem, *WORD.findall(piece[len(stem) :])]
                if stem and piece not in self.codec.vocabulary.ids
                else [piece]
            )
        return words

    def _as_trained(self, text: str) -> str:
        """In lower case, if the model has never seen a capital."""
        known = "".join(self.codec.tokens).replace("N", "")  # the Penn Treebank writes numbers as N
        return (
            text
            if known != known.lower()
            else " ".join(w if w in self.codec.vocabulary.ids else w.lower() for w in text.split(" "))
        )

    def _score(self, text: str) -> dict[str, Any]:
        ids = self.codec.encode(self._as_trained(text).removesuffix("\n") + "\n")
        losses = np.concatenate([self.model.evaluate(batch)[0] for batch in self.codec.stream(ids)])
        metric = BITS_PER_CHARACTER if self.codec.unit == "char" else PERPLEXITY
        assert metric.score
        unknown = int(np.sum(ids == self.codec.vocabulary.unknown))
        return {metric.name: metric.score(Answers(losses, ids, ids)), "tokens": len(ids), "unknown": unknown}

    def stream(self, series: str | None = None) -> Any:
        """A new stream, whose `step` takes one token or row and gives the answer so far. Each has a state of its own.

        A forecaster of several series needs to know which `series` it is.
        """
        task = self.checkpoint.task
        if self.kind == "forecasting":
            return Forecasts(self.model, task, self._turns, series)
        if series is not None:
            raise InputError(f"series would do nothing: this is a {self.kind} model")
        if self.kind == "text":
            return Stream(self.model, self.codec, self._turns)
        settings = self.settings.model_dump()
        reads_it_whole = settings.get("bidirectional") or settings.get("ahead") or getattr(self.codec, "bag", None)
        if not isinstance(self.model, Model) or reads_it_whole or self.checkpoint.header.origin == "module":
            raise InputError(f"this {self.settings.arch} reads each sequence whole, so it has no stream; use predict")
        if not self.model.body.carries_its_past:
            raise InputError(f"this {self.settings.arch} keeps no state between calls on this task; seqlab export does")
        return Steps(self.model, task, self._turns)

    def sample(self, prompt: str = "", tokens: int = 200, temperature: float = 1.0, seed: int | None = None) -> str:
        """`prompt` and its continuation. At temperature 0, each token is the likeliest."""
        if self.kind != "text":
            raise InputError(f"only a language model can be sampled, and this is a {self.kind} model")
        checks.positive(tokens=tokens)
        if not 0 <= temperature < np.inf:
            raise InputError(f"the temperature must be 0 or more, not {temperature}")
        rng = np.random.default_rng(seed)
        stream = self.stream()
        drawn = list[int]()
        for token in (self.codec.line_end, *self.codec.encode(self._as_trained(prompt))):
            p = stream.step(token)
        while len(drawn) < tokens:
            drawn.append(self._draw(p, temperature, rng))
            p = stream.step(drawn[-1])
        continuation = self.codec.decode(drawn)
        spaced = self.codec.unit == "word" and prompt[-1:].strip() and not continuation.startswith("\n")
        return prompt + (" " if spaced else "") + continuation

    def _draw(self, p: Array, temperature: float, rng: np.random.Generator) -> int:
        with np.errstate(divide="ignore"):
            log_p = np.log(p)
        if self.codec.unit == "char":
            log_p[self.codec.vocabulary.unknown] = -np.inf
        return int(np.argmax(log_p + temperature * rng.gumbel(size=len(p))))  # a draw from p ^ (1 / temperature)

    def embeddings(self) -> dict[str, Array]:
        return self.checkpoint.embeddings()
