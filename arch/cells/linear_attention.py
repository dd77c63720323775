"""Linear attention (Katharopoulos et al., 2020): with φ(q) · φ(k) in place of exp(q · k), attention is an RNN."""

from typing import Annotated

from seqlab.arch.cells.cell import Named
from seqlab.arch.cells.design import MixerDesign
from seqlab.arch.cells.matrix import KEYS, MATRIX, NUMBER, VALUES, MatrixCell, outer, read
from seqlab.arch.functions import Number, exp, minimum, relu, sum_keys
from seqlab.errors import InputError


def feature_map(x: Number) -> Number:
    """φ = elu + 1, which is positive."""
    return relu(x) + exp(minimum(x, 0))


class LinearAttentionCell(MatrixCell):
    label = "Linear attention"
    summary = "attention without the softmax, as a recurrence"
    gates = {"q": KEYS, "k": KEYS, "v": VALUES}
    states = {"S": MATRIX, "n": KEYS}
    design = MixerDesign(positions="sinusoidal")  # a sum knows nothing of the order of its terms

    def __init__(
        self, restart_every: Annotated[int, "steps after which its sums start again; on a text, `length`"] = 0
    ) -> None:
        if restart_every is None or restart_every < 0:
            raise InputError(f"restart_every must be a number of steps, or 0 for never, not {restart_every}")
        self.restart_every = restart_every
        if restart_every:
            self.states = {**self.states, "t": NUMBER}

    def step(self, z: Named, before: Named) -> Named:
        if not self.restart_every:
            return self.attend(z, before)
        # In the sums of an endless text, the latest token would count for nothing.
        kept = minimum(self.restart_every - before.t, 1)  # 0 once t steps have been summed, and until then 1
        now = self.attend(z, Named(S=kept * before.S, n=kept * before.n))
        return Named(h=now.h, S=now.S, n=now.n, t=kept * before.t + 1)

    def attend(self, z: Named, before: Named) -> Named:
        q, k = feature_map(z.q), feature_map(z.k)
        S, n = before.S + outer(k, z.v), before.n + k  # nothing is ever forgotten
        return Named(h=read(S, q * (1 / (sum_keys(n * q) + 1e-6))), S=S, n=n)  # so the weights on the past sum to 1
