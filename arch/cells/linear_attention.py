"""Linear attention (Katharopoulos et al., 2020): with φ(q) · φ(k) in place of exp(q · k), attention is an RNN."""

from seqlab.arch.cells.cell import Named
from seqlab.arch.cells.design import MixerDesign
from seqlab.arch.cells.matrix import KEYS, MATRIX, VALUES, MatrixCell, outer, read
from seqlab.arch.functions import Number, exp, minimum, relu, sum_keys


def feature_map(x: Number) -> Number:
    """φ = elu + 1, which is positive."""
    return relu(x) + exp(minimum(x, 0))


class LinearAttentionCell(MatrixCell):
    label = "Linear attention"
    summary = "attention without the softmax, as a recurrence"
    gates = {"q": KEYS, "k": KEYS, "v": VALUES}
    states = {"S": MATRIX, "n": KEYS}
    design = MixerDesign(positions="sinusoidal")  # a sum knows nothing of the order of its terms

    def step(self, z: Named, before: Named) -> Named:
        q, k = feature_map(z.q), feature_map(z.k)
        S, n = before.S + outer(k, z.v), before.n + k  # nothing is ever forgotten
        return Named(h=read(S, q * (1 / (sum_keys(n * q) + 1e-6))), S=S, n=n)  # so the weights on the past sum to 1
