"""The mLSTM of xLSTM (Beck et al., 2024): an LSTM whose cell is a matrix, with an exponential input gate."""

from seqlab.arch.cells.cell import Named
from seqlab.arch.cells.matrix import KEYS, MATRIX, NUMBER, VALUES, MatrixCell, MixerDesign, outer, read
from seqlab.arch.functions import exp, log, maximum, softplus, sqrt, sum_keys


class MLSTMCell(MatrixCell):
    gates = {"q": KEYS, "k": KEYS, "v": VALUES, "i": NUMBER, "f": NUMBER}
    states = {"S": MATRIX, "n": KEYS, "m": NUMBER}
    initial = {"f": (3.0, 6.0)}
    chrono = {"f": lambda draw: log(draw.lag)}
    design = MixerDesign(convolution=4, gate="sigmoid", norm="head", not_convolved=("v",))

    def step(self, z: Named, before: Named) -> Named:
        log_f = before.m - softplus(-z.f)
        m = maximum(log_f, z.i)  # S and n are both kept divided by exp(m), so that neither can overflow
        f, k = exp(log_f - m), z.k * (exp(z.i - m) / sqrt(z.key_size))
        S, n = f * before.S + outer(k, z.v), f * before.n + k
        return Named(h=read(S, z.q * (1 / maximum(abs(sum_keys(n * z.q)), exp(-m)))), S=S, n=n, m=m)
