"""One stream through a model, a token at a time, with a state of its own."""

import numpy as np

from seqlab.arch.backends import Array, Recording
from seqlab.arch.bodies.body import Layout
from seqlab.arch.models.model import Model
from seqlab.arch.parts.heads import SoftmaxHead


class TokenStream:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.read = 0
        self.state = model.backend.zeros(*model.body.state_shape(1))
        self.token = np.zeros((1, 1), np.intp)
        self.recording: Recording | None = None
        can_record = model.backend.records and isinstance(model.head, SoftmaxHead)
        self.repeats_after = model.body.repeats_after(Layout(1, 1, learning=False)) if can_record else None

    def step(self, token: int) -> Array:
        """The probability of each next token. The caller has checked `token`."""
        self.token[0, 0] = token
        if self.recording:
            for seek in self.recording.seeks:
                seek(self.read)
            self.recording.run()
        elif self.repeats_after is not None and self.read >= self.repeats_after:
            self.recording = self.model.backend.record(self._run)
        else:
            self._run()
        self.read += 1
        return self.probabilities.copy()

    def _run(self) -> None:
        model = self.model
        features = model.features(self.token, Layout(1, 1, read=self.read, learning=False), self.state, None)
        if isinstance(model.head, SoftmaxHead):
            (self.probabilities,) = model.backend.host(model.head.probabilities_in_place(features))
        else:
            (self.probabilities,) = model.head.probabilities(features)
