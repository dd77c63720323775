"""A trained model in use: on new text, as a source of text, or for its embeddings."""

from pathlib import Path
from typing import Any

import numpy as np

from seqlab.arch import checks
from seqlab.arch.backends import Array
from seqlab.arch.turns import Turns
from seqlab.errors import InputError
from seqlab.jobs import job_of, predictor_of
from seqlab.jobs.base import Job
from seqlab.jobs.texts import as_trained
from seqlab.saved.checkpoint import Checkpoint, read_checkpoint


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
            if not task.needs_decoder:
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
        job = self.job
        given = job.new_inputs(self.checkpoint.task, inputs)
        with self._turns.lock, np.errstate(all="ignore"):
            return job.predict(self.model, self.checkpoint.task, given)

    @property
    def job(self) -> Job:
        if self.codec is None:
            raise InputError(f"this model learnt {self.settings.task}, which has no text or series to predict from")
        return job_of(self.checkpoint.task)

    def stream(self, series: str | None = None) -> Any:
        """A new stream, whose `step` takes one token or row and gives the answer so far. Each has a state of its own.

        A forecaster of several series needs to know which `series` it is.
        """
        task = self.checkpoint.task
        if series is not None:
            return predictor_of(task).stream_of_series(self.model, task, self._turns, series)
        settings = self.settings.model_dump()
        reads_whole = (
            settings.get("bidirectional") or settings.get("ahead") or self.checkpoint.header.origin == "module"
        )
        return predictor_of(task).stream(
            self.model, task, self._turns, name=self.settings.arch, reads_whole=reads_whole
        )

    def sample(self, prompt: str = "", tokens: int = 200, temperature: float = 1.0, seed: int | None = None) -> str:
        """`prompt` and its continuation. At temperature 0, each token is the likeliest."""
        if not self.checkpoint.task.is_stream:
            raise InputError(f"only a language model can be sampled, and this is a {self.kind} model")
        checks.positive(tokens=tokens)
        if not 0 <= temperature < np.inf:
            raise InputError(f"the temperature must be 0 or more, not {temperature}")
        rng = np.random.default_rng(seed)
        stream = self.stream()
        drawn = list[int]()
        for token in (self.codec.line_end, *self.codec.encode(as_trained(self.codec, prompt))):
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
